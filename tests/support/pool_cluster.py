"""The flavor `machinepool` with any number of pools, and an autoscaler that knows only Azure."""

import json

from azkube.operations.state import read_state
from tests.support.scenarios import is_ready
from tests.support.yamls import dump_all, load_all

MANAGED_BY = "cluster.x-k8s.io/replicas-managed-by"
_POOL_KINDS = ("MachinePool", "AzureMachinePool", "KubeadmConfig")


class PoolCluster:
    """Each pool has one instance until somebody says otherwise."""

    def __init__(self, azkube, *, autoscaled=(), sized=(), life="10s"):
        self.azkube = azkube
        azkube.env["AZKUBE_BOOTSTRAP_TOKEN_TTL"] = life
        options = ("--flavor", "machinepool", "--node-machine-count", 1, "-k", "v1.34.3")
        flavor = load_all(azkube("generate", "demo", *options).stdout)
        self.objects = [each for each in flavor if each["kind"] not in _POOL_KINDS]
        pattern = json.dumps([each for each in flavor if each["kind"] in _POOL_KINDS])
        for name in (*autoscaled, *sized):
            self.objects += json.loads(pattern.replace("demo-mp-0", name))
        for name in autoscaled:
            self.find("MachinePool", name)["metadata"]["annotations"] = {MANAGED_BY: "autoscaler"}

    def find(self, kind, name):
        return next(o for o in self.objects if (o["kind"], o["metadata"]["name"]) == (kind, name))

    def drop(self, pool):
        self.objects = [each for each in self.objects if each["metadata"]["name"] != pool]

    def write(self):
        path = self.azkube.folder / "pools.yaml"
        path.write_text(dump_all(self.objects))
        return path

    def apply(self, *extra, timeout="180s", status=0):
        arguments = ("-f", self.write(), "--yes", "--timeout", timeout, *extra)
        return self.azkube("apply", *arguments, status=status)

    def stored(self, kind):
        """By name, and unredacted. A command for each look would take the manager's processor."""
        bodies = read_state(self.azkube.home / "sandbox.db")
        return {each["metadata"]["name"]: each for each in bodies if each["kind"] == kind}

    def data(self, pool):
        return self.stored("Secret")[pool]["data"]["value"]

    def joined(self):
        """For each pool, the uids of its Machines whose Node is Ready."""
        found = {}
        for machine in filter(is_ready, self.stored("Machine").values()):
            if pool := machine["metadata"]["labels"].get("cluster.x-k8s.io/pool-name"):
                found.setdefault(pool, set()).add(machine["metadata"]["uid"])
        return found

    def capacity(self, pool):
        return self.azkube.arm.get(self.scale_set(pool))["sku"]["capacity"]

    def autoscale(self, pool, capacity):
        """Like the cluster autoscaler, it does not wait for the instances."""
        arm = self.azkube.arm
        status, _, reply = arm.send("PATCH", arm.url(self.scale_set(pool)), resized(capacity))
        assert status < 300, reply

    def scale_set(self, pool):
        group = f"{self.azkube.arm.subscription}/resourceGroups/demo"
        return f"{group}/providers/Microsoft.Compute/virtualMachineScaleSets/{pool}"


def resized(capacity):
    return {"sku": {"capacity": capacity}}


def pool_of(path):
    """The scale set that a request's path is in, or None."""
    return path.lower().partition("/virtualmachinescalesets/")[2].partition("/")[0] or None
