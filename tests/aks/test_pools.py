"""AKS node pools through the command line: scaling, upgrading, and making one anew."""

import re

import yaml

from tests.aks.helpers import OLD, PATIENT, pools, writes, written_since
from tests.support.scenarios import OWN_GROUP, apply_template
from tests.support.shared import shared


def test_r16_a_retired_version_is_scaled_and_r15_its_control_plane_is_upgraded_first(aks):
    aks.sandbox.configure({"retiredVersions": {"1.33": True}})
    earlier = writes(aks)
    told = aks("scale", "demo", "--pool", "pool1", "--replicas", 5, *PATIENT).stderr
    assert "1.33.2, which AKS has retired" in told
    assert "azkube upgrade demo --sandbox --to 1.34." in told
    assert written_since(aks, earlier) == ["PUT pool1"]
    scaled = pools(aks)["pool1"]
    assert (scaled["count"], scaled["currentOrchestratorVersion"]) == (5, "1.33.2")
    assert [len(each["spec"]["providerIDList"]) for each in aks.items("mp")] == [2, 5]

    no = {"status": 400, "code": "AgentPoolK8sVersionNotSupported", "message": "Too old."}
    aks.sandbox.configure({"rules": [{"method": "PUT", "path": "agentPools/pool0", **no}]})
    told = aks("scale", "demo", "--pool", "pool0", "--replicas", 3, *PATIENT, status=1).stderr
    assert re.search(r"Too old\.[\s\S]*fix: .*azkube upgrade demo --sandbox --to 1\.34\.", told)
    aks.sandbox.configure({"rules": []})

    refused = apply_template(aks, flavor="aks", status=1, CLUSTER_NAME="other", **OLD).stderr
    assert "AKS does not offer Kubernetes 1.33.2" in refused
    assert "1.34.3" in refused

    newest = aks("upgrade", "demo", "-o", "json").json()["available"][-1]
    earlier = writes(aks)
    aks("upgrade", "demo", "--to", "1.34", *PATIENT)
    first, *rest = written_since(aks, earlier)
    assert (first, sorted(rest)) == ("PUT demo", ["PUT pool0", "PUT pool1"])
    assert {f"v{each['currentOrchestratorVersion']}" for each in pools(aks).values()} == {newest}


def test_r17_the_only_system_pool_takes_a_new_size_through_a_stand_in(aks):
    template = shared("upstream", "templates", "cluster-template-aks.yaml").read_text()
    documents = list(yaml.safe_load_all(template))
    system = next(each for each in documents if each.get("spec", {}).get("mode") == "System")
    system["spec"]["sku"] = "Standard_D4s_v3"
    kept = [each for each in documents if not each["metadata"]["name"].endswith("pool1")]
    (aks.folder / "new.yaml").write_text(yaml.safe_dump_all(kept))
    arguments = ("-f", "new.yaml", "--env-file", shared("upstream", "templates.env"), *PATIENT)

    earlier = writes(aks)
    told = aks("apply", *arguments, env=OWN_GROUP | OLD).stderr
    for named in ("spec.sku", "Standard_D2s_v3", "Standard_D4s_v3", "2 nodes"):
        assert named in told
    done = written_since(aks, earlier)
    stand_in = done[0].removeprefix("PUT ")
    assert done == [f"PUT {stand_in}", "DELETE pool0", "PUT pool0", f"DELETE {stand_in}"]

    earlier = writes(aks)
    aks("apply", *arguments, "--prune", env=OWN_GROUP | OLD)
    assert written_since(aks, earlier) == ["DELETE pool1"]
    assert {name: each["vmSize"] for name, each in pools(aks).items()} == {
        "pool0": "Standard_D4s_v3"
    }


def apply_one_pool(azkube, *flags, status=0, name="pool0", **spec):
    template = shared("upstream", "templates", "cluster-template-aks.yaml").read_text()
    other = "pool1" if name == "pool0" else "pool0"
    kept = [d for d in yaml.safe_load_all(template) if not d["metadata"]["name"].endswith(other)]
    next(each for each in kept if each["kind"] == "AzureManagedMachinePool")["spec"] |= spec
    (azkube.folder / "one.yaml").write_text(yaml.safe_dump_all(kept))
    arguments = ("-f", "one.yaml", "--env-file", shared("upstream", "templates.env"), *PATIENT)
    return azkube("apply", *arguments, *flags, env=OWN_GROUP | OLD, status=status).stderr


def test_r17_a_replacement_that_fails_halfway_keeps_its_stand_in_and_goes_on(aks):
    new = {"sku": "Standard_D4s_v3", "scaling": {"minSize": 1, "maxSize": 3}, "maxPods": 50}
    no = {"status": 400, "code": "InvalidParameter", "message": "Not today."}
    aks.sandbox.configure({"rules": [{"method": "PUT", "path": "agentPools/pool0", **no}]})
    assert "Not today." in apply_one_pool(aks, status=1, **new)
    (stand_in,) = (name for name, each in pools(aks).items() if each["mode"] == "System")
    aks.sandbox.configure({"rules": []})
    earlier = writes(aks)
    apply_one_pool(aks, **new)
    assert written_since(aks, earlier) == ["PUT pool0", f"DELETE {stand_in}"]

    assert "spec.maxPods" in apply_one_pool(aks, status=1, sku=new["sku"])
    apply_one_pool(aks, sku=new["sku"], maxPods=50)
    assert not pools(aks)["pool0"]["enableAutoScaling"]


def test_r17_the_last_system_pool_is_neither_pruned_nor_made_a_user_pool(aks):
    earlier = writes(aks)
    assert "System pool" in apply_one_pool(aks, "--prune", status=1, name="pool1")
    assert "System pool" in apply_one_pool(aks, status=1, mode="User")
    assert written_since(aks, earlier) == []

    # The check passes a manifest with another System pool, but Azure has yet to make it one.
    no = {"status": 400, "code": "InvalidParameter", "message": "Not today."}
    aks.sandbox.configure({"rules": [{"method": "PUT", "path": "agentPools/pool1", **no}]})
    apply_one_pool(aks, "--prune", "--timeout", "3s", status=1, name="pool1", mode="System")
    assert {name for _, name, _ in writes(aks)[len(earlier) :]} == {"pool1"}
    assert pools(aks)["pool0"]["mode"] == "System"
