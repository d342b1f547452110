"""Bootstrap data, judged by the real kubeadm and by cloud-init's own schema."""

from pathlib import Path

import jsonschema
import pytest
import yaml

from azkube.api.errors import UserError
from azkube.api.kubeadm import KubeadmConfigSpec
from azkube.core import pki
from azkube.core.bootstrap.unsupported import unsupported
from tests.support.bootstrap import (
    check_cloud_init,
    check_kubeadm,
    files,
    kubeadm_documents,
    on_machine,
)

ROLES = ["init", "control-plane", "worker"]
EVERY_FIELD = yaml.safe_load(Path(__file__).with_name("every_field.yaml").read_text())
UNINITIALIZED = {"key": "node.cluster.x-k8s.io/uninitialized", "effect": "NoSchedule"}


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("spec", [{}, EVERY_FIELD], ids=["nothing", "everything"])
def test_kubeadm_and_cloud_init_accept_it(render, role, spec):
    check_kubeadm(render(role, spec))
    check_cloud_init(render(role, spec))


@pytest.mark.parametrize("version", ["v1.30.1", "v1.34.1"])
def test_kubeadm_would_notice_an_unknown_field(render, version):
    with pytest.raises(AssertionError, match="clusterNam"):
        check_kubeadm(render("init", {}, version=version).replace("clusterName", "clusterNam"))


def test_the_schema_would_notice_an_unknown_field(render):
    with pytest.raises(jsonschema.ValidationError):
        check_cloud_init(render("init", {}).replace("permissions", "permission"))


def test_the_host_is_set_up_under_cloud_inits_names(render):
    config = on_machine(render("worker", EVERY_FIELD))
    assert config["runcmd"] == [
        "echo before",
        "kubeadm join --config /run/kubeadm/kubeadm-join-config.yaml --v 0"
        " && echo success > /run/cluster-api/bootstrap-success.complete",
        "echo after",
    ]
    assert config["write_files"][:2] == [
        {
            "path": "/etc/a",
            "owner": "me:us",
            "permissions": "0600",
            "append": False,
            "content": "a\n",
        },
        {"path": "/etc/b", "encoding": "base64", "content": "files/b\n"},
    ]
    (user,) = config["users"]
    assert (user["passwd"], user["lock_passwd"], user["homedir"]) == ("users/me", False, "/home/me")
    assert user["expiredate"] == "1970-01-02"
    assert "sudo" not in user
    assert config["disk_setup"] == {
        "/dev/sdc": {"layout": True, "overwrite": False, "table_type": "gpt"},
        "/dev/sdd": {"layout": [[40, 82], 60]},
    }
    assert config["fs_setup"][0]["replace_fs"] == "ntfs"
    assert (config["mounts"], config["ntp"]) == (EVERY_FIELD["mounts"], EVERY_FIELD["ntp"])


def test_the_first_machine_is_told_of_its_cluster(render):
    data = render("init", EVERY_FIELD, service_cidrs=["10.96.0.0/16"], service_domain="k8s.test")
    cluster, init = kubeadm_documents(data).values()
    assert cluster["controlPlaneEndpoint"] == "api.cluster.test:6443"
    assert cluster["networking"] == {
        "dnsDomain": "k8s.test",
        "podSubnet": "192.168.0.0/16",
        "serviceSubnet": "10.96.0.0/16",
    }
    assert (cluster["certificateValidityPeriod"], init["timeouts"]["etcdAPICall"]) == ("720h", "3s")


@pytest.mark.parametrize("role", ROLES)
def test_only_the_control_plane_is_given_keys(render, key_pairs, role):
    written = files(render(role, EVERY_FIELD))
    keys = {
        p: (f["permissions"], f["content"]) for p, f in written.items() if "PRIVATE" in f["content"]
    }
    names = {"ca": "ca", "etcd/ca": "etcd", "front-proxy-ca": "proxy", "sa": "sa"}
    expected = {f"/pki/{name}.key": ("0600", key_pairs[of].key) for name, of in names.items()}
    assert keys == ({} if role == "worker" else expected)


def test_a_joining_machine_pins_the_clusters_ca(render, key_pairs):
    join = kubeadm_documents(render("control-plane", {}))["JoinConfiguration"]
    assert join["controlPlane"] == {}
    assert join["discovery"]["bootstrapToken"] == {
        "token": "abcdef.0123456789abcdef",
        "apiServerEndpoint": "api.cluster.test:6443",
        "caCertHashes": pki.ca_hashes(key_pairs["ca"].certificate),
    }


@pytest.mark.parametrize(
    ("role", "node", "taints"),
    [
        ("control-plane", {}, None),
        ("control-plane", {"taints": []}, []),
        ("worker", {}, [UNINITIALIZED]),
        ("worker", {"taints": [UNINITIALIZED]}, [UNINITIALIZED]),
    ],
)
def test_no_taints_and_default_taints_stay_apart(render, role, node, taints):
    data = render(role, {"joinConfiguration": {"nodeRegistration": node}})
    join = kubeadm_documents(data)["JoinConfiguration"]
    assert join.get("nodeRegistration", {}).get("taints") == taints


def test_discovery_by_file_uses_no_token(render):
    file = {"kubeConfigPath": "/d.conf", "kubeConfig": {"user": {"exec": {"command": "sign-in"}}}}
    data = render("worker", {"joinConfiguration": {"discovery": {"file": file}}})
    assert kubeadm_documents(data)["JoinConfiguration"]["discovery"] == {
        "file": {"kubeConfigPath": "/d.conf"}
    }
    config = yaml.safe_load(files(data)["/d.conf"]["content"])
    assert config["clusters"][0]["cluster"]["server"] == "https://api.cluster.test:6443"
    assert config["users"][0]["user"]["exec"]["command"] == "sign-in"


def test_external_etcd_gets_the_persons_certificates(render):
    external = {
        "endpoints": ["https://etcd.test"],
        "caFile": "/a",
        "certFile": "/c",
        "keyFile": "/k",
    }
    data = render("init", {"clusterConfiguration": {"etcd": {"external": external}}})
    check_kubeadm(data)
    assert files(data)["/k"]["content"] == "demo-apiserver-etcd-client/tls.key\n"
    assert "/etc/kubernetes/pki/etcd/ca.key" not in files(data)


def test_before_1_31_the_older_api_is_written(render):
    timeouts = {"controlPlaneComponentHealthCheckSeconds": 1200, "tlsBootstrapSeconds": 60}
    spec = {
        "clusterConfiguration": {"apiServer": {"extraArgs": [{"name": "v", "value": "2"}]}},
        "initConfiguration": {"timeouts": timeouts},
        "joinConfiguration": {"timeouts": timeouts},
    }
    init, join = (render(role, spec, version="v1.30.9") for role in ("init", "worker"))
    check_kubeadm(init)
    check_kubeadm(join)
    cluster = kubeadm_documents(init)["ClusterConfiguration"]
    assert cluster["apiVersion"] == "kubeadm.k8s.io/v1beta3"
    assert cluster["apiServer"] == {"extraArgs": {"v": "2"}, "timeoutForControlPlane": "1200s"}
    assert kubeadm_documents(join)["JoinConfiguration"]["discovery"]["timeout"] == "60s"


def test_what_an_older_kubeadm_has_no_place_for_is_refused_by_name():
    spec = KubeadmConfigSpec.model_validate(EVERY_FIELD)
    assert unsupported(spec, "v1.31.0-rc.1") == []
    assert {error.field.rpartition(".")[2] for error in unsupported(spec, "v1.30.9")} == {
        *("encryptionAlgorithm", "certificateValidityPeriodDays", "extraEnvs", "imagePullSerial"),
        *("etcdAPICallSeconds", "kubeletHealthCheckSeconds", "kubernetesAPICallSeconds"),
        "discoverySeconds",
    }


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"format": "ignition", "bootCommands": ["true"]}, "bootCommands"),
        (
            {"files": [{"path": "/a", "content": "{{ if }}", "contentFormat": "Template"}]},
            "files[0].content",
        ),
        ({"joinConfiguration": {"controlPlane": {}}}, "spec.joinConfiguration.controlPlane"),
    ],
)
def test_what_cannot_be_honoured_is_never_rendered(render, spec, field):
    with pytest.raises(UserError) as raised:
        render("worker", spec)
    assert raised.value.field == field
