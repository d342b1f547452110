"""What a change to one pool must leave alone, and what a cluster that cannot change is told."""

import copy

import pytest

from tests.aks.helpers import CLUSTER, PATIENT, Manifest, pools, writes, written_since
from tests.aks.test_drain import POOL, cordons
from tests.support.scenarios import wait_until

NO = {"status": 400, "code": "InvalidParameter", "message": "Not today."}


def send(azkube, method, path, body=None):
    url = f"{azkube.arm.endpoint}{CLUSTER}{path}?api-version=2025-08-01"
    status, _, reply = azkube.arm.send(method, url, body)
    assert status < 300, reply
    return reply


def change_by_hand(azkube, name, ends="Succeeded", **properties):
    send(azkube, "PUT", f"/agentPools/{name}", {"properties": pools(azkube)[name] | properties})
    wait_until(lambda: pools(azkube)[name]["provisioningState"] == ends)


@pytest.mark.thorough
def test_a_failed_stand_in_is_drained_and_what_others_set_outlasts_the_pool(aks, programs):
    theirs = {"nodeLabels": {"team": "pay"}, "nodeTaints": ["team=pay:PreferNoSchedule"]}
    change_by_hand(aks, "pool1", **theirs)
    manifest, no_delete = Manifest(), {"method": "DELETE", "path": "agentPools/", **NO}
    spec = manifest.find(POOL, "pool1")["spec"]
    spec["sku"] = "Standard_D4s_v3"
    aks.sandbox.configure({"rules": [no_delete]})
    manifest.run(aks, "apply", *PATIENT, status=1)
    (stand_in,) = pools(aks).keys() - {"pool0", "pool1"}

    fail = {"method": "PUT", "path": stand_in, "when": "operation", "times": 1, **NO}
    aks.sandbox.configure({"rules": [no_delete, fail]})
    change_by_hand(aks, stand_in, ends="Failed", tags={"touched": "yes"})
    spec["sku"] = "Standard_D2s_v5"
    manifest.run(aks, "apply", *PATIENT, status=1)
    assert set(cordons(aks, programs, stand_in).values()) == {True}
    assert set(cordons(aks, programs, "pool1").values()) == {False}

    aks.sandbox.configure({"rules": []})
    manifest.run(aks, "apply", *PATIENT)
    spec["taints"] = [{"key": "own", "value": "1", "effect": "NoSchedule"}]
    manifest.run(aks, "apply", *PATIENT)
    held = pools(aks)
    assert (sorted(held), held["pool1"]["vmSize"]) == (["pool0", "pool1"], spec["sku"])
    assert held["pool1"]["nodeLabels"] == theirs["nodeLabels"]
    assert held["pool1"]["nodeTaints"] == ["own=1:NoSchedule", *theirs["nodeTaints"]]


def test_a_pool_whose_name_goes_to_another_object_stays(aks):
    manifest, earlier = Manifest(), writes(aks)
    group, pool = (copy.deepcopy(manifest.find(kind, "pool1")) for kind in ("MachinePool", POOL))
    reference = group["spec"]["template"]["spec"]["infrastructureRef"]
    group["metadata"]["name"] = pool["metadata"]["name"] = reference["name"] = "demo-heir"
    manifest.find(POOL, "pool1")["spec"]["name"] = "next"
    manifest.documents += [group, pool]
    manifest.run(aks, "apply", *PATIENT)
    assert written_since(aks, earlier) == ["PUT next"]


def test_a_missing_role_a_refused_read_and_a_stop_are_each_told(aks):
    manifest = Manifest()
    assert "aks-subnet-permission" in manifest.run(aks, "check", "-o", "json").stdout

    manifest.find("MachinePool", "pool1")["spec"]["replicas"] = 3
    denied = {"status": 403, "code": "AuthorizationFailed", "message": "No."}
    aks.sandbox.configure({"rules": [{"method": "GET", "path": "Compute/skus", **denied}]})
    assert "vCPUs are incomplete" in manifest.run(aks, "plan", status=None).stderr

    aks.sandbox.configure({"rules": []})
    send(aks, "POST", "/stop")
    wait_until(lambda: send(aks, "GET", "")["properties"]["provisioningState"] == "Succeeded")
    assert "az aks start" in Manifest().run(aks, "plan").stderr
    assert "az aks start" in Manifest().run(aks, "apply", *PATIENT, status=1).stderr
    assert "is stopped" in aks("describe", "demo").stdout
