"""What the default add-ons are told about a cluster, and what an upgrade does to them."""

import pytest
import yaml

from azkube.api.defaults import with_defaults
from azkube.api.errors import UserError
from azkube.api.kinds import from_json
from azkube.api.versions import Version
from azkube.core.addon_versions import chart_repository
from azkube.core.chart_values import rendered, with_endpoint
from azkube.operations.addon_changes import addon_changes
from azkube.operations.addon_upgrade import moved_addons
from azkube.operations.addons import defaults_of, stage_addons
from azkube.operations.wishes import Wishes
from azkube.store.protocol import Key

CLUSTER = Key("Cluster", "default", "demo")
V4, V6 = "10.244.0.0/16", "2001:db8:1::/56"
INFRA = "infrastructure.cluster.x-k8s.io"
WINDOWS = {"osDisk": {"osType": "Windows"}}
FLATCAR = {"image": {"marketplace": {"offer": "flatcar-container-linux"}}}


def thing(group, kind, name, spec):
    metadata = {"name": name, "namespace": "default"}
    return {"apiVersion": group, "kind": kind, "metadata": metadata, "spec": spec}


def manifest(pods=(V4,), version="v1.31.1", kubeadm=None, pool=None):
    group = "controlplane.cluster.x-k8s.io"
    cluster = {
        "clusterNetwork": {"pods": {"cidrBlocks": list(pods)}},
        "controlPlaneRef": {"apiGroup": group, "kind": "KubeadmControlPlane", "name": "cp"},
    }
    machines = {"apiGroup": INFRA, "kind": "AzureMachineTemplate", "name": "cp"}
    plane = {
        "version": version,
        "machineTemplate": {"spec": {"infrastructureRef": machines}},
        "kubeadmConfigSpec": kubeadm or {},
    }
    items = [
        thing("cluster.x-k8s.io/v1beta2", "Cluster", "demo", cluster),
        thing(f"{group}/v1beta2", "KubeadmControlPlane", "cp", plane),
    ]
    if pool:
        ref = {"apiGroup": INFRA, "kind": "AzureMachinePool", "name": "mp"}
        workers = {"clusterName": "demo", "template": {"spec": {"infrastructureRef": ref}}}
        items.append(thing("cluster.x-k8s.io/v1beta2", "MachinePool", "mp", workers))
        items.append(thing(f"{INFRA}/v1beta1", "AzureMachinePool", "mp", {"template": pool}))
    return {Key.of(item): item for item in items}


def staged(written, stored=None, cni=None, variables=None):
    wanted = {**(stored or {}), **written}
    stage_addons(CLUSTER, written, stored or {}, wanted, Wishes(cni=cni), variables or {})
    return wanted


def running(bodies):
    status = {"initialization": {"controlPlaneInitialized": True}}
    return bodies | {CLUSTER: bodies[CLUSTER] | {"status": status}}


def chart(addon):
    return Key("HelmChartProxy", "default", f"demo-{addon}")


def values(bodies, addon):
    template = bodies[chart(addon)]["spec"]["valuesTemplate"]
    return yaml.safe_load(rendered(template, with_endpoint(bodies[CLUSTER]), bodies.get))


def names(bodies):
    return set(defaults_of(CLUSTER, bodies).values())


def test_cilium_tunnels_ipv4_and_routes_anything_with_ipv6():
    tunnelled = values(staged(manifest(), cni="cilium"), "cilium")
    assert tunnelled["ipam"]["operator"]["clusterPoolIPv4PodCIDRList"] == [V4]
    assert (tunnelled["routingMode"], tunnelled["ipv6"]) == ("tunnel", {"enabled": False})
    dual = values(staged(manifest((V4, V6)), cni="cilium"), "cilium")
    assert (dual["ipv4NativeRoutingCIDR"], dual["ipv6NativeRoutingCIDR"]) == (V4, V6)
    alone = values(staged(manifest((V6,)), cni="cilium"), "cilium")
    assert (alone["ipv4"], alone["ipam"]) == ({"enabled": False}, {"mode": "kubernetes"})


def test_no_cni_leaves_the_other_add_ons():
    expected = {"cloud-provider-azure", "azuredisk-csi-driver", "storage-class"}
    assert names(staged(manifest(), cni="none")) == expected


def test_a_disk_driver_of_ones_own_is_not_doubled_nor_given_a_class():
    spec = {"repoURL": "https://example.test", "chartName": "azuredisk-csi-driver"}
    own = thing("addons.cluster.x-k8s.io/v1alpha1", "HelmChartProxy", "own", spec)
    assert names(staged(manifest() | {Key.of(own): own})) == {"cloud-provider-azure", "calico"}


@pytest.mark.parametrize("is_running", [False, True])
def test_windows_gets_its_dataplane_kube_proxy_and_disk_driver(is_running):
    bodies = staged(manifest(pool=WINDOWS), running(staged(manifest())) if is_running else None)
    calico = values(bodies, "calico")
    assert calico["installation"]["calicoNetwork"]["windowsDataplane"] == "HNS"
    assert calico["kubernetesServiceEndpoint"]["port"] == "6443"
    assert values(bodies, "azuredisk-csi-driver")["windows"]["enabled"]
    assert "kube-proxy-windows" in names(bodies)


def test_new_windows_machines_do_not_overwrite_edited_values():
    stored = running(staged(manifest()))
    stored[chart("calico")]["spec"]["valuesTemplate"] += "mine: 1\n"
    assert staged(manifest(pool=WINDOWS), stored)[chart("calico")] == stored[chart("calico")]


def test_cilium_and_windows_are_refused_together_whichever_comes_first():
    with pytest.raises(UserError, match="Cilium does not run on Windows"):
        staged(manifest(pool=WINDOWS), cni="cilium")
    with pytest.raises(UserError, match="Cilium does not run on Windows"):
        staged(manifest(pool=WINDOWS), running(staged(manifest(), cni="cilium")))


def test_flatcar_has_other_paths_where_it_runs():
    workers = staged(manifest(pool=FLATCAR))
    assert values(workers, "calico")["installation"]["flexVolumePath"] == "None"
    assert "caCertDir" not in values(workers, "cloud-provider-azure")["cloudControllerManager"]
    plane = values(staged(manifest(kubeadm={"format": "ignition"})), "cloud-provider-azure")
    assert plane["cloudControllerManager"]["caCertDir"] == "/usr/share/ca-certificates"


def test_a_running_cluster_gets_no_new_default_and_no_other_cni():
    stored = running(staged(manifest()))
    for key, addon in defaults_of(CLUSTER, stored).items():
        if addon in ("azuredisk-csi-driver", "storage-class"):
            del stored[key]
    assert staged(running(manifest()), stored, cni="calico") == stored
    for written, cni in [(manifest(), "none"), (staged(manifest(), cni="cilium"), None)]:
        with pytest.raises(UserError, match="cannot switch cluster demo from calico"):
            staged(written, stored, cni=cni)


@pytest.mark.parametrize("cni", ["cilium", "none"])
def test_the_choice_of_cni_outlasts_the_option(cni):
    stored = staged(manifest(), cni=cni)
    assert staged(manifest(), stored) == stored
    assert "calico" not in names(staged(stored))  # As when what `generate` printed is applied.
    assert "calico" in names(staged(manifest(), stored, cni="calico"))


def test_the_manifests_braces_are_not_run_as_a_template():
    name = '{{ ds.meta_data["name"] }}{{{'
    manager = {"extraArgs": [{"name": "cluster-name", "value": name}]}
    bodies = staged(manifest(kubeadm={"clusterConfiguration": {"controllerManager": manager}}))
    assert values(bodies, "cloud-provider-azure")["infra"]["clusterName"] == name


def test_one_repository_can_hold_every_default_chart():
    bodies = staged(manifest(), variables={"AZKUBE_CHART_REPOSITORY": "oci://r.test/charts/"})
    charts = [body for key, body in bodies.items() if key.kind == "HelmChartProxy"]
    assert [each["spec"]["repoURL"] for each in charts] == ["oci://r.test/charts"] * 3
    for address in ("r.test", "file:///charts", "https://me:hunter2@r.test"):
        with pytest.raises(UserError) as refused:
            chart_repository({"AZKUBE_CHART_REPOSITORY": address})
        assert "hunter2" not in str(refused.value)


def test_an_upgrade_moves_only_what_azkube_chose():
    stored = staged(manifest(pool=WINDOWS))
    stored[chart("calico")]["spec"]["version"] = "v3.30.1"
    stored[chart("cloud-provider-azure")]["spec"]["valuesTemplate"] += "mine: 1\n"
    moves = moved_addons(CLUSTER, stored, Version.parse("v1.32.4"), None)
    after = stored | moves.early | moves.late
    provider = values(after, "cloud-provider-azure")
    assert (provider["mine"], provider["cloudNodeManager"]) == (1, {"imageTag": "v1.32.17"})
    assert [note.split()[0] for note in moves.notes] == ["HelmChartProxy/demo-calico"]
    proxy = after[Key("ConfigMap", "default", "demo-kube-proxy-windows")]
    assert "kube-proxy:v1.32.4-calico-hostprocess" in str(proxy["data"])
    changes = addon_changes(CLUSTER, stored, after, ())
    assert {(each.key.name, each.before, each.after) for each in changes} == {
        ("demo-cloud-provider-azure", "1.36.0", "1.36.0"),
        ("demo-azuredisk-csi-driver", "1.31.12", "1.32.12"),
        ("demo-kube-proxy-windows", None, None),
    }
    again = moved_addons(CLUSTER, after, Version.parse("v1.32.4"), None)
    assert again.early == again.late == {}


def test_an_upgrade_leaves_a_release_that_a_persons_chart_took_over():
    stored = staged(manifest())
    default = stored[chart("calico")]
    stored[chart("own")] = thing(
        default["apiVersion"], default["kind"], "demo-own", default["spec"]
    )
    moves = moved_addons(CLUSTER, stored, Version.parse("v1.32.4"), None)
    assert [*moves.late] == [chart("cloud-provider-azure")]
    assert "HelmChartProxy/demo-own has taken over" in moves.notes[0]


def test_a_chart_stored_without_its_defaults_is_no_upgrade():
    stored, key = staged(manifest()), chart("own")
    spec = {"repoURL": "https://charts.test", "chartName": "own", "clusterSelector": {}}
    stored[key] = thing("addons.cluster.x-k8s.io/v1alpha1", "HelmChartProxy", key.name, spec)
    loaded = with_defaults(from_json(stored[key])).to_json()
    assert list(addon_changes(CLUSTER, stored, stored | {key: loaded}, ())) == []
    loaded["spec"]["options"]["timeout"] = "1m0s"
    [change] = addon_changes(CLUSTER, stored, stored | {key: loaded}, ())
    assert (change.action, change.key) == ("upgrade", key)


def test_a_pruned_chart_is_planned_as_a_removal():
    stored = staged(manifest())
    [change] = addon_changes(CLUSTER, stored, stored, [chart("calico")])
    assert (change.action, change.before, change.after) == ("remove", "v3.30.7", None)
