"""The cluster that the steps so far have asked for, as a manifest and as a count of resources."""

import json
from collections import Counter

from tests.support.yamls import dump_all, load_all

OLD, NEW = "v1.33.3", "v1.34.3"
CLIENT_SECRET = "Qx8~chaos.client-secret_4f9a1c"
SIZES = ("Standard_D2s_v3", "Standard_D4s_v3")
_FLAVORS = {"vms": "default", "pool": "machinepool", "aks": "aks"}
_generated = {}
_NETWORK = {
    **dict.fromkeys(("resourcegroups", "virtualnetworks", "routetables", "natgateways"), 1),
    **dict.fromkeys(("userassignedidentities", "roleassignments", "loadbalancers"), 1),
    **dict.fromkeys(("networksecuritygroups", "publicipaddresses"), 2),
}


class Wanted:
    def __init__(self, azkube, kind, plane):
        self.kind, self.plane, self.workers = kind, plane, 1
        self.version, self.size, self.edition = OLD, SIZES[0], 0
        self.tags, self.labels, self.rules = {}, {}, []
        self.pool = {"vms": "demo-md-0", "pool": "demo-mp-0", "aks": "demo-pool1"}[kind]
        if kind not in _generated:
            options = ("--flavor", _FLAVORS[kind], "-k", OLD, "--node-machine-count", 1)
            text = azkube("generate", "demo", "--no-addons", *options).stdout
            _generated[kind] = json.dumps(load_all(text))

    def edit(self, what):
        self.edition += 1
        if what == "size":
            self.size = SIZES[self.size == SIZES[0]]
        elif what == "rule" and self.kind != "aks":
            self.rules.append(f"edit-{self.edition}")
        elif what == "tags":
            self.tags = {"edition": str(self.edition)}
        else:
            self.labels = {"edition": str(self.edition)}

    def manifest(self):
        objects = json.loads(_generated[self.kind].replace(OLD, self.version))
        if self.kind == "aks":
            objects += json.loads(json.dumps(objects[-2:]).replace("pool0", "pool1"))
        for each in objects:
            self._shape(each["kind"], each["metadata"], each["spec"])
        secret = {"metadata": {"name": "builder"}, "stringData": {"clientSecret": CLIENT_SECRET}}
        return dump_all([*objects, {"apiVersion": "v1", "kind": "Secret", **secret}])

    def _shape(self, kind, metadata, spec):
        if kind == "AzureClusterIdentity":
            secret = {"name": "builder", "namespace": "default"}
            spec |= {"type": "ServicePrincipal", "clientSecret": secret}
        elif kind == "KubeadmControlPlane":
            spec["replicas"] = self.plane
        elif kind in ("AzureCluster", "AzureManagedControlPlane") and self.tags:
            spec["additionalTags"] = self.tags
        if kind == "AzureCluster":
            rules = spec["networkSpec"]["subnets"][0]["securityGroup"]["securityRules"]
            rules += [
                rules[0] | {"name": name, "priority": 2300 + n} for n, name in enumerate(self.rules)
            ]
        if metadata["name"] != self.pool:
            return
        if kind in ("MachineDeployment", "MachinePool"):
            spec["replicas"] = self.workers
        if kind == "MachineDeployment":
            spec["template"]["spec"]["infrastructureRef"]["name"] = self._template
        elif kind == "AzureMachineTemplate":
            metadata["name"], spec["template"]["spec"]["vmSize"] = self._template, self.size
        elif kind == "AzureMachinePool":
            spec["template"]["vmSize"] = self.size
        elif kind == "AzureManagedMachinePool":
            spec |= {"mode": "User"} | ({"nodeLabels": self.labels} if self.labels else {})

    @property
    def _template(self):
        return self.pool + "-large" * (self.size != SIZES[0])

    @property
    def nodes(self):
        return self.workers + (self.plane or 1)

    def census(self):
        """How many resources of each type such a cluster has, and no more."""
        if self.kind == "aks":
            fixed = {"resourcegroups": 2, "virtualnetworks": 1, "managedclusters": 1}
            return +Counter(fixed, agentpools=2, virtualmachinescalesets=2, instances=self.nodes)
        lone = self.nodes if self.kind == "vms" else self.plane
        counts = Counter(_NETWORK, virtualmachines=lone, networkinterfaces=lone)
        counts["disks"] = lone + self.plane
        if self.kind == "pool":
            counts.update(virtualmachinescalesets=1, instances=self.workers)
        return +counts
