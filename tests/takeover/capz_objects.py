"""The objects that upstream's controllers leave for the cluster of `capz_azure`."""

import hashlib
import json
import uuid

from tests.takeover import capz_azure as azure
from tests.takeover.capz_azure import LEADER, NODE, SIZE, VERSION, WORKERS, b64, provider_id

CAPI = "cluster.x-k8s.io"
INFRA = f"infrastructure.{CAPI}"
MEMBER = {f"{CAPI}/cluster-name": "demo"}
PLANE, POOL = "demo-control-plane", "demo-mp-0"
BORN = "2026-01-05T10:00:00Z"
FINALIZERS = {
    "Cluster": f"cluster.{CAPI}",
    "KubeadmControlPlane": f"kubeadm.controlplane.{CAPI}",
    "MachineDeployment": f"{CAPI}/machinedeployment",
    "MachineSet": f"{CAPI}/machineset",
    "Machine": f"machine.{CAPI}",
    "MachinePool": f"machinepool.{CAPI}",
    "AzureMachinePool": f"machinepool.{CAPI}",
    "AzureCluster": f"azurecluster.{INFRA}",
    "AzureMachine": f"azuremachine.{INFRA}",
    "AzureMachinePoolMachine": f"azuremachinepoolmachine.{INFRA}",
    "AzureManagedControlPlane": f"azuremanagedcontrolplane.{INFRA}",
    "AzureManagedMachinePool": f"azurecluster.{INFRA}",
    "AzureClusterIdentity": f"azurecluster.{INFRA}/{hashlib.sha224(b'default-demo').hexdigest()}",
    "ResourceGroup": "serviceoperator.azure.com/finalizer",
}


def api_version(kind):
    special = {"Secret": "v1", "ResourceGroup": "resources.azure.com/v1api20200601"}
    prefix = {"KubeadmCont": "controlplane.", "KubeadmConf": "bootstrap."}.get(kind[:11], "")
    plain = f"{INFRA}/v1beta1" if kind.startswith("Azure") else f"{prefix}{CAPI}/v1beta2"
    return special.get(kind, plain)


def ref(kind, name):
    return {"apiGroup": api_version(kind).partition("/")[0], "kind": kind, "name": name}


class Objects(list):
    def add(self, kind, name, spec=None, owners=(), labels=MEMBER, notes=None, **rest):
        """The first owner controls it, unless that is the Cluster."""
        references = [
            {key: each[key] for key in ("apiVersion", "kind")}
            | {key: each["metadata"][key] for key in ("name", "uid")}
            | ({"controller": True} if index == 0 and each["kind"] != "Cluster" else {})
            for index, each in enumerate(owners)
        ]
        meta = {"name": name, "namespace": "default", "uid": str(uuid.uuid4())}
        meta |= {"resourceVersion": "4711", "generation": 3, "creationTimestamp": BORN}
        meta |= {"labels": labels, "annotations": notes, "ownerReferences": references}
        meta["finalizers"] = [FINALIZERS[kind]] if kind in FINALIZERS else []
        meta["managedFields"] = [{"manager": "manager", "fieldsV1": {"f:spec": {".": {}}}}]
        body = {"apiVersion": api_version(kind), "kind": kind, **rest}
        body["metadata"] = {key: value for key, value in meta.items() if value}
        self.append(body | ({"spec": json.loads(json.dumps(spec))} if spec else {}))
        return self[-1]

    def secret(self, name, owner, values, labels=MEMBER, type=f"{CAPI}/secret"):
        data = {key: b64(value) for key, value in values.items()}
        self.add("Secret", name, None, [owner] if owner else [], labels, type=type, data=data)

    def identity(self, env):
        secret = {"name": "cluster-identity-secret", "namespace": "default"}
        spec = {"type": "ServicePrincipal", "allowedNamespaces": {}, "clientSecret": secret}
        spec |= {"clientID": env["AZURE_CLIENT_ID"], "tenantID": env["AZURE_TENANT_ID"]}
        moves = {f"clusterctl.{CAPI}/move-hierarchy": "true"}
        self.add("AzureClusterIdentity", "cluster-identity", spec, labels=moves)
        values = {"clientSecret": env["AZURE_CLIENT_SECRET"]}
        self.secret(secret["name"], None, values, moves, "Opaque")
        return {"kind": "AzureClusterIdentity", "name": "cluster-identity"}


def write(folder, objects):
    folder.mkdir()
    for each in objects:
        name = f"{each['kind']}_default_{each['metadata']['name']}.yaml"
        (folder / name).write_text(json.dumps(each))


def bootstrap(name, key, sections):
    source = {"secret": {"name": f"{name}-azure-json", "key": f"{key}-azure.json"}}
    file = {"path": "/etc/kubernetes/azure.json", "permissions": "0644", "contentFrom": source}
    commands = {"preKubeadmCommands": ['echo "${HOSTNAME}" > /run/name']}
    return {"files": [file], **commands} | {each: {"nodeRegistration": NODE} for each in sections}


def _azure_cluster(built, identity):
    def subnet(role, cidr, group):
        links = {"securityGroup": {"name": f"demo-{group}-nsg"}}
        links["routeTable"] = {"name": "demo-node-routetable"}
        own = {"id": f"{azure.VNET}/subnets/{role}-subnet", "name": f"{role}-subnet"}
        return own | {"role": role, "cidrBlocks": [cidr], **links}

    gateway = {"name": "demo-node-natgw-1", "ip": {"name": "pip-demo-node-natgw-1"}}
    gateway["id"] = f"{azure.NETWORK}/natGateways/demo-node-natgw-1"
    address = {"name": "pip-demo-apiserver", "dnsName": built.host}
    vnet = {"name": "demo-vnet", "resourceGroup": "Demo-RG", "cidrBlocks": ["10.0.0.0/8"]}
    balancer = {"name": "demo-public-lb", "sku": "Standard", "type": "Public"}
    network = {
        "vnet": vnet | {"id": azure.VNET, "tags": azure.tags("demo-vnet", "common")},
        "subnets": [
            subnet("control-plane", "10.0.0.0/16", "controlplane")
            | {"natGateway": {"name": "", "ip": {"name": ""}}},
            subnet("node", "10.1.0.0/16", "node") | {"natGateway": gateway},
        ],
        "apiServerLB": balancer
        | {"idleTimeoutInMinutes": 4, "backendPool": {"name": "demo-public-lb-backendPool"}}
        | {"frontendIPs": [{"name": "demo-public-lb-frontEnd", "publicIP": address}]},
    }
    return {
        "azureEnvironment": "AzurePublicCloud",
        "bastionSpec": {},
        "controlPlaneEnabled": True,
        "controlPlaneEndpoint": {"host": built.host, "port": 6443},
        "identityRef": identity,
        "location": "eastus",
        "networkSpec": network,
        "resourceGroup": "Demo-RG",
        "subscriptionID": azure.SUBSCRIPTION,
    }


def objects_of(built):
    made = Objects()
    spec = {"paused": True, "controlPlaneEndpoint": {"host": built.host, "port": 6443}}
    spec["clusterNetwork"] = {"pods": {"cidrBlocks": ["192.168.0.0/16"]}}
    spec["controlPlaneRef"] = ref("KubeadmControlPlane", PLANE)
    spec["infrastructureRef"] = ref("AzureCluster", "demo")
    started = {"controlPlaneInitialized": True, "infrastructureProvisioned": True}
    status = {"phase": "Provisioned", "initialization": started}
    cluster = made.add("Cluster", "demo", spec, labels=None, status=status)
    ready = {"ready": True, "conditions": [{"type": "Ready", "status": "True"}]}
    ready["conditions"][0]["lastTransitionTime"] = BORN
    spec = _azure_cluster(built, made.identity(built.arm.env))
    network = made.add("AzureCluster", "demo", spec, [cluster], status=ready)
    policy = {"serviceoperator.azure.com/reconcile-policy": "manage"}
    made.add("ResourceGroup", "demo-rg", {"azureName": "Demo-RG"}, [network], notes=policy)
    made.secret("demo-aso-secret", network, {"AZURE_TENANT_ID": "t"}, {"demo": "owned"}, "Opaque")

    disk = {"osType": "Linux", "diskSizeGB": 128, "cachingType": "None"}
    shape = {"vmSize": SIZE, "osDisk": disk, "sshPublicKey": b64(built.keys.ssh)}
    etcd = {"nameSuffix": "etcddisk", "lun": 0, "diskSizeGB": 256, "cachingType": "ReadWrite"}
    shapes = {PLANE: shape | {"dataDisks": [etcd]}, "demo-md-0": shape}

    def azure_json(owner):
        keys = ("control-plane-azure.json", "worker-node-azure.json", "azure.json")
        name, values = (
            f"{owner['metadata']['name']}-azure-json",
            dict.fromkeys(keys, built.azure_json),
        )
        made.secret(name, owner, values, {"demo": "owned"}, "Opaque")

    def config(name, spec, owner, labels):
        found = made.add("KubeadmConfig", name, spec, [owner], labels)
        made.secret(name, found, {"value": built.data[name], "format": "cloud-config"})

    def machine(name, owner, template, setup, labels, notes=None, **place):
        id = {"providerID": provider_id(f"{azure.COMPUTE}/virtualMachines/{name}")}
        spec = id | place | {"clusterName": "demo", "version": VERSION}
        spec["bootstrap"] = {"configRef": ref("KubeadmConfig", name), "dataSecretName": name}
        spec["infrastructureRef"] = ref("AzureMachine", name)
        spec["deletion"] = {"nodeDeletionTimeoutSeconds": 10}
        status = {"nodeRef": {"name": name}, "phase": "Running"}
        found = made.add("Machine", name, spec, [owner], labels, notes, status=status)
        role = "control-plane" if template == PLANE else "node"
        nics = {"networkInterfaces": [{"subnetName": f"{role}-subnet", "privateIPConfigs": 1}]}
        notes = {f"{CAPI}/cloned-from-name": template, "cluster-api-provider-azure": "true"}
        notes[f"{CAPI}/cloned-from-groupkind"] = f"AzureMachineTemplate.{INFRA}"
        spec = shapes[template] | id | nics | {"identity": "None"}
        made.add("AzureMachine", name, spec, [found], labels, notes, status=ready)
        config(name, setup | {"format": "cloud-config"}, found, labels)

    for name, each in shapes.items():
        spec = {"template": {"spec": each}}
        azure_json(made.add("AzureMachineTemplate", name, spec, [cluster], None))
    arguments = [{"name": "cloud-provider", "value": "external"}]
    settings = {"controllerManager": {"extraArgs": arguments}}
    setup = bootstrap(PLANE, "control-plane", ["initConfiguration", "joinConfiguration"])
    setup["clusterConfiguration"] = settings
    spec = {"replicas": 1, "version": VERSION, "kubeadmConfigSpec": setup}
    spec["machineTemplate"] = {"spec": {"infrastructureRef": ref("AzureMachineTemplate", PLANE)}}
    plane = made.add("KubeadmControlPlane", PLANE, spec, [cluster])
    for purpose, (public, key) in built.keys.pairs.items():
        made.secret(f"demo-{purpose}", plane, {"tls.crt": public, "tls.key": key})
    made.secret("demo-kubeconfig", plane, {"value": built.kubeconfig()})
    setup = bootstrap(PLANE, "control-plane", ["initConfiguration"])
    setup["clusterConfiguration"] = settings | {
        "controlPlaneEndpoint": f"{built.host}:6443",
        "featureGates": {"ControlPlaneKubeletLocalMode": True},
    }
    labels = MEMBER | {f"{CAPI}/control-plane": "", f"{CAPI}/control-plane-name": PLANE}
    notes = {f"pre-terminate.delete.hook.machine.{CAPI}/kcp-cleanup": ""}
    notes[f"machine.{CAPI}/certificates-expiry"] = "2099-01-01T00:00:00Z"
    machine(LEADER, plane, PLANE, setup, labels, notes, failureDomain="2")

    def joining(name):
        setup = bootstrap(name, "worker-node", ["joinConfiguration"])
        setup["joinConfiguration"]["discovery"] = built.discovery
        return setup

    setup = {"template": {"spec": bootstrap("demo-md-0", "worker-node", ["joinConfiguration"])}}
    made.add("KubeadmConfigTemplate", "demo-md-0", setup, [cluster], None)
    own = {"clusterName": "demo", "version": VERSION}

    def workers(labels, replicas, template="demo-md-0"):
        spec = own | {"bootstrap": {"configRef": ref("KubeadmConfigTemplate", "demo-md-0")}}
        spec["infrastructureRef"] = ref("AzureMachineTemplate", template)
        chosen = {"clusterName": "demo", "replicas": replicas, "selector": {"matchLabels": labels}}
        return chosen | {"template": {"metadata": {"labels": labels}, "spec": spec}}

    labels = MEMBER | {f"{CAPI}/deployment-name": "demo-md-0"}
    number = "machinedeployment.clusters.x-k8s.io/revision"
    spec = workers(labels, 2)
    deployment = made.add("MachineDeployment", "demo-md-0", spec, [cluster], notes={number: "2"})
    marks = labels | {"machine-template-hash": "1180274411-k8d2x"}
    spec = workers(marks, 0, "deleted-long-ago")
    made.add("MachineSet", "demo-md-0-k8d2x", spec, [deployment], marks, {number: "1"})
    marks = labels | {"machine-template-hash": "2846152973-9fz4q"}
    spec = workers(marks, 2)
    current = made.add("MachineSet", "demo-md-0-9fz4q", spec, [deployment], marks, {number: "2"})
    for name in WORKERS:
        labels = marks | {f"{CAPI}/set-name": "demo-md-0-9fz4q"}
        machine(name, current, "demo-md-0", joining("demo-md-0"), labels)

    ids = {n: provider_id(f"{azure.SCALE_SET}/virtualMachines/{n}") for n in built.instances}
    listed = {"providerIDList": sorted(ids.values())}
    spec = own | {"infrastructureRef": ref("AzureMachinePool", POOL)}
    spec["bootstrap"] = {"configRef": ref("KubeadmConfig", POOL), "dataSecretName": POOL}
    spec = listed | {"clusterName": "demo", "replicas": 1, "template": {"spec": spec}}
    pool = made.add("MachinePool", POOL, spec, [cluster])
    config(POOL, joining(POOL), pool, MEMBER)
    spec = listed | {"location": "eastus", "providerID": provider_id(azure.SCALE_SET)}
    nics = {"networkInterfaces": [{"subnetName": "node-subnet", "privateIPConfigs": 1}]}
    scale_set = made.add("AzureMachinePool", POOL, spec | {"template": shape | nics}, [pool])
    azure_json(scale_set)
    labels = MEMBER | {f"{CAPI}/pool-name": POOL}
    for number, id in ids.items():
        name = f"{POOL}-{number}"
        spec = own | {"providerID": id, "bootstrap": {"dataSecretName": ""}}
        spec["infrastructureRef"] = ref("AzureMachinePoolMachine", name)
        owner = made.add("Machine", name, spec, [pool], labels)
        marks = labels | {f"azuremachinepool.{INFRA}/machine-pool": POOL, "demo": "owned"}
        spec = {"providerID": id, "instanceID": number}
        made.add("AzureMachinePoolMachine", name, spec, [owner, scale_set], marks)
    return made
