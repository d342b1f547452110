"""Every machine of upstream's templates and of the valid cases, rendered and judged."""

import pytest

from azkube.api.cluster import Cluster
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.kubeadm import KubeadmConfig, KubeadmConfigTemplate
from azkube.core.default_addons import default_addons
from azkube.manifest.load import load, read_sources
from azkube.manifest.variables import read_env_file
from tests.support.bootstrap import check_format, check_kubeadm
from tests.support.shared import shared, shared_files

MANIFESTS = [
    each
    for each in shared_files("upstream/templates/*.yaml", "cases/base-*.yaml", "cases/ok-*.yaml")
    if each.marks or "\nkind: KubeadmControlPlane\n" in each.values[0].read_text()
]


def objects(path):
    variables = read_env_file(shared("upstream", "templates.env"))
    # The Windows templates are valid only with a key.
    variables["AZURE_SSH_PUBLIC_KEY"] = "ssh-ed25519 AAAA me"
    manifest = load(read_sources([str(path)]), variables)
    assert manifest.problems == []
    return [document.object for document in manifest.documents]


def only(kind, everything):
    (found,) = [each for each in everything if isinstance(each, kind)]
    return found


def machines(everything):
    for each in everything:
        if isinstance(each, KubeadmControlPlane):
            yield "init", each.spec.kubeadm_config_spec
            yield "control-plane", each.spec.kubeadm_config_spec
        elif isinstance(each, KubeadmConfigTemplate):
            yield "worker", each.spec.template.spec
        elif isinstance(each, KubeadmConfig):
            yield "worker", each.spec


@pytest.mark.parametrize("check", [check_kubeadm, check_format])
@pytest.mark.parametrize("path", MANIFESTS)
def test_each_machine_is_accepted_in_both_kubeadm_versions(render, path, check):
    everything = objects(path)
    network = only(Cluster, everything).spec.cluster_network
    ranges = {"pod_cidrs": network.pod_cidrs, "service_cidrs": network.service_cidrs}
    for role, spec in machines(everything):
        for version in ("v1.30.9", "v1.34.1"):
            check(render(role, spec.to_json(), version=version, **ranges))


@pytest.mark.parametrize("path", MANIFESTS)
def test_each_cluster_gets_both_add_ons_unless_it_is_made_for_azure_cni(path):
    everything = objects(path)
    cluster, plane = only(Cluster, everything), only(KubeadmControlPlane, everything)
    charts = [each.spec.chart_name for each in default_addons(cluster, plane, everything).proxies]
    calico = [] if "azure-cni" in path.name else ["tigera-operator"]
    assert charts == ["cloud-provider-azure", *calico, "azuredisk-csi-driver"]
