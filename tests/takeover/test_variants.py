"""Clusters of other shapes: with a ClusterClass, with Helm add-ons, and on AKS."""

import base64

import pytest

from azkube.api.round_trip import convert
from azkube.operations.takeover import conversion
from azkube.store.protocol import Key
from tests.support.scenarios import is_ready
from tests.takeover import capz_azure as azure
from tests.takeover.capz_objects import MEMBER, PLANE, POOL, Objects, api_version, ref, write

ADDONS = "addons.cluster.x-k8s.io"


def with_class(capz):
    """The class's own templates have other names than the cluster's copies."""
    made, named = Objects(capz.objects), capz.named

    def template(kind, name, spec):
        made.add(kind, name, {"template": {"spec": spec}}, labels=None)
        return {"templateRef": {"apiVersion": api_version(kind), "kind": kind, "name": name}}

    def source_of(kind, name):
        return template(kind, f"of-{name}", named[kind, name]["spec"]["template"]["spec"])

    given = named["AzureCluster", "demo"]["spec"]
    subnets = [{"name": f"{role}-subnet", "role": role} for role in ("control-plane", "node")]
    network = {key: given[key] for key in ("location", "subscriptionID", "identityRef")}
    network = template(
        "AzureClusterTemplate", "net", network | {"networkSpec": {"subnets": subnets}}
    )
    setup = {"kubeadmConfigSpec": named["KubeadmControlPlane", PLANE]["spec"]["kubeadmConfigSpec"]}
    plane = template("KubeadmControlPlaneTemplate", "plane", setup)
    plane["machineInfrastructure"] = source_of("AzureMachineTemplate", PLANE)
    worker = {"class": "worker", "bootstrap": source_of("KubeadmConfigTemplate", "demo-md-0")}
    worker["infrastructure"] = source_of("AzureMachineTemplate", "demo-md-0")
    selector = {key: network["templateRef"][key] for key in ("apiVersion", "kind")}
    selector["matchResources"] = {"infrastructureCluster": True}
    group = {"op": "add", "path": "/spec/template/spec/resourceGroup", "value": "Demo-RG"}
    patch = {"name": "group", "definitions": [{"selector": selector, "jsonPatches": [group]}]}
    spec = {"infrastructure": network, "controlPlane": plane, "patches": [patch]}
    spec["workers"] = {"machineDeployments": [worker]}
    made.add("ClusterClass", "c", spec, labels=None, notes={"cluster.x-k8s.io/paused": ""})
    named["Cluster", "demo"]["spec"]["topology"] = {
        "classRef": {"name": "c"},
        "version": azure.VERSION,
        "controlPlane": {"replicas": 1},
        "workers": {"machineDeployments": [{"class": "worker", "name": "md-0", "replicas": 2}]},
    }
    for (kind, name), each in named.items():
        if name in ("demo", PLANE) or name.startswith("demo-md-0"):
            marks = MEMBER | {"topology.cluster.x-k8s.io/owned": ""}
            if "md-0" in name:
                marks["topology.cluster.x-k8s.io/deployment-name"] = "md-0"
            if kind != "Secret":
                each["metadata"]["labels"] = each["metadata"].get("labels", {}) | marks
    return made


def test_a_topology_and_its_releases_keep_their_names(azkube, capz):
    made = with_class(capz)
    chart = {"chartName": "cloud-provider-azure", "repoURL": "https://charts.test/repo"}
    chart["namespace"] = "kube-system"
    spec = chart | {"clusterSelector": {}, "valuesTemplate": "name: {{ .Cluster.metadata.name }}"}
    owner = made.add("HelmChartProxy", "cloud", spec, labels=None)
    owner["apiVersion"] = f"{ADDONS}/v1alpha1"
    cluster = {"apiVersion": api_version("Cluster"), "kind": "Cluster", "name": "demo"}
    spec = chart | {"releaseName": "cloud-1767607200", "values": "name: demo\n"}
    marks = MEMBER | {f"helmreleaseproxy.{ADDONS}/helmchartproxy-name": "cloud"}
    status = {"status": "deployed", "revision": 4}
    spec["clusterRef"] = cluster
    release = made.add("HelmReleaseProxy", "cloud-demo-w9x2k", spec, [owner], marks, status=status)
    release["apiVersion"] = owner["apiVersion"]
    write(capz.folder, made)
    before = azkube.resources()
    plan = azkube("plan", "-f", capz.folder, "-o", "json").json()
    assert plan["machines"] == []
    assert "domainNameLabel" not in str(plan["changes"])
    azkube("apply", "-f", capz.folder, "--adopt", "--yes", "--timeout", "60s")
    assert azkube.resources() == before
    (kept,) = azkube.items("helmreleaseproxies")
    assert (kept["spec"]["releaseName"], kept["status"]["revision"]) == ("cloud-1767607200", 4)
    assert POOL in [each["metadata"]["name"] for each in azkube.items("machinepools")]


def aks_objects(arm):
    group, network = azure.GROUP, f"{azure.NETWORK}/virtualNetworks/demo"
    arm.put(group, {"location": "eastus", "tags": azure.tags("Demo-RG", "common")})
    common = {"location": "eastus", "tags": azure.tags("demo", "common")}
    arm.put(network, common | {"properties": {"addressSpace": {"addressPrefixes": ["10.0.0.0/8"]}}})
    subnet = arm.put(f"{network}/subnets/demo", {"properties": {"addressPrefix": "10.240.0.0/16"}})
    pool = {"name": "pool0", "mode": "System", "count": 1, "vmSize": azure.SIZE, "osType": "Linux"}
    pool |= {"type": "VirtualMachineScaleSets", "osDiskType": "Managed", "osDiskSizeGB": 0}
    pool |= {"scaleDownMode": "Delete", "vnetSubnetID": subnet["id"]}
    version, nodes = azure.VERSION[1:], "MC_Demo-RG_demo_eastus"
    properties = {"dnsPrefix": "demo", "enableRBAC": True, "kubernetesVersion": version}
    properties |= {"servicePrincipalProfile": {"clientId": "msi"}, "nodeResourceGroup": nodes}
    properties["networkProfile"] = {"networkPlugin": "azure", "loadBalancerSku": "standard"}
    properties["networkProfile"] |= {
        "serviceCidr": "192.168.0.0/16",
        "dnsServiceIP": "192.168.0.10",
    }
    properties["agentPoolProfiles"] = [pool | {"orchestratorVersion": version}]
    body = common | {"identity": {"type": "SystemAssigned"}, "properties": properties}
    id = f"{group}/providers/Microsoft.ContainerService/managedClusters/demo"
    live = arm.put(id, body | {"sku": {"name": "Base", "tier": "Free"}})

    made = Objects()
    endpoint = {"controlPlaneEndpoint": {"host": live["properties"]["fqdn"], "port": 443}}
    spec = endpoint | {"paused": True, "infrastructureRef": ref("AzureManagedCluster", "demo")}
    spec["controlPlaneRef"] = ref("AzureManagedControlPlane", "demo")
    spec["clusterNetwork"] = {"services": {"cidrBlocks": ["192.168.0.0/16"]}}
    cluster = made.add("Cluster", "demo", spec, labels=None)
    made.add("AzureManagedCluster", "demo", endpoint, [cluster])
    spec = endpoint | {"identityRef": made.identity(arm.env), "version": azure.VERSION}
    spec |= {"location": "eastus", "resourceGroupName": "Demo-RG", "nodeResourceGroupName": nodes}
    spec |= {"subscriptionID": azure.SUBSCRIPTION, "dnsPrefix": "demo", "sku": {"tier": "Free"}}
    spec["virtualNetwork"] = {"name": "demo", "cidrBlock": "10.0.0.0/8", "resourceGroup": "Demo-RG"}
    spec["virtualNetwork"]["subnet"] = {"name": "demo", "cidrBlock": "10.240.0.0/16"}
    plane = made.add("AzureManagedControlPlane", "demo", spec, [cluster])
    _, _, issued = arm.send("POST", arm.url(f"{id}/listClusterAdminCredential"))
    admin = base64.b64decode(issued["kubeconfigs"][0]["value"]).decode()
    made.secret("demo-kubeconfig", plane, {"value": admin})
    made.secret("demo-ca", plane, {"tls.crt": azure.Keys().pairs["ca"][0], "tls.key": "foo"})
    theirs = made.add("ResourceGroup", "demo-rg", {"azureName": "Demo-RG"}, [plane])
    made.secret("demo-aso-kubeconfig", theirs, {"value": "kind: Config\n"}, None, "Opaque")
    spec = {"clusterName": "demo", "version": azure.VERSION, "bootstrap": {"dataSecretName": ""}}
    spec["infrastructureRef"] = ref("AzureManagedMachinePool", "demo-pool0")
    spec = {"clusterName": "demo", "replicas": 1, "template": {"spec": spec}}
    owner = made.add("MachinePool", "demo-pool0", spec, [cluster])
    spec = {"mode": "System", "name": "pool0", "sku": azure.SIZE, "osType": "Linux"}
    made.add("AzureManagedMachinePool", "demo-pool0", spec, [owner])
    return made


@pytest.mark.long
def test_aks_is_kept_and_can_be_deleted(azkube):
    made = aks_objects(azkube.arm)
    for each in (each for each in made if each["kind"] in ("Cluster", "MachinePool")):
        each["apiVersion"] = "cluster.x-k8s.io/v1beta1"
        spec = each["spec"].get("template", each)["spec"]
        for named in (value for key, value in spec.items() if key.endswith("Ref")):
            named |= {"apiVersion": f"{named.pop('apiGroup')}/v1beta1", "namespace": "default"}
    write(azkube.folder / "export", made)
    before = azkube.resources()
    plan = azkube("plan", "-f", "export", "-o", "json").json()
    fields = {each["path"] for change in plan["changes"] for each in change["fields"]}
    assert (plan["machines"], {path for path in fields if "tags" not in path}) == ([], set())
    azkube("move", "--from-directory", "export", "--yes")
    assert azkube.resources() == before
    assert all(map(is_ready, azkube.items("clusters")))
    azkube("delete", "demo", "--yes")
    assert azkube.resources() == []
    assert [
        each
        for kind in ("secrets", "ammp", "azureclusteridentities")
        for each in azkube.items(kind)
    ] == []


def test_one_of_two_clusters_is_taken_from_an_export_in_v1beta1(azkube, capz):
    made = with_class(capz)
    made.add("Cluster", "other", {"paused": True}, labels=None)
    made = [
        convert(each, each["apiVersion"].replace("v1beta2", "v1beta1"))
        if each["apiVersion"].endswith("v1beta2")
        else each
        for each in made
    ]
    # With v1beta1 the first machine's config also holds settings of the Cluster's.
    named = {(each["kind"], each["metadata"]["name"]): each for each in made}
    settings = named["KubeadmConfig", azure.LEADER]["spec"]["clusterConfiguration"]
    settings |= {"clusterName": "demo", "kubernetesVersion": azure.VERSION, "scheduler": {}}
    settings["networking"] = {"podSubnet": "192.168.0.0/16"}
    write(capz.folder, made)
    planned = azkube("plan", "-f", capz.folder, "--cluster", "demo", "-o", "json")
    assert planned.json()["machines"] == []
    assert {each["action"] for each in planned.json()["changes"]} == {"update"}
    assert "must have paused" in planned.stderr


async def test_an_object_with_another_clusters_label_comes_along():
    def body(version, kind, name):
        metadata = {"name": name, "namespace": "default", "uid": name}
        return {"apiVersion": version, "kind": kind, "metadata": metadata}

    plane = {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "AzureManagedControlPlane"}
    cluster = body(api_version("Cluster"), "Cluster", "demo")
    cluster["spec"] = {"controlPlaneRef": plane | {"name": "demo"}}
    spare = body(api_version("KubeadmConfigTemplate"), "KubeadmConfigTemplate", "spare")
    spare["metadata"]["labels"] = dict.fromkeys(MEMBER, "gone")
    spare["spec"] = {"template": {"spec": {"preKubeadmCommands": ["true"]}}}
    raw = {Key.of(each): each for each in (cluster, spare)}
    converted = await conversion.convert(raw, [Key.of(cluster)], in_place=False)
    assert converted.bodies.keys() == raw.keys()
