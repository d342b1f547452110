"""Upstream's `machinepool` template through its life, in both orchestration modes."""

import signal
import time

import pytest
import yaml

from tests.support.manager import running_manager
from tests.support.pool_cluster import MANAGED_BY, PoolCluster, pool_of
from tests.support.scenarios import (
    GROUP,
    OWN_GROUP,
    apply_template,
    is_ready,
    of_type,
    template_arguments,
    wait_until,
)
from tests.support.schemas import put_problems
from tests.support.wiretap import wiretapped

POOL = "demo-mp-0"
SET = f"{GROUP}/providers/Microsoft.Compute/virtualMachineScaleSets/{POOL}"
IDENTITY = f"{GROUP}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/workers"
ONE_AT_A_TIME = {"maxSurge": 1, "maxUnavailable": 0}


class Upstream(PoolCluster):
    def __init__(self, azkube):
        self.azkube = azkube
        _, template, *self.variables = template_arguments("machinepool")
        azkube.env |= OWN_GROUP
        self.objects = [each for each in yaml.safe_load_all(template.read_text()) if each]
        by_kind = {each["kind"]: each for each in self.objects}
        self.pool, self.spec = by_kind["MachinePool"], by_kind["AzureMachinePool"]["spec"]
        self.config = by_kind["KubeadmConfig"]["spec"]

    def apply(self, status=0):
        return super().apply(*self.variables, status=status)

    def plan(self):
        arguments = ("-f", self.write(), *self.variables, "-o", "json")
        return self.azkube("plan", *arguments, status=None).json()

    def machines(self):
        return {name for name in self.stored("Machine") if name.startswith(POOL)}

    def writes(self):
        """Those to the scale set that Azure took."""
        calls = (c for c in self.azkube.writes() if pool_of(c["path"]) and c["status"] < 300)
        return [(call["method"], call["path"].rpartition("/")[2]) for call in calls]

    def events(self):
        (events,) = self.azkube.sandbox.history().values()
        return [each for each in events if each.get("node", "").startswith(POOL)]

    def assert_rolled(self, since, fewest_ready, most):
        states = {}
        for index, event in enumerate(self.events()):
            earlier, states[event["node"]] = states.get(event["node"]), event["state"]
            if index >= since:
                assert list(states.values()).count("ready") >= fewest_ready, states
                assert sum(state != "gone" for state in states.values()) <= most, states
                assert event["state"] != "gone" or earlier == "cordoned", event


def slowly_until(holds):
    wait_until(lambda: holds() or time.sleep(0.1))


def names(plan, action):
    return {each["name"] for each in plan["machines"] if each["action"] == action}


@pytest.mark.long
def test_r07_r10_r13_a_uniform_pool_keeps_its_bounds_and_what_others_add(azkube):
    with wiretapped(azkube) as wire:
        policies = {"systemIdentity": True, "tags": {"cost": "7"}}
        azkube.sandbox.configure({"policies": policies})
        apply_template(azkube, "--timeout", "180s", flavor="machinepool")
        cluster, count = Upstream(azkube), len(azkube.writes())
        apply_template(azkube, "--timeout", "180s", flavor="machinepool")
        assert len(azkube.writes()) == count
        ((_, path, version, body),) = [each for each in wire() if pool_of(each[1])]
        assert put_problems(path, version, body) == []
        assert "identity" not in body

        # R07, together with edits that are made in place.
        first = cluster.machines()
        azkube.sandbox.configure({"scaleSets": {POOL: {"seconds": 600}}})
        cluster.pool["spec"]["replicas"] = 3
        cluster.spec["strategy"]["rollingUpdate"] = ONE_AT_A_TIME
        cluster.spec["additionalTags"] = {"team": "a"}
        cluster.apply()
        assert cluster.writes() == [("PUT", POOL), ("PATCH", POOL)]
        assert first < cluster.machines()
        azkube.sandbox.configure({"scaleSets": None})

        # R13.
        old, since = cluster.machines(), len(cluster.events())
        cluster.spec["template"]["vmSize"] = "Standard_D4s_v3"
        plan = cluster.plan()
        assert names(plan, "replace") == old
        assert plan["vcpus"] == {"added": 12, "removed": 6}
        arguments = ("-f", cluster.write(), *cluster.variables, "--yes", "--timeout", "180s")
        process = azkube.spawn("apply", *arguments)
        wait_until(lambda: ("POST", "delete") in cluster.writes() or process.poll() is not None)
        process.send_signal(signal.SIGKILL)
        process.communicate()
        cluster.apply()
        instances = azkube.arm.get(f"{SET}/virtualMachines")["value"]
        assert [each["sku"]["name"] for each in instances] == ["Standard_D4s_v3"] * 3
        assert not old & cluster.machines()
        assert cluster.writes().count(("POST", "delete")) == 3
        cluster.assert_rolled(since, fewest_ready=3, most=4)

        # R10.
        cluster.pool["metadata"]["annotations"] = {MANAGED_BY: "autoscaler"}
        azkube.arm.write("PATCH", SET, {"sku": {"capacity": 4}})
        cluster.apply()
        old, since, start = cluster.machines(), len(cluster.events()), len(wire())
        cluster.config["preKubeadmCommands"] = ["echo hello"]
        plan = cluster.plan()
        assert (names(plan, "replace"), len(plan["machines"])) == (old, 4)
        assert "sku.capacity" not in str(plan["changes"])
        cluster.apply()
        assert not old & cluster.machines()
        assert {body["sku"]["capacity"] for *_, body in wire()[start:] if "sku" in body} == {5}
        cluster.assert_rolled(since, fewest_ready=4, most=5)
        live = azkube.arm.get(SET)
        assert (live["sku"]["capacity"], live["identity"]["type"]) == (4, "SystemAssigned")
        assert live["tags"].items() >= {"cost": "7", "team": "a"}.items()

        deleted = azkube("delete", "demo", "--yes", "--timeout", "180s")
        assert "Left in Azure" not in deleted.stdout + deleted.stderr
        assert azkube.resources() == []


@pytest.mark.long
def test_r11_a_flexible_pool_gets_its_identity_as_written_and_outlasts_a_failure(azkube):
    with wiretapped(azkube) as wire:
        cluster = Upstream(azkube)
        users = [{"providerID": f"azure://{IDENTITY}"}]
        cluster.spec |= {"orchestrationMode": "Flexible", "identity": "UserAssigned"}
        cluster.spec["userAssignedIdentities"] = users
        cluster.spec["template"]["dataDisks"] = [{"nameSuffix": "scratch", "diskSizeGB": 8}]
        azkube.sandbox.configure({"policies": {"systemIdentity": True}})
        said = " ".join(cluster.apply(status=1).stderr.split())
        assert "'SystemAssigned, UserAssigned' of parameter 'identity' is not allowed" in said
        assert 'azkube sent identity {"type": "UserAssigned"' in said
        assert all(words in said for words in ("Azure Policy", "exempt", "Uniform"))

        azkube.sandbox.configure({"policies": None})
        cluster.apply()
        _, path, version, body = [each for each in wire() if pool_of(each[1])][-1]
        assert put_problems(path, version, body) == []
        first, count = cluster.machines(), len(azkube.writes())
        cluster.apply()
        assert len(azkube.writes()) == count

        # R11, and an identity that changes in place.
        azkube.sandbox.configure({"scaleSets": {POOL: {"room": 2}}})
        cluster.pool["spec"]["replicas"] = 3
        cluster.spec |= {"identity": "None", "userAssignedIdentities": []}
        assert "AllocationFailed" in cluster.apply(status=1).stderr
        assert "AllocationFailed" in str(cluster.stored("AzureMachinePool")[POOL]["status"])
        with running_manager(azkube):
            slowly_until(lambda: cluster.writes().count(("PATCH", POOL)) >= 2)
            azkube.sandbox.configure({"scaleSets": None})
            slowly_until(lambda: len(cluster.joined()[POOL]) == 3)
            slowly_until(lambda: is_ready(cluster.stored("AzureMachinePool")[POOL]))
        assert first < cluster.machines()
        vms = [id for id in of_type(azkube, "virtualMachines") if POOL in id]
        assert not any(azkube.arm.get(id).get("identity") for id in (SET, *vms))

        cluster.pool["spec"]["replicas"] = 1
        before, plan = cluster.machines(), cluster.plan()
        cluster.apply()
        assert names(plan, "delete") == first == before - cluster.machines()
        left = [id for id in azkube.resources() if POOL in id.rpartition("/")[2]]
        kinds = [
            "disks",
            "disks",
            "networkInterfaces",
            "virtualMachineScaleSets",
            "virtualMachines",
        ]
        assert sorted(id.split("/")[-2] for id in left) == kinds

        deleted = azkube("delete", "demo", "--yes", "--timeout", "180s")
        assert "Left in Azure" not in deleted.stdout + deleted.stderr
        assert azkube.resources() == []
