"""Taking over on the API server that CAPZ has used."""

import pytest

from tests.support.manager import running_manager
from tests.support.operator import await_ready
from tests.support.scenarios import wait_until


def put_in_place(home, objects):
    """Owners first, since each gets a new uid. Then the status that upstream has left."""
    uids, left = {}, [each for each in objects if each["kind"] != "ResourceGroup"]
    statuses = [each for each in left if each["kind"] == "Cluster"]
    while left:
        due = [
            each
            for each in left
            if all(
                (owner["kind"], owner["name"]) in uids
                for owner in each["metadata"].get("ownerReferences", [])
            )
        ]
        left = [each for each in left if each not in due]
        for each in due:
            meta = each["metadata"]
            for name in ("uid", "resourceVersion", "managedFields", "namespace"):
                del meta[name]
            for owner in meta.get("ownerReferences", []):
                owner["uid"] = uids[owner["kind"], owner["name"]]
            each.get("spec", {}).get("clientSecret", {}).pop("namespace", None)
        shown = 'jsonpath={.kind} {.metadata.name} {.metadata.uid}{"\\n"}'
        made = home.kubectl("create", "--validate=false", "-f", "-", "-o", shown, input=due)
        uids |= {(k, name): uid for k, name, uid in map(str.split, made.stdout.splitlines())}
    for each in statuses:
        words = ("patch", "cluster/demo", "--subresource=status", "--type=merge")
        home.kubectl(*words, "--patch-file=/dev/stdin", input={"status": each["status"]})
    return uids


@pytest.mark.long
@pytest.mark.parametrize("way", [pytest.param("annotation", marks=pytest.mark.thorough), "command"])
def test_it_waits_to_be_asked_and_then_replaces_nothing(azkube, capz, kube_home, way):
    home, before, writes = kube_home, azkube.resources(), azkube.writes()
    uids = put_in_place(home, capz.objects)
    there = ("--kubeconfig", home.kubeconfig, "--cluster", f"{home.namespace}/demo")
    if way == "command":
        plan = azkube("plan", *there, "-o", "json").json()
        assert plan["machines"] == []
        assert {each["action"] for each in plan["changes"]} == {"update"}
        for words in (("delete", "demo"), ("scale", "demo", "--pool", "demo-md-0", "--replicas=3")):
            refused = azkube(*words, "-n", home.namespace, *there[:2], "--yes", status=1)
            assert "has not taken it over" in refused.stderr
        assert "annotations" not in home.get("cluster/demo")["metadata"]
        azkube("apply", *there, "--adopt", "--yes", "--timeout", "90s")
    else:
        home.kubectl("patch", "cluster/demo", "--type=merge", "-p", '{"spec": {"paused": false}}')
        flags = (*there[:2], "-n", home.namespace, "--webhook-address", "off")
        with running_manager(azkube, *flags):
            wait_until(lambda: "AwaitingTakeover" in str(home.get("kcp")), 60)
            assert azkube.writes() == writes
            home.kubectl("annotate", "cluster/demo", "azkube.io/adopt=true")
            await_ready(home, "demo", seconds=60)
    assert azkube.resources() == before
    found = home.get("machines,azureclusteridentities")["items"]
    theirs = {uid for (kind, _), uid in uids.items() if kind == "Machine"}
    assert {each["metadata"]["uid"] for each in found[:-1]} == theirs
    assert "azurecluster" not in str(found[-1]["metadata"].get("finalizers"))
    if way == "command":
        azkube("delete", "demo", "-n", home.namespace, *there[:2], "--yes", "--timeout", "90s")
        assert azkube.resources() == []
    else:  # The server is shared, and another test's manager has another sandbox.
        home.kubectl("patch", "cluster/demo", "--type=merge", "-p", '{"spec": {"paused": true}}')
