"""`import` and `delete --orphan`, through the command line."""

import yaml

from tests.importing.states import ADMINS, SECRET, cluster, pool, state_file
from tests.support.manager import running_manager

PATIENT = ("--yes", "--timeout", "100s")


def test_a_state_gives_only_the_manifest_on_standard_output(azkube):
    text = state_file([("", "azurerm_kubernetes_cluster", "this", {None: cluster()})])
    done = azkube.run("import", "--terraform", "-", input=text)
    assert [item["kind"] for item in yaml.safe_load_all(done.stdout)][::2] == [
        "Cluster",
        "AzureManagedControlPlane",
        "MachinePool",
    ]
    assert "from = azurerm_kubernetes_cluster.this" in done.stderr
    assert "service_principal" in done.stderr
    assert SECRET not in done.stdout + done.stderr
    assert not azkube.home.exists()
    as_json = azkube.run("import", "--terraform", "-", "-o", "json", input=text)
    assert as_json.json()["items"] == list(yaml.safe_load_all(done.stdout))
    assert "${till}" not in done.stdout + as_json.stdout  # A tag, which is no variable.
    assert "needs an edit" not in done.stderr
    azkube.run("check", "--offline", "-f", "-", input=as_json.stdout)


def test_a_state_that_cannot_be_read_gets_advice_for_states_and_shows_no_token(azkube):
    (azkube.folder / "tfplan").write_bytes(b"PK\x03\x04\xff\xfe")
    for name in (f"https://state.test/shop.tfstate?sig={SECRET}", "tfplan", "."):
        done = azkube.run("import", "--terraform", name, status=1)
        assert "terraform state pull" in done.stderr
        assert SECRET not in done.stderr
        assert done.stdout == ""


def test_a_manifest_that_would_not_load_is_printed_with_a_note(azkube):
    attributes = cluster(default_node_pool=[pool("default", vm_size=None)])
    text = state_file([("", "azurerm_kubernetes_cluster", "this", {None: attributes})])
    done = azkube.run("import", "--terraform", "-", input=text)
    assert "needs an edit" in done.stderr
    assert "sku" in azkube.run("check", "--offline", "-f", "-", input=done.stdout, status=1).stdout


def test_an_orphan_is_forgotten_beside_a_manager_and_nothing_in_azure_goes(azkube):
    azkube("create", "demo", "--node-machine-count", 0, *PATIENT)
    resources = azkube.resources()
    assert "--yes" in azkube("delete", "demo", "--orphan", status=2).stderr
    with running_manager(azkube):
        done = azkube("delete", "demo", "--orphan", "--yes")
        assert "the keys of cluster demo are forgotten too" in done.stderr
        assert azkube.items("all") == azkube.items("secrets") == []
    assert azkube.resources() == resources
    assert not [call for call in azkube.writes() if call["method"] == "DELETE"]
    assert azkube("delete", "demo", "--orphan").stdout == "Nothing to forget.\n"


def test_a_cluster_that_another_built_is_taken_over_with_only_tags_and_let_go_again(azkube):
    group = f"{azkube.arm.subscription}/resourceGroups/shop"
    id = f"{group}/providers/Microsoft.ContainerService/managedClusters/Shop"
    size = {"count": 1, "vmSize": "Standard_D2s_v3"}
    spot = {"name": "spot", "mode": "User", "scaleSetPriority": "Spot", "nodeLabels": {"a": "b"}}
    tags = {"team": "till", "db-password": SECRET}
    spot |= {"tags": tags, "nodeTaints": ["bare:NoSchedule"]}
    spot["nodeLabels"] |= {"api-token": SECRET}
    properties = {
        "fqdnSubdomain": "api",
        "kubernetesVersion": "1.33",
        "servicePrincipalProfile": {"clientId": ADMINS, "secret": SECRET},
        "oidcIssuerProfile": {"enabled": True},
        "agentPoolProfiles": [{"name": "main", "mode": "System"} | size, spot | size],
    }
    sku = {"name": "Base", "tier": "Premium"}
    azkube.arm.put(group, {"location": "eastus"})
    azkube.arm.put(id, {"location": "eastus", "sku": sku, "tags": tags, "properties": properties})
    fleet = f"{group}/providers/Microsoft.ContainerService/fleets/all"
    azkube.arm.put(fleet, {"location": "eastus", "properties": {}})
    companions = {
        f"{fleet}/members/one": {"clusterResourceId": id},
        f"{id}/maintenanceConfigurations/default": {},
        f"{id}/providers/Microsoft.KubernetesConfiguration/extensions/flux": {"extensionType": "f"},
    }
    for path, settings in companions.items():
        azkube.arm.put(path, {"properties": settings})
    assert "no AKS cluster shed" in azkube("import", "-g", "shop", "-n", "shed", status=1).stderr

    writes, resources = azkube.writes(), azkube.resources()
    imported = azkube("import", "-g", "shop", "-n", "shop")
    assert "servicePrincipalProfile" in imported.stderr
    for named in ("extension flux", "configuration default", "fleet all", "tags.db-password"):
        assert named in imported.stderr
    assert SECRET not in imported.stdout + imported.stderr
    assert azkube.writes() == writes

    plan = azkube("plan", "--adopt", "-f", "-", input=imported.stdout).stdout
    assert "0 to create, 1 to update, 0 to replace, 0 to delete" in plan
    assert all(line.strip().startswith("tags.") for line in plan.splitlines() if "->" in line)
    azkube("apply", "--adopt", "-f", "-", *PATIENT, input=imported.stdout)
    live = azkube.arm.get(id)
    assert live["sku"] == sku
    assert live["properties"]["servicePrincipalProfile"]["clientId"] == ADMINS
    assert azkube("import", "-g", "shop", "-n", "shop").stdout == imported.stdout
    assert azkube.resources() == resources

    edited = imported.stdout.replace("team: till", "team: web").replace("a: b", "a: c")
    done = azkube("apply", "-f", "-", *PATIENT, input=edited)
    assert SECRET not in done.stdout + done.stderr
    live, spot_now = azkube.arm.get(id), azkube.arm.get(f"{id}/agentPools/spot")["properties"]
    for each in (live, spot_now):
        assert each["tags"].items() >= (tags | {"team": "web"}).items()
    assert spot_now["nodeLabels"].items() >= {"a": "c", "api-token": SECRET}.items()
    assert spot_now["upgradeSettings"] == {}

    azkube("delete", "--orphan", "--yes", "-f", "-", input=imported.stdout)
    assert azkube.items("all") == []
    assert azkube.resources() == resources


def test_what_another_cluster_uses_outlives_an_orphan(azkube):
    both = []
    for name in ("one", "two"):
        attributes = cluster(name, tags={})
        state = state_file([("", "azurerm_kubernetes_cluster", "this", {None: attributes})])
        items = azkube("import", "--terraform", "-", "-o", "json", input=state).json()["items"]
        items[0]["spec"]["paused"] = True
        items[2]["spec"]["identityRef"]["name"] = "one"
        items[2]["spec"]["subscriptionID"] = azkube.arm.env["AZURE_SUBSCRIPTION_ID"]
        both += items if name == "one" else items[:3] + items[4:]
    azkube("apply", "-f", "-", "--skip-checks", *PATIENT, input=yaml.safe_dump_all(both))
    gone = azkube("delete", "one", "--orphan", "--yes", "-o", "json").json()["deleted"]
    assert {each["name"] for each in gone} == {"one", "one-default"}
    assert [each["metadata"]["name"] for each in azkube.items("clusters")] == ["two"]
    assert len(azkube.items("azureclusteridentities")) == 1
