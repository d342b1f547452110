"""Which machines go first, and which pods."""

from datetime import UTC, datetime

import pytest

from azkube.api.cluster import Cluster
from azkube.api.drain_rule import MachineDrainRule
from azkube.api.machine import Machine
from azkube.core import victims
from azkube.workload.drain_rules import Pod, Policy, next_batch, rules_for

NOW = datetime(2030, 1, 1, 0, 1, tzinfo=UTC)
EARLIER = "2030-01-01T00:00:00Z"
MARKED = ("HealthCheckSucceeded", "OwnerRemediated")


def machine(name, day=1, failing=(), joined=True, **metadata):
    reference = {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "AzureMachine", "name": "a"}
    conditions = [{"type": each, "status": "False"} for each in failing]
    return Machine.from_json(
        {
            "metadata": {"name": name, "creationTimestamp": f"2030-01-0{day}T00:00:00Z"} | metadata,
            "spec": {"clusterName": "c", "bootstrap": {}, "infrastructureRef": reference},
            "status": {"nodeRef": {"name": name} if joined else None, "conditions": conditions},
        }
    )


def names(things):
    return " ".join(each.name for each in things)


@pytest.mark.parametrize(
    ("order", "rest"), [(None, "a b"), ("Random", "a b"), ("Oldest", "c a"), ("Newest", "b a")]
)
def test_a_lower_count_takes_the_marked_then_the_unhealthy_then_by_order(order, rest):
    machines = [
        *(machine("a", 2), machine("b", 3), machine("c", 1)),
        machine("sick", failing=["NodeHealthy"]),
        machine("marked", annotations={"cluster.x-k8s.io/delete-machine": ""}),
        machine("going", deletionTimestamp=EARLIER),
    ]
    assert names(victims.surplus(machines, 1, order)) == f"marked sick {rest}"


def test_a_rollout_takes_what_does_not_serve_before_what_is_marked():
    marked = machine("marked", annotations={"cluster.x-k8s.io/delete-machine": ""})
    machines = [machine("a"), marked, machine("down"), machine("unjoined", joined=False)]
    going = victims.outdated_surplus(machines, 1, None, lambda each: each.name != "down")
    assert names(going) == "unjoined down marked"


@pytest.mark.parametrize(("most", "due"), [(None, "b a"), (2, "b"), (1, ""), (0, "")])
def test_repairs_under_way_count_against_max_in_flight(most, due):
    machines = [
        *(machine("a", 1, MARKED), machine("b", 2, MARKED), machine("well")),
        machine("past-the-limit", failing=MARKED[:1]),
        machine("going", failing=MARKED, deletionTimestamp=EARLIER),
    ]
    assert names(victims.repairs(machines, most)) == due


def pod(name, phase="Running", daemon_set=None, **metadata):
    owners = [{"kind": "DaemonSet", "name": daemon_set, "controller": True}] if daemon_set else []
    metadata = {"name": name, "namespace": "apps", "ownerReferences": owners} | metadata
    return Pod({"metadata": metadata, "status": {"phase": phase}})


def rule(name, drain, **spec):
    return MachineDrainRule.from_json({"metadata": {"name": name}, "spec": {"drain": drain} | spec})


def having(**labels):
    return {"matchLabels": labels}


def batch(pods, rules=(), unreachable=False):
    policy = Policy(rules, {"apps": {"team": "red"}}, {("apps", "agent")})
    found = next_batch(pods, policy, NOW, unreachable=unreachable)
    return found and tuple(map(names, (found.to_evict, found.terminating, found.to_complete)))


def test_a_drain_leaves_mirror_daemon_and_labelled_pods():
    waited = {"cluster.x-k8s.io/drain": "wait-completed"}
    staying = [
        pod("mirror", annotations={"kubernetes.io/config.mirror": "x"}),
        pod("daemon", daemon_set="agent"),
        pod("skipped", labels={"cluster.x-k8s.io/drain": "skip"}),
        pod("finished-job", "Succeeded", labels=waited),
    ]
    going = [pod("bare"), pod("orphan", daemon_set="gone"), pod("dead", "Failed", "agent")]
    awaited = [pod("ending", deletionTimestamp=EARLIER), pod("job", labels=waited)]
    assert batch(staying) is None
    assert batch(staying + going + awaited) == ("bare orphan dead", "ending", "job")


def test_the_first_rule_that_matches_decides_and_each_order_ends_before_the_next():
    rules = [
        rule("a", {"behavior": "Skip"}, pods=[{"namespaceSelector": having(team="blue")}]),
        rule("b", {"behavior": "Drain", "order": -5}, pods=[{"selector": having(app="web")}]),
        rule("c", {"behavior": "Skip"}, pods=[{"selector": having(app="log")}]),
        rule("d", {"behavior": "Drain", "order": 9}, pods=[{"namespaceSelector": having()}]),
    ]
    web, log, other = (pod(app, labels={"app": app}) for app in ("web", "log", "other"))
    ending = pod("web", labels={"app": "web"}, deletionTimestamp=EARLIER)
    assert batch([other, log, web], rules) == ("web", "", "")
    assert batch([other, log, ending], rules) == ("", "web", "")
    assert batch([other, log], rules) == ("other", "", "")


def test_a_pod_that_cannot_end_on_an_unreachable_node_is_given_up():
    lost = pod("lost", deletionTimestamp=EARLIER)
    fresh = pod("fresh", deletionTimestamp=NOW.isoformat())
    assert batch([lost, fresh], unreachable=True) == ("", "fresh", "")
    assert batch([lost], unreachable=True) is None


def test_a_rule_must_select_both_the_machine_and_its_cluster():
    cluster = Cluster.from_json({"metadata": {"name": "c", "labels": {"env": "prod"}}, "spec": {}})
    skip, gpu = {"behavior": "Skip"}, {"selector": having(gpu="yes")}
    rules = [
        rule("z-all", skip),
        rule("both", skip, machines=[gpu | {"clusterSelector": having(env="prod")}]),
        rule("elsewhere", skip, machines=[gpu | {"clusterSelector": having(env="test")}]),
        rule("others", skip, machines=[{"selector": having(gpu="no")}]),
    ]
    assert names(rules_for({"gpu": "yes"}, cluster, rules)) == "both z-all"
