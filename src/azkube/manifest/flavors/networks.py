"""Flavors that differ from the default in their network."""

from azkube.api.errors import UserError
from azkube.manifest.dump import dump
from azkube.manifest.flavors.default import Json
from azkube.manifest.flavors.draft import Draft, arguments
from azkube.manifest.flavors.settings import Variable

PEER = Variable.for_id(
    "AZURE_PEER_VNET_ID", "a virtual network to peer with", "Microsoft.Network/virtualNetworks"
)
LINKED = Variable(
    "AZURE_PRIVATE_LINK_RESOURCE_ID",
    "the id of a resource to reach through a private endpoint",
    r"/subscriptions/[^/\s]+/resourceGroups/[^/\s]+/providers/\S+",
    "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Storage/storageAccounts/NAME",
)
LINKED_GROUP = Variable(
    "AZURE_PRIVATE_LINK_GROUP", "the part of that resource to reach", r"[\w.-]+", "blob"
)
_PODS, _SERVICES = "fd5e:a2c8:1::/56", "fd5e:a2c8:2::/108"
_PODS_PER_NODE = 30


def private(draft: Draft) -> None:
    zone = f"{draft.settings.name}.azkube.internal"
    draft.network.update(
        apiServerLB={"type": "Internal"},
        # An internal load balancer gives its machines no way out.
        controlPlaneOutboundLB={"frontendIPsCount": 1},
        privateDNSZoneName=zone,
    )
    if peer := draft.settings.optional(PEER):
        _, _, subscription, _, group, *_, name = peer.split("/")
        if subscription.lower() != draft.settings.subscription.lower():
            raise UserError(
                f"{PEER.name} is in another subscription than the cluster",
                fix="name a network of the cluster's subscription, or unset it and peer by hand",
            )
        draft.network["vnet"]["peerings"] = [{"resourceGroup": group, "remoteVnetName": name}]
    # A machine cannot reach itself through an internal load balancer. The first has only itself to
    # ask from the start, and the others once they have joined.
    hosts = f"echo '127.0.0.1 apiserver.{zone}' >> /etc/hosts"
    draft.kubeadm_configs[0].update(
        preKubeadmCommands=[f"if [ -f /run/kubeadm/kubeadm.yaml ]; then {hosts}; fi"],
        postKubeadmCommands=[f"if [ ! -f /run/kubeadm/kubeadm.yaml ]; then {hosts}; fi"],
    )


def bastion(draft: Draft) -> None:
    subnet = {"name": "AzureBastionSubnet", "role": "bastion", "cidrBlocks": ["10.0.1.0/26"]}
    # `az network bastion ssh` needs tunnelling, and that needs the Standard SKU.
    host = {"sku": "Standard", "enableTunneling": True, "subnet": subnet}
    draft.spec("AzureCluster")["bastionSpec"] = {"azureBastion": host}


def endpoints(draft: Draft) -> None:
    settings, nodes = draft.settings, draft.network["subnets"][1]
    nodes["serviceEndpoints"] = [
        {"service": "Microsoft.Storage", "locations": [settings.location]},
        {"service": "Microsoft.KeyVault", "locations": ["*"]},
    ]
    if settings.optional(LINKED) or settings.optional(LINKED_GROUP):
        name = f"{settings.name}-endpoint"
        link: Json = {"name": name, "privateLinkServiceID": settings.required(LINKED)}
        if "/privatelinkservices/" not in link["privateLinkServiceID"].lower():
            link["groupIDs"] = [settings.required(LINKED_GROUP)]
        nodes["privateEndpoints"] = [{"name": name, "privateLinkServiceConnections": [link]}]


def dual_stack(draft: Draft) -> None:
    ranges = draft.spec("Cluster")["clusterNetwork"]
    ranges["pods"]["cidrBlocks"].append(_PODS)
    ranges["services"]["cidrBlocks"].append(_SERVICES)
    _route_ipv6(draft)


def ipv6(draft: Draft) -> None:
    ranges = {"pods": {"cidrBlocks": [_PODS]}, "services": {"cidrBlocks": [_SERVICES]}}
    draft.spec("Cluster")["clusterNetwork"] = ranges
    _route_ipv6(draft)
    plane = draft.kubeadm_configs[0]
    for component in ("apiServer", "controllerManager", "scheduler"):
        settings = plane["clusterConfiguration"].setdefault(component, {})
        settings.setdefault("extraArgs", []).extend(arguments({"bind-address": "::"}))
    plane["initConfiguration"]["localAPIEndpoint"] = {"advertiseAddress": "::"}
    plane["joinConfiguration"]["controlPlane"] = {"localAPIEndpoint": {"advertiseAddress": "::"}}


def _route_ipv6(draft: Draft) -> None:
    """Azure has no IPv6-only interface, and carries pods' IPv6 by a route to each node."""
    draft.network["vnet"]["cidrBlocks"].append("fd5e:a2c8::/56")
    for number, subnet in enumerate(draft.network["subnets"], 1):
        subnet["cidrBlocks"].append(f"fd5e:a2c8:0:{number}::/64")
    for vm in draft.machines:
        vm["enableIPForwarding"] = True
    pods = draft.spec("Cluster")["clusterNetwork"]["pods"]["cidrBlocks"]
    manager = draft.kubeadm_configs[0]["clusterConfiguration"]["controllerManager"]
    written = {each["name"]: each["value"] for each in manager["extraArgs"]}
    routed = {"allocate-node-cidrs": "true", "cluster-cidr": ",".join(pods)}
    manager["extraArgs"] = arguments(written | routed)


def multi_nic(draft: Draft) -> None:
    second = {"name": "second-subnet", "role": "node", "cidrBlocks": ["10.0.32.0/20"]}
    draft.network["subnets"].append(second)
    for vm in draft.workers:
        vm["networkInterfaces"] = [{"subnetName": "node-subnet"}, {"subnetName": second["name"]}]


def azure_cni(draft: Draft) -> None:
    # Pods take the spare addresses of their node's interface, so they have no range of their own.
    del draft.spec("Cluster")["clusterNetwork"]["pods"]
    for vm in draft.machines:
        vm["networkInterfaces"] = [{"privateIPConfigs": _PODS_PER_NODE + 1}]
    for registration in draft.registrations:
        registration["kubeletExtraArgs"] += arguments({"max-pods": str(_PODS_PER_NODE)})
    name = draft.add(
        "v1", "ConfigMap", "azure-cni", data={"azure-cni.yaml": dump([cni_installer()])}
    )
    resources = [{"kind": "ConfigMap", "name": name}]
    spec = {"clusterSelector": draft.selector(), "strategy": "Reconcile", "resources": resources}
    draft.add("addons.cluster.x-k8s.io/v1beta2", "ClusterResourceSet", "azure-cni", spec=spec)


def cni_installer() -> Json:
    """Copies Azure CNI's plugins and configuration out of Microsoft's image onto each node."""
    folders = {"plugins": "/opt/cni/bin", "configuration": "/etc/cni/net.d"}
    files = {name: f"/opt/cni/bin/{name}" for name in ("azure-vnet", "azure-vnet-ipam")}
    files["azure-vnet-telemetry"] = "/opt/cni/bin/azure-vnet-telemetry"
    files["azure.conflist"] = "/etc/cni/net.d/10-azure.conflist"
    copy = {
        "name": "install",
        "image": "mcr.microsoft.com/containernetworking/azure-cni:v1.5.16",
        "command": ["/dropgz", "deploy"],
        "args": [word for name, path in files.items() for word in (name, "-o", path)],
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in folders.items()],
    }
    pod = {
        "hostNetwork": True,
        "priorityClassName": "system-node-critical",
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"operator": "Exists"}],
        "initContainers": [copy],
        "containers": [{"name": "pause", "image": "mcr.microsoft.com/oss/kubernetes/pause:3.6"}],
        "volumes": [
            {"name": name, "hostPath": {"path": path, "type": "DirectoryOrCreate"}}
            for name, path in folders.items()
        ],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": "azure-cni", "namespace": "kube-system"},
        "spec": {
            "selector": {"matchLabels": {"k8s-app": "azure-cni"}},
            "template": {"metadata": {"labels": {"k8s-app": "azure-cni"}}, "spec": pod},
        },
    }
