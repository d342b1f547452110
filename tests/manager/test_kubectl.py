"""The manager on a real API server, under the shipped RBAC, as a person with kubectl meets it.

The tests are steps of one story, as an API server and an installation cost more than a cluster.
"""

import json
import signal
from collections import Counter

import pytest

from tests.support.manager import log_of
from tests.support.operator import await_log, await_ready, fetch, installed, metric, samples
from tests.support.scenarios import SUBSCRIPTION, is_ready, wait_until
from tests.support.yamls import dump_all, load_all

QUICK = ("--lease-duration", "15s", "--retry-period", "0.3s")
WATCH_FILTER = "cluster.x-k8s.io/watch-filter"
OTHER_SUBSCRIPTION = "00000000-0000-0000-0000-0000000000aa"


def apply(home, manifest):
    home.kubectl("apply", "-f", "-", input=manifest)


def names(home, kinds, *selector):
    return {each["metadata"]["name"] for each in home.get(kinds, *selector)["items"]}


def edited(manifest, kind, change):
    objects = load_all(manifest)
    change(next(each for each in objects if each["kind"] == kind))
    return dump_all(objects)


def await_machines(operator, name, count):
    wait_until(lambda: operator.census(name)["virtualmachines"] == count)


def upstream_templates_are_built_scaled_and_deleted(operator):
    home, flavors = operator.home, {"plain": None, "pool": "machinepool", "aks": "aks"}
    manifests = {name: operator.manifest(name, flavor=flavor) for name, flavor in flavors.items()}
    with operator.manager("-o", "json") as manager:
        assert fetch(manager, "probes", "/healthz") == fetch(manager, "probes", "/readyz") == "ok\n"
        apply(home, "---\n".join(manifests.values()))
        await_ready(home, *flavors)
        home.kubectl("wait", "--for=condition=Available", "--timeout=5s", "cluster", "--all")
        head, *rows = (line.split() for line in home.kubectl("get", "cluster").stdout.splitlines())
        assert {"AVAILABLE", "PHASE"} <= set(head)
        assert [{"True", "Provisioned"} <= set(row) for row in rows] == [True] * 3

        home.kubectl("scale", "machinedeployment/plain-md-0", "--replicas=2")
        home.kubectl("scale", "machinepool/pool-mp-0", "machinepool/aks-pool1", "--replicas=2")
        groups = ("machinedeployment/plain-md-0", "machinepool/pool-mp-0", "machinepool/aks-pool1")
        home.kubectl("wait", "--for=jsonpath={.status.readyReplicas}=2", "--timeout=240s", *groups)
        assert operator.census("plain")["virtualmachines"] == 3

        assert metric(manager, "azkube_leader") == 1
        assert metric(manager, "azkube_clusters") == 3
        assert metric(manager, "azkube_queue_objects", kind="Cluster") == 3
        assert metric(manager, "azkube_reconciles_total", kind="AzureCluster", result="done") >= 2
        puts = sum(call["method"] == "PUT" for call in operator.azkube.calls())
        assert 0 < metric(manager, "azkube_azure_requests_total", method="PUT") <= puts
        assert not {value for each in samples(manager) for value in each.labels.values()} & {
            *flavors
        }

        home.kubectl("delete", "cluster", "plain", "--timeout=240s")
        rest = manifests["pool"] + "---\n" + manifests["aks"]
        home.kubectl("delete", "-f", "-", "--ignore-not-found", "--timeout=240s", input=rest)
        assert [id for name in flavors for id in operator.resources_of(name)] == []
        kinds = "azuremachinetemplates,kubeadmconfigtemplates,helmchartproxies,machines,secrets"
        wait_until(lambda: not names(home, kinds))
        assert names(home, "azureclusteridentities") == {"plain"}
    assert "forbidden" not in log_of(manager)
    lines = [json.loads(line) for line in manager.output()[0].splitlines()]
    assert {"time", "level", "cluster", "object", "message"} in [set(line) for line in lines]
    lease = home.kubectl("get", "lease/azkube-manager", "-n", "azkube-system", "-o", "json")
    assert not json.loads(lease.stdout)["spec"].get("holderIdentity")


def default_addons_are_given_and_a_namespace_takes_its_clusters_along(operator):
    home = operator.home.in_new_namespace()

    def bare(name, annotations):
        text = operator.manifest(name, "--no-addons", namespace=home.namespace, workers=0)
        return edited(
            text, "Cluster", lambda each: each["metadata"].update(annotations=annotations)
        )

    def with_secret(identity):
        secret = {"name": "password", "namespace": home.namespace}
        identity["spec"].update(type="ServicePrincipal", clientSecret=secret)

    with operator.manager():
        home.kubectl("create", "secret", "generic", "password", "--from-literal=clientSecret=x")
        given = bare("given", {"azkube.io/cni": "cilium"})
        apply(home, edited(given, "AzureClusterIdentity", with_secret))
        apply(home, bare("declined", {"azkube.io/default-addons": "false"}))
        keys = ("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET")
        values = dict.fromkeys(keys, "x") | {"AZURE_SUBSCRIPTION_ID": SUBSCRIPTION.split("/")[-1]}
        literals = (f"--from-literal={key}={value}" for key, value in values.items())
        home.kubectl("create", "secret", "generic", "aso-credentials", *literals)
        apply(home, operator.manifest("aso", flavor="aks-aso", namespace=home.namespace))
        await_ready(home, "given", "aso")
        home.kubectl("wait", "--for=condition=ControlPlaneInitialized", "cluster/declined")
        charts = {"given-cloud-provider-azure", "given-cilium", "given-azuredisk-csi-driver"}
        assert names(home, "helmchartproxies") == charts

        operator.azkube.sandbox.configure({"hold": True})
        home.kubectl("delete", "namespace", home.namespace, "--wait=false")
        for held in ("secret/password", "secret/aso-credentials"):
            home.kubectl("wait", "--for=jsonpath={.metadata.deletionTimestamp}", held)
        operator.azkube.sandbox.configure({"hold": None})
        home.kubectl("wait", "--for=delete", "cluster", "--all", "--timeout=240s")
        wait_until(lambda: not names(home, "secrets,azureclusteridentities"))
        assert not any(map(operator.resources_of, ("given", "declined", "aso")))


def shards_keep_apart_and_a_throttled_subscription_delays_no_other(operator):
    home, sandbox = operator.home.in_new_namespace(), operator.azkube.sandbox

    def labelled(name, value, **variables):
        text = operator.manifest(name, namespace=home.namespace, workers=0, **variables)
        return edited(text, "Cluster", lambda c: c["metadata"].update(labels={WATCH_FILTER: value}))

    throttle = {"method": "PUT", "path": OTHER_SUBSCRIPTION, "status": 429, "message": "Slow down."}
    throttle |= {"code": "SubscriptionRequestsThrottled", "headers": {"Retry-After": 600_000}}
    sandbox.configure({"rules": [throttle]})
    with operator.manager("-n", home.namespace, "--watch-filter", "blue", *QUICK) as blue:
        apply(home, labelled("slow", "blue", AZURE_SUBSCRIPTION_ID=OTHER_SUBSCRIPTION))
        wait_until(lambda: metric(blue, "azkube_azure_throttled_total"))
        apply(home, labelled("green", "green") + "---\n" + labelled("quick", "blue"))
        await_ready(home, "quick")
        assert not is_ready(home.get("cluster/slow"))
        assert not home.get("cluster/green")["metadata"].get("finalizers")
        assert operator.resources_of("green") == []

        with operator.manager("--webhook-address", "off") as greedy:
            await_log(greedy, "may have the same clusters")
            assert metric(greedy, "azkube_leader") == 0

        home.kubectl("label", "--overwrite", "cluster/slow", f"{WATCH_FILTER}=green")
        await_log(blue, "slow: its watch-filter label has changed")
        assert metric(blue, "azkube_clusters") == 1
    sandbox.configure({"rules": None})


def a_leader_is_replaced_and_never_writes_again(operator):
    home, azkube = operator.home.in_new_namespace(), operator.azkube
    fleet, flags = ["one", "two"], ("-n", home.namespace, *QUICK)
    manifests = [operator.manifest(name, namespace=home.namespace) for name in fleet]
    with operator.manager(*flags) as first:
        await_log(first, "leading, with")
        with operator.manager(*flags) as second:
            await_log(second, "standing by")
            apply(home, "---\n".join(manifests))
            wait_until(lambda: any(operator.census(name)["networkinterfaces"] for name in fleet))
            first.kill()
            await_ready(home, *fleet)
            for name in fleet:
                found = operator.census(name)
                assert [found[k] for k in ("virtualmachines", "networkinterfaces")] == [2, 2]
            assert len(names(home, "machines")) == 4

            with operator.manager(*flags) as third:
                await_log(third, "standing by")
                _paused_leader_stays_silent(operator, home, second, third)
                with home.server.away():
                    await_log(third, "no longer leading")
                    assert fetch(third, "probes", "/healthz") == "ok\n"
                home.kubectl("scale", "machinedeployment/two-md-0", "--replicas=0")
                await_machines(operator, "two", 1)
    made = (call for call in azkube.writes() if call["status"] == 201)
    assert max(Counter(call["path"].lower() for call in made).values()) == 1, log_of(second)


def _paused_leader_stays_silent(operator, home, leader, other):
    """It is paused while it has a write waiting for Azure's leave to be repeated."""
    rule = {"method": "PUT", "path": "virtualMachines/", "status": 429, "code": "Throttled"}
    operator.azkube.sandbox.configure({"rules": [rule | {"message": "Slow down."}]})
    home.kubectl("scale", "machinedeployment/one-md-0", "--replicas=2")
    wait_until(lambda: metric(leader, "azkube_azure_throttled_total") >= 1)
    leader.send_signal(signal.SIGSTOP)
    try:
        await_log(other, "leading, with")
        operator.azkube.sandbox.configure({"rules": None})
        await_machines(operator, "one", 3)
        await_ready(home, "one")
        writes = len(operator.azkube.writes())
    finally:
        leader.send_signal(signal.SIGCONT)
    await_log(leader, "no longer leading")
    await_log(leader, "standing by", times=2)
    assert operator.azkube.writes()[writes:] == []
    assert metric(leader, "azkube_leader") == 0


@pytest.mark.long
@pytest.mark.timeout(600)
def test_a_fleet_is_run_with_kubectl(programs, tmp_path):
    with installed(programs, tmp_path) as operator:
        upstream_templates_are_built_scaled_and_deleted(operator)


@pytest.mark.long
@pytest.mark.thorough
@pytest.mark.timeout(600)
def test_a_fleet_outlasts_namespaces_shards_and_leaders(programs, tmp_path):
    with installed(programs, tmp_path) as operator:
        default_addons_are_given_and_a_namespace_takes_its_clusters_along(operator)
        shards_keep_apart_and_a_throttled_subscription_delays_no_other(operator)
        a_leader_is_replaced_and_never_writes_again(operator)
