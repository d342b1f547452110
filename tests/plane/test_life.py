"""A control plane's life through the command line, with etcd watched at every step."""

import base64
import random
import signal
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from azkube.core import kubeconfig, pki
from tests.plane.trio import Trio, assert_orderly
from tests.support.azkube import shows_a_bug
from tests.support.scenarios import wait_until

OLD, NEW = "v1.34.3", "v1.35.0"
EXPIRY = "machine.cluster.x-k8s.io/certificates-expiry"
HOOK = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup"


def zones(machines):
    return sorted(machine["spec"]["failureDomain"] for machine in machines.values())


def replaced(plan):
    return {each["name"]: each["replacement"] for each in plan if each["action"] == "replace"}


def run_killed(trio, arguments, seed):
    """Kill it after a random number of changes in the cluster, until a run ends by itself."""
    chance, kills = random.Random(seed), 0
    while True:
        enough = len(trio.history()) + chance.randint(1, 12)
        run = trio.azkube.spawn(*arguments, "--yes", "--timeout", "200s")
        wait_until(lambda: run.poll(0.03) is not None or len(trio.history()) >= enough, 220)  # noqa: B023
        ended = run.poll() is not None
        run.send_signal(signal.SIGKILL)
        _, errors = run.communicate()
        assert not shows_a_bug(errors), errors
        if ended:
            assert run.returncode == 0, errors
            return kills
        kills += 1


@pytest.mark.timeout(900)
@pytest.mark.long
def test_three_and_five_machines_upgrade_within_their_bounds_though_killed_at_random(trio):
    trio.workers["spec"]["replicas"] = 5
    bounds = {"maxSurge": 2, "maxUnavailable": 1}
    trio.workers["spec"]["rollout"] = {
        "strategy": {"type": "RollingUpdate", "rollingUpdate": bounds}
    }
    trio.apply()
    old, planes, since = set(trio.vms()), set(trio.machines()), len(trio.history())
    trio.spec["version"] = trio.workers["spec"]["template"]["spec"]["version"] = NEW
    plan = replaced(trio.planned())

    assert run_killed(trio, ("upgrade", "harbor", "--to", NEW), seed=4) >= 3

    assert (set(plan), set(plan.values())) == (old, set(trio.vms()))
    assert trio.planned() == []
    events = trio.history()[since:]
    assert_orderly([event["etcd"] for event in events if "etcd" in event], 3, 4)
    new_planes, states = set(trio.machines()), dict.fromkeys(old, "ready")
    leads = planes | new_planes
    for event in (event for event in events if "node" in event):
        states[event["node"]] = event["state"]
        workers = [state for node, state in states.items() if node not in leads and state != "gone"]
        assert sum(states.get(node) == "ready" for node in leads) >= 3
        assert workers.count("ready") >= 4
        assert len(workers) <= 7
        if event["node"] not in leads:
            assert {states[node] for node in planes} == {"gone"}
    made = [call["path"].partition("?")[0].rpartition("/")[2] for call in trio.azkube.writes()]
    first_worker = min(made.index(name) for name in set(plan.values()) - new_planes)
    assert not planes & set(made[first_worker:])

    assert zones(trio.machines()) == ["1", "2", "3"]
    assert {n["status"]["nodeInfo"]["kubeletVersion"] for n in trio.get("nodes")["items"]} == {NEW}
    servers = trio.get("pods", "-l", "component=kube-apiserver")["items"]
    assert [pod["spec"]["containers"][0]["image"][-len(NEW) :] for pod in servers] == [NEW] * 3
    assert trio.kubeadm_config()["kubernetesVersion"] == NEW
    assert trio.image("daemonset", "kube-proxy") == f"registry.k8s.io/kube-proxy:{NEW}"
    assert trio.image("deployment", "coredns") == "registry.k8s.io/coredns/coredns:v1.13.1"
    corefiles = trio.get("cm", "coredns")["data"]
    assert corefiles["Corefile"] == corefiles["Corefile-backup"]
    assert trio.get("clusterrolebinding", "kubeadm:apiserver-kubelet-client")


@pytest.mark.long
@pytest.mark.thorough
def test_a_config_edit_rolls_without_surge_and_the_count_goes_down_as_planned(trio):
    trio.spec["rollout"] = {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0}}}
    trio.settings["apiServer"] = {"extraArgs": [{"name": "audit-log-maxage", "value": "9"}]}
    trio.settings["certificateValidityPeriodDays"] = 20
    old, plan = set(trio.vms()), replaced(trio.planned())
    trio.apply()

    machines = trio.machines()
    assert (set(plan), set(plan.values())) == (old, set(machines))
    assert zones(machines) == ["1", "2", "3"]
    assert_orderly(trio.etcd(), 2, 3)
    for pod in trio.get("pods", "-l", "component=kube-apiserver")["items"]:
        assert "--audit-log-maxage=9" in pod["spec"]["containers"][0]["command"]
    for machine in machines.values():
        left = datetime.fromisoformat(machine["metadata"]["annotations"][EXPIRY]) - datetime.now(
            UTC
        )
        assert left.days == 19

    del trio.spec["rollout"]
    trio.spec["replicas"], trio.settings["dns"] = 1, {"imageTag": "v1.12.4"}
    going = {each["name"]: each["action"] for each in trio.planned()}
    trio.apply()
    assert list(going.values()) == ["delete"] * 2
    assert set(trio.vms()) == set(machines) - set(going) == set(trio.etcd()[-1]["members"])
    assert_orderly(trio.etcd(), 1, 3)
    assert trio.image("deployment", "coredns").endswith(":v1.12.4")
    assert trio.kubeadm_config()["dns"] == {"imageTag": "v1.12.4"}


@pytest.mark.long
@pytest.mark.thorough
def test_an_upgrade_whose_machine_fails_stops_and_can_be_undone(trio):
    old = trio.vms()
    trio.spec["version"] = NEW
    trio.spec["kubeadmConfigSpec"]["joinConfiguration"]["nodeRegistration"]["name"] = "Not_A_Name"
    assert "RFC 1123" in trio.refusal()
    assert set(old) < set(trio.vms())
    assert len(trio.vms()) == 4
    assert trio.kubeadm_config()["kubernetesVersion"] == NEW

    undone = Trio(trio.azkube, trio.programs)
    assert [each["action"] for each in undone.planned()] == ["delete"]
    undone.apply()
    assert trio.vms() == old
    assert trio.kubeadm_config()["kubernetesVersion"] == OLD
    assert not any(set(state["members"]) != set(old) for state in trio.etcd())

    writes = trio.azkube.writes()
    for version, said in (
        ("v1.36.0", "skips a minor version"),
        ("v1.34.1", "downgrades are refused"),
    ):
        undone.spec["version"] = undone.workers["spec"]["template"]["spec"]["version"] = version
        assert said in " ".join(undone.apply("--skip-checks", status=1).stderr.split())
    undone.spec["version"] = undone.workers["spec"]["template"]["spec"]["version"] = OLD
    undone.settings["certificatesDir"] = "/etc/other"
    assert "certificatesDir" in undone.refusal()
    assert trio.azkube.writes() == writes


def test_a_lost_vm_is_replaced_after_its_member_has_left(trio):
    lost, id = min(trio.vms().items())
    trio.azkube.arm.delete(id)
    plan = replaced(trio.planned())
    trio.apply()

    machines = trio.machines()
    assert list(plan) == [lost]
    assert set(machines) == set(trio.vms()) == set(trio.etcd()[-1]["running"])
    assert zones(machines) == ["1", "2", "3"]
    assert all(state["quorum"] and len(state["members"]) <= 3 for state in trio.etcd())
    record = machines[plan[lost]]["metadata"]["annotations"]
    assert lost in record["controlplane.cluster.x-k8s.io/remediation-for"]


def test_certificates_near_their_end_roll_a_machine_even_with_an_expired_kubeconfig(trio):
    due, *others = trio.machines()
    end = (datetime.now(UTC) + timedelta(days=29)).isoformat()
    trio.rewrite("Machine", due, lambda body: body["metadata"]["annotations"].update({EXPIRY: end}))
    held = {}
    trio.rewrite("Secret", "harbor-ca", lambda body: held.update(body["data"]))
    ca = pki.KeyPair(*(base64.b64decode(held[key]).decode() for key in ("tls.crt", "tls.key")))
    host, port = trio.kubeconfig()["clusters"][0]["cluster"]["server"][8:].split(":")
    expired = kubeconfig.build("harbor", host, port, ca, datetime.now(UTC) - timedelta(days=400))
    value = {"value": base64.b64encode(expired.encode()).decode()}
    trio.rewrite("Secret", "harbor-kubeconfig", lambda body: body.update(data=value))

    assert kubeconfig.certificate_expiry(yaml.safe_dump(trio.kubeconfig())) > datetime.now(UTC)
    assert len(trio.get("nodes")["items"]) == 3
    trio.spec["rollout"] = {"before": {"certificatesExpiryDays": 21}}
    assert trio.planned() == []
    del trio.spec["rollout"]
    (change,) = trio.planned()
    assert (change["name"], change["why"]) == (due, f"its certificates expire on {end[:10]}")
    trio.apply()

    assert set(trio.vms()) == {*others, change["replacement"]}
    assert_orderly(trio.etcd(), 3, 4)
    trio.rewrite("Secret", "harbor-kubeconfig", lambda body: held.update(body["data"]))
    renewed = kubeconfig.certificate_expiry(base64.b64decode(held["value"]).decode())
    assert renewed > datetime.now(UTC) + timedelta(days=360)


def test_a_member_with_no_machine_is_dropped_so_that_another_can_join(trio):
    lost, id = min(trio.vms().items())
    trio.azkube.arm.delete(id)

    def skip_the_hook(body):  # As a person might, to hurry a deletion.
        del body["metadata"]["annotations"][HOOK]
        body["metadata"]["deletionTimestamp"] = body["metadata"]["creationTimestamp"]

    trio.rewrite("Machine", lost, skip_the_hook)
    done = trio.apply()

    assert f"no Machine is behind it: {lost}" in " ".join((done.stdout + done.stderr).split())
    assert set(trio.etcd()[-1]["members"]) == set(trio.vms()) == set(trio.machines())
    assert len(trio.vms()) == 3


def test_rollout_after_replaces_a_lone_machine_once_and_leaves_an_external_etcd_alone(azkube):
    lone = Trio(azkube)
    files = {key: f"/etc/etcd/{key}" for key in ("caFile", "certFile", "keyFile")}
    lone.settings["etcd"] = {"external": {"endpoints": ["https://10.9.0.4:2379"], **files}}
    lone.spec["replicas"] = 1
    pair = pki.new_key_pair("etcd", datetime.now(UTC), "ECDSA-P256")
    lone.add_secret("harbor-etcd", {"tls.crt": pair.certificate})
    lone.add_secret(
        "harbor-apiserver-etcd-client", {"tls.crt": pair.certificate, "tls.key": pair.key}
    )
    lone.spec["rollout"] = {"after": "2999-01-01T00:00:00Z"}
    lone.apply()
    ((name, old),) = lone.machines().items()

    after = datetime.fromisoformat(old["metadata"]["creationTimestamp"]) + timedelta(seconds=1)
    wait_until(lambda: datetime.now(UTC) > after)
    lone.spec["rollout"] = {"after": after.strftime("%Y-%m-%dT%H:%M:%SZ")}
    (change,) = lone.planned()
    lone.apply()

    assert (change["name"], "rollout.after" in change["why"]) == (name, True)
    assert list(lone.vms()) == [change["replacement"]]
    assert lone.planned() == lone.etcd() == []
