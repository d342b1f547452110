"""Image names, the images in objects, mirrors and pods' troubles: all pure."""

import pytest

from azkube.api.errors import UserError
from azkube.workload.images import calico_uses, moved_calico, uses
from azkube.workload.pod_troubles import troubles
from azkube.workload.registry_mirrors import Mirrors, own_mirrors
from azkube.workload.registry_names import Image, is_link_local, nearest_tags, parse_image
from tests.support.registry import workload

DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("nginx", ("docker.io", "library/nginx", "latest")),
        ("nginx:1.27", ("docker.io", "library/nginx", "1.27")),
        ("index.docker.io/nginx", ("docker.io", "library/nginx", "latest")),
        ("calico/node:v3", ("docker.io", "calico/node", "v3")),
        ("localhost/a", ("localhost", "a", "latest")),
        ("host:5000/a/b", ("host:5000", "a/b", "latest")),
        ("[::1]:5000/a:1", ("[::1]:5000", "a", "1")),
        (f"Quay.io/a/b:v1@{DIGEST}", ("quay.io", "a/b", DIGEST)),
        *(
            (bad, None)
            for bad in ("a/b:", "a.io/B", "a.io/../b", "a.io/b?c", "u@a.io/b", "a@md5:1")
        ),
    ],
)
def test_a_name_is_read_as_a_runtime_reads_it(text, parts):
    assert parse_image(text) == (parts and Image(*parts))


def test_the_nearest_tags_go_by_version_and_not_by_spelling():
    tags = ["v1.3.6", "v1.34.0", "v1.34.5", "v1.36.3", "v1.36.10", "v1.36.0-arm64", "sha256-a.sig"]
    assert nearest_tags("v1.36.0", tags) == ["v1.36.3", "v1.36.10", "v1.34.5"]
    assert nearest_tags("1.34.5", tags)[0] == "v1.34.5"
    assert nearest_tags("stabel", ["edge", "stable", "v1"])[0] == "stable"


def test_a_metadata_address_is_known_in_each_spelling():
    hosts = ["169.254.1.1", "[::ffff:169.254.1.1]", "[fe80::1]", "127.0.0.1", "a.test"]
    assert [is_link_local(f"http://{host}/") for host in hosts] == [True] * 3 + [False] * 2


def test_every_image_is_found_with_whether_it_will_surely_be_pulled():
    def hook(name, when):
        metadata = {"name": name, "annotations": {"helm.sh/hook": when}}
        return workload("Job", name, name) | {"metadata": metadata}

    def affinity(key, *values):
        demand = {"key": key, "operator": "In", "values": list(values)}
        terms = {"nodeSelectorTerms": [{"matchExpressions": [demand]}]}
        return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}

    os = "kubernetes.io/os"
    local = {"image": "local", "imagePullPolicy": "Never"}
    objects = [
        workload("StatefulSet", "a", "main", initContainers=[{"image": "init"}, local]),
        workload("Deployment", "a", "auto", volumes=[{"image": {"reference": "volume"}}]),
        {"kind": "CronJob", "spec": {"jobTemplate": workload("Job", "a", "cron")}},
        {"kind": "Pod", "spec": {"containers": [{"image": "pod"}, None, {"image": 1}]}},
        {"kind": "Prometheus", "spec": {"image": "operand:1"}},
        {"kind": "DaemonSet", "spec": "nonsense"},
        hook("setup", "pre-install,pre-upgrade"),
        hook("cleanup", "pre-delete"),
        hook("test", "test"),
        workload("DaemonSet", "a", "linux", affinity=affinity(os, "linux", "windows")),
        workload("DaemonSet", "a", "gpu", affinity=affinity("gpu", "true")),
        workload("DaemonSet", "a", "s390x", nodeSelector={"kubernetes.io/arch": "s390x"}),
        workload("DaemonSet", "a", "win", nodeSelector={os: "windows"}),
        workload("DaemonSet", "a", "win2", affinity=affinity(os, "windows")),
    ]
    found = list(uses(objects, has_windows=False))
    sure = {"main", "init", "volume", "cron", "pod", "setup", "linux"}
    assert {use.image for use in found if not use.doubt} == sure
    assert {use.image for use in found if use.doubt} == {"operand:1", "cleanup", "gpu", "s390x"}
    mixed = {use.image for use in uses(objects, has_windows=True) if not use.doubt}
    assert mixed == sure | {"win", "win2"}


def test_a_service_account_lends_its_pods_its_pull_secrets():
    account = {"kind": "ServiceAccount", "metadata": {"name": "own"}, "imagePullSecrets": [{}]}
    pods = [workload("Job", "a", "lent", serviceAccountName="own"), workload("Job", "b", "bare")]
    found = uses([*pods, account], has_windows=False)
    assert {use.image: use.has_secret for use in found} == {"lent": True, "bare": False}


def test_tigeras_operator_pulls_calico_from_the_installations_registry():
    installation = {"apiVersion": "operator.tigera.io/v1", "kind": "Installation", "spec": {}}
    assert moved_calico([installation]) is None
    installation["spec"] = {"registry": "r.test/oss", "cni": {"type": "AzureVNET"}}
    *found, flexvol = calico_uses(moved_calico([installation]), "v3.31.7", "")
    assert (flexvol.image, bool(flexvol.doubt)) == (
        "r.test/oss/calico/pod2daemon-flexvol:v3.31.7",
        True,
    )
    assert [(use.image, use.doubt) for use in found] == [
        (f"r.test/oss/calico/{part}:v3.31.7", "") for part in ("node", "typha", "kube-controllers")
    ]
    other_operator = "tigeraOperator: {version: v1.30.0}"
    assert all(use.doubt for use in calico_uses(installation, "v3.31.7", other_operator))


def test_mirrors_are_tried_as_containerd_would_unless_the_person_names_one():
    hub = """
        [host."https://a.test"]
        [host."b.test/v2/hub"]
        override_path = true
        [host."http://digests.test"]
        capabilities = ["pull"]
    """
    old = '[plugins.cri.registry.mirrors."old.test"]\nendpoint = ["http://c.test"]'
    files = [
        ("/etc/containerd/certs.d/docker.io/hosts.toml", hub),
        ("/etc/containerd/certs.d/_default/hosts.toml", 'server = "https://all.test"'),
        ("/etc/containerd/certs.d/quay.io/hosts.toml", 'server = "https://unused.test"'),
        ("/etc/containerd/certs.d/broken.test/hosts.toml", "= ["),
        ("/etc/containerd/config.toml", old),
    ]
    own = own_mirrors({"AZKUBE_REGISTRY_MIRRORS": " quay.io=https://mine.test/quay/ ,"})

    def tried(image):
        return [each.base for each in Mirrors(own, files).endpoints(parse_image(image))]

    hubs = ["https://a.test/v2", "https://b.test/v2/hub", "https://registry-1.docker.io/v2"]
    assert tried("nginx") == hubs
    assert "http://digests.test/v2" in tried(f"nginx@{DIGEST}")
    assert tried("quay.io/a") == ["https://mine.test/v2/quay"]
    assert tried("old.test/a") == ["http://c.test/v2", "https://old.test/v2"]
    assert tried("broken.test/a") == ["https://all.test/v2"]


@pytest.mark.parametrize("entry", ["quay.io", "=https://a", "a=ftp://b", "a=https://me:hush@b"])
def test_a_bad_mirror_is_refused_without_being_repeated(entry):
    with pytest.raises(UserError, match="entry 1 of AZKUBE_REGISTRY_MIRRORS") as raised:
        own_mirrors({"AZKUBE_REGISTRY_MIRRORS": entry})
    assert "hush" not in str(raised.value)


def test_a_crash_is_told_without_the_containers_log():
    crashed = {
        "name": "init",
        "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 5m0s"}},
        "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "hush"}},
    }
    starting = {"name": "main", "state": {"waiting": {"reason": "PodInitializing"}}}
    pod = {
        "spec": {"initContainers": [{"name": "init", "image": "a:1"}]},
        "status": {"initContainerStatuses": [crashed], "containerStatuses": [starting]},
    }
    assert [tuple(vars(each).values()) for each in troubles(pod)] == [
        ("CrashLoopBackOff", "a:1", "back-off 5m0s; it last ended with status 137 (OOMKilled)")
    ]
