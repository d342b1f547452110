"""What somebody else does to the subscription between two commands."""

from tests.chaos.azure import group_of, holdings, of_type
from tests.support.others import SERVICE, STANDARD, security_rule

ID_TAG = "azkube.io_cluster-id"
_DISK = {"creationData": {"createOption": "Empty"}, "diskSizeGB": 8}


class Outside:
    """`resources` holds the bodies of what it made; `marks`, what it added to the cluster's own."""

    def __init__(self, azkube, wanted):
        self._azkube, self._wanted = azkube, wanted
        self.resources, self.marks = {}, []

    def do(self, what):
        self._arm, self._held = self._azkube.arm, holdings(self._azkube)
        (self._group,) = [
            id for id in of_type(self._held, "resourcegroups") if id.endswith("/demo")
        ]
        getattr(self, what.replace(" ", "_"))()

    def tag(self):
        body = {"operation": "Merge", "properties": {"tags": {"theirs": "stays"}}}
        for kind in (
            "resourcegroups",
            "loadbalancers",
            "managedclusters",
            "virtualmachinescalesets",
        ):
            for id in of_type(self._held, kind):
                if group_of(id) == self._group:
                    self._arm.write(
                        "PATCH", f"{id}/providers/Microsoft.Resources/tags/default", body
                    )
                    self.marks.append((id, ("tags", "theirs")))

    def rule(self):
        rule = security_rule(SERVICE, 500, 80)
        for id in of_type(self._held, "networksecuritygroups"):
            self._arm.write("PUT", f"{id}/securityRules/{SERVICE}", rule)
            self.marks.append((id, ("properties", "securityRules", SERVICE)))

    def resource(self):
        self._make(f"{self._group}/providers/Microsoft.Compute/disks/payroll", properties=_DISK)

    def namesake(self):
        """Parts of another cluster called `demo`: in a group of its own, and in ours."""
        tags = self._held[self._group]["tags"]
        assert ID_TAG in tags, tags
        tags = tags | {ID_TAG: "0f0f0f0f-0000-4000-8000-000000000002"}
        self._make(f"{self._group}-2", tags=tags)
        static = {"publicIPAllocationMethod": "Static"}
        for group in (self._group, f"{self._group}-2"):
            disk = f"{group}/providers/Microsoft.Compute/disks/{self._wanted.pool}-zzzzz_OSDisk"
            self._make(disk, tags=tags, properties=_DISK)
            address = f"{group}/providers/Microsoft.Network/publicIPAddresses/pip-demo-zzzzz"
            self._make(address, tags=tags, properties=static, **STANDARD)

    def lose_a_worker(self):
        """AKS mends its own scale sets, so there the whole pool goes."""
        kind = {"vms": "virtualmachines", "pool": "instances", "aks": "agentpools"}
        part = self._wanted.pool.removeprefix("demo-")
        self._arm.delete(of_type(self._held, kind[self._wanted.kind], part)[0])

    def lose_a_member(self):
        self._arm.delete(of_type(self._held, "virtualmachines", "control-plane")[0])

    def _make(self, id, **body):
        self._arm.write("PUT", id, {"location": "eastus", **body})
        self.resources[id.lower()] = holdings(self._azkube)[id.lower()]
