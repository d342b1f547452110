"""What `import` makes of Azure's recorded replies and of Terraform's states."""

import json

import pytest

from azkube.api.errors import UserError
from azkube.arm.ids import ResourceId
from azkube.check.offline import check_offline
from azkube.check.world import World
from azkube.manifest.dump import dump
from azkube.manifest.load import Source
from azkube.operations.account import Account
from azkube.operations.generate import as_manifest
from azkube.operations.importing.found import Found
from azkube.operations.importing.from_terraform import from_terraform
from azkube.operations.importing.manifest import manifest_of
from azkube.operations.importing.terraform_state import read_state
from tests.importing.states import (
    ADMINS,
    NETWORK,
    SECRET,
    cluster,
    extra_pool,
    shown,
    state_file,
)
from tests.support.shared import shared_files

ACCOUNT = Account("", ADMINS, ADMINS, "AzurePublicCloud", "")
CLUSTER, POOL = "azurerm_kubernetes_cluster", "azurerm_kubernetes_cluster_node_pool"


def errors_in(imported):
    findings = check_offline(World(as_manifest(imported.items)), ())
    return [each.to_json() for each in findings if each.to_json()["severity"] == "error"]


def spec(imported, kind, name):
    return next(
        item["spec"]
        for item in imported.items
        if (item["kind"], item["metadata"]["name"]) == (kind, name)
    )


def imported_from(*resources, form=state_file, **choice):
    return from_terraform(Source("state", form([*NETWORK, *resources])), ACCOUNT, **choice)


def alone(**changes):
    return imported_from(("", CLUSTER, "this", {None: cluster(**changes)}))


@pytest.mark.parametrize(
    "recording", shared_files("azure/recordings/cli-aks-default.*", "azure/recordings/aso-aks*")
)
def test_a_recorded_cluster_becomes_a_manifest_that_passes_the_check(recording):
    replies = [json.loads(line)["response"] for line in recording.read_text().splitlines()]
    live = [r for r in replies if "agentPoolProfiles" in (r or {}).get("properties", {})][-1]
    pools = live["properties"]["agentPoolProfiles"]
    imported = manifest_of(Found(ResourceId(live["id"]), live, pools), ACCOUNT)
    assert errors_in(imported) == []
    for pool in pools:
        name = f"{live['name']}-{pool['name']}"
        assert spec(imported, "MachinePool", name)["replicas"] == pool["count"]
        assert spec(imported, "AzureManagedMachinePool", name)["name"] == pool["name"]


@pytest.mark.parametrize("form", [state_file, shown])
@pytest.mark.parametrize("switch", ["enable_auto_scaling", "auto_scaling_enabled"])
def test_both_formats_and_both_provider_releases_give_the_same_manifest(form, switch):
    spot = extra_pool(
        "spot",
        priority="Spot",
        spot_max_price=0.05,
        max_count=5,
        node_labels={"kubernetes.azure.com/scalesetpriority": "spot", "use": "batch"},
        node_taints=["kubernetes.azure.com/scalesetpriority=spot:NoSchedule", "a=b:NoExecute"],
        **{switch: True},
    )
    imported = imported_from(
        ('module.aks["eu"]', CLUSTER, "this", {0: cluster()}),
        ('module.aks["eu"]', POOL, "more", {"spot": spot, "web": extra_pool("web")}),
        form=form,
    )
    assert errors_in(imported) == []
    assert spec(imported, "AzureManagedMachinePool", "shop-default") == {
        "name": "default",
        "mode": "System",
        "sku": "Standard_D2s_v3",
    }
    assert spec(imported, "AzureManagedMachinePool", "shop-spot") == {
        "name": "spot",
        "mode": "User",
        "sku": "Standard_D2s_v3",
        "scaling": {"minSize": 0, "maxSize": 5},
        "scaleSetPriority": "Spot",
        "spotMaxPrice": "0.05",
        "nodeLabels": {"use": "batch"},
        "taints": [{"key": "a", "value": "b", "effect": "NoExecute"}],
    }
    assert [line for line in imported.terraform.splitlines() if "from" in line] == [
        f"  from = module.aks.{CLUSTER}.this",
        f"  from = module.aks.{POOL}.more",
    ]


def test_the_control_plane_says_all_that_a_default_would_change():
    plane = spec(alone(), "AzureManagedControlPlane", "shop")
    assert plane["networkPlugin"] == "kubenet"
    assert plane["oidcIssuerProfile"] == {"enabled": True}
    assert plane["aadProfile"] == {"managed": True, "adminGroupObjectIDs": [ADMINS]}
    assert plane["autoscalerProfile"] == {
        "scanInterval": "30s",
        "skipNodesWithLocalStorage": "true",
    }
    assert plane["virtualNetwork"] == {
        "name": "hub",
        "resourceGroup": "shop-net",
        "cidrBlock": "10.8.0.0/14",
        "subnet": {"name": "nodes", "cidrBlock": "10.8.0.0/22"},
    }
    assert not plane.keys() & {"sku", "nodeResourceGroupName", "dnsServiceIP", "identity"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_state_that_powershell_saved_reads_the_same(tmp_path, encoding):
    text = shown([*NETWORK, ("", CLUSTER, "this", {None: cluster()})])
    (tmp_path / "state").write_bytes(f"{text}\r\n".encode(encoding))
    assert from_terraform(read_state(str(tmp_path / "state")), ACCOUNT) == alone()


def test_a_network_that_another_state_holds_still_passes_the_check():
    text = state_file([("", CLUSTER, "this", {None: cluster()})])
    assert errors_in(from_terraform(Source("state", text), ACCOUNT)) == []


def test_a_service_range_that_no_manifest_can_say_is_left_to_azure():
    network = {"service_cidr": "10.2.0.128/25", "dns_service_ip": "10.2.0.138"}
    imported = alone(network_profile=[cluster()["network_profile"][0] | network])
    assert errors_in(imported) == []
    assert {"networkProfile.serviceCidr", "networkProfile.dnsServiceIP"} < {*imported.unexpressed}


def test_a_minor_alone_asks_for_no_upgrade():
    imported = alone()
    assert spec(imported, "AzureManagedControlPlane", "shop")["version"] == "v1.33.4"
    assert spec(imported, "MachinePool", "shop-default")["template"]["spec"]["version"] == "v1.33"


def test_settings_with_secrets_are_named_and_never_shown():
    imported = alone()
    assert imported.unexpressed == ["httpProxyConfig", "service_principal", "windows_profile"]
    assert SECRET not in dump(imported.items) + imported.terraform


def test_one_of_several_clusters_is_chosen_and_the_others_stay_in_terraform():
    both = ("", CLUSTER, "this", {"a": cluster("a"), "b": cluster("b")})
    pools = ("", POOL, "more", {None: extra_pool("web", of="a")})
    with pytest.raises(UserError, match="holds 2 clusters"):
        imported_from(both, pools)
    imported = imported_from(both, pools, name="B")
    assert {item["metadata"]["name"] for item in imported.items} == {"b", "b-default"}
    assert "removed {" not in imported.terraform
    assert f"""terraform state rm '{CLUSTER}.this["b"]'""" in imported.terraform


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "it is empty"),
        (f'resource "x" "{SECRET}" {{}}', "line 1 is not JSON"),
        ("[" * 100_000, "cannot be read"),
        (state_file(NETWORK)[:-1], "cut off"),
        (state_file(NETWORK)[:150], "cut off"),
        ("[]", "not laid out"),
        ('{"version": 3, "backend": {}}', "which backend"),
        ('{"version": 4, "resources": [1]}', "not laid out"),
        ('{"format_version": "1.0"}', "holds no azurerm_kubernetes_cluster"),
        (state_file([("", CLUSTER, "a", {None: {"id": SECRET}})]), "an attribute is missing"),
        (state_file([("", CLUSTER, "a", {None: cluster("a_b")})]), "letters, digits and hyphens"),
        (state_file([("", CLUSTER, "a", {None: cluster(dns_prefix="\ud800")})]), "not as azurerm"),
    ],
    ids=range(12),
)
def test_a_bad_file_gets_a_clear_error(text, said):
    with pytest.raises(UserError) as raised:
        from_terraform(Source("state", text), ACCOUNT)
    told = str([raised.value.what, *raised.value.details()])
    assert said in told
    assert SECRET not in told
