"""A small cluster to break in one place, and what `check` then says of it in the sandbox."""

from tests.support.yamls import dump

SUBSCRIPTION = "/subscriptions/00000000-0000-0000-0000-000000000001"
SHARED = f"{SUBSCRIPTION}/resourceGroups/shared"
COMPUTE = f"{SHARED}/providers/Microsoft.Compute"
NETWORKS = f"{SHARED}/providers/Microsoft.Network/virtualNetworks"
IDENTITIES = f"{SHARED}/providers/Microsoft.ManagedIdentity/userAssignedIdentities"
LOCATION = "westeurope"
_AZURE = "infrastructure.cluster.x-k8s.io"
_PLANE = "controlplane.cluster.x-k8s.io"


def cluster(name, *, vm=None, azure=None, version="v1.34.3", replicas=1):
    """A control plane alone. `vm` and `azure` are laid over the specs of its Azure objects."""

    def obj(api_version, kind, spec):
        return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}

    def ref(group, kind):
        return {"apiGroup": group, "kind": kind, "name": name}

    ids = {"tenantID": SUBSCRIPTION[-36:], "clientID": SUBSCRIPTION[-36:]}
    place = {
        "location": LOCATION,
        "subscriptionID": SUBSCRIPTION[-36:],
        "identityRef": {"kind": "AzureClusterIdentity", "name": name},
    }
    machine = {"vmSize": "Standard_D2s_v3", "osDisk": {"osType": "Linux"}}
    plane = {
        "version": version,
        "replicas": replicas,
        "machineTemplate": {"spec": {"infrastructureRef": ref(_AZURE, "AzureMachineTemplate")}},
        "kubeadmConfigSpec": {"format": "cloud-config"},
    }
    parts = {
        "infrastructureRef": ref(_AZURE, "AzureCluster"),
        "controlPlaneRef": ref(_PLANE, "KubeadmControlPlane"),
        "clusterNetwork": {"pods": {"cidrBlocks": ["192.168.0.0/16"]}},
    }
    identity = {"type": "WorkloadIdentity", "allowedNamespaces": {}, **ids}
    template = {"template": {"spec": machine | (vm or {})}}
    return [
        obj("cluster.x-k8s.io/v1beta2", "Cluster", parts),
        obj(f"{_AZURE}/v1beta1", "AzureClusterIdentity", identity),
        obj(f"{_AZURE}/v1beta1", "AzureCluster", place | (azure or {})),
        obj(f"{_PLANE}/v1beta2", "KubeadmControlPlane", plane),
        obj(f"{_AZURE}/v1beta1", "AzureMachineTemplate", template),
    ]


def using(identity):
    named = [{"providerID": f"azure://{identity}"}]
    return {"identity": "UserAssigned", "userAssignedIdentities": named}


def online(report):
    """The online rules' findings in a JSON report."""
    from azkube.check.registry import pages_in

    names = {page.name for page in pages_in("online")}
    return [each for each in report["findings"] if each["rule"] in names]


def check(azkube, objects, *options):
    return online(
        azkube("check", "-f", "-", "-o", "json", *options, input=dump(objects), status=None).json()
    )


def verdicts(findings):
    return sorted((each["rule"], each["severity"]) for each in findings)


def apply(azkube, objects, *options, status=0):
    """What it says, as one line."""
    arguments = ("apply", "-f", "-", "--yes", "--no-addons", "--timeout", "120s", *options)
    done = azkube(*arguments, input=dump(objects), status=status)
    return " ".join((done.stdout + done.stderr).split())
