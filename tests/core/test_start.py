"""A cluster is started once, and keeps its first machine and its keys."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from azkube.api.cluster import Cluster
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.kubernetes import Secret
from azkube.core import kubeconfig, pki
from azkube.runtime.objects import Objects
from azkube.store.sqlite import SqliteStore
from tests.core.harbor import Harbor, decoded
from tests.support.scenarios import is_ready, nodes, of_type

NOW = datetime.now(UTC)


def bring_keys(harbor, pairs):
    return [
        harbor.add_secret(f"harbor-{purpose}", {"tls.crt": pair.certificate, "tls.key": pair.key})
        for purpose, pair in pairs.items()
    ]


def edit_state(azkube, kind, name, change):
    async def edit():
        (path,) = azkube.home.glob("sandbox*.db")
        async with SqliteStore(path) as store:
            objects = await Objects.open(store)
            await objects.edit(objects.peek(kind, "platform", name), change)

    asyncio.run(edit())


@pytest.mark.thorough
def test_a_first_machine_is_replaced_only_if_it_never_started(harbor, azkube):
    azkube.start_sandbox()
    rule = {"method": "PUT", "path": "virtualMachines/", "status": 400, "code": "InvalidParameter"}
    azkube.sandbox.configure({"rules": [rule]})
    assert "InvalidParameter" in harbor.refusal()
    azkube.sandbox.configure({"rules": []})

    pods = harbor.cluster["spec"]["clusterNetwork"]["pods"]
    pods["cidrBlocks"] = ["172.24.0.0/16"]
    assert "spec.clusterNetwork" in harbor.refusal()
    pods["cidrBlocks"] = ["192.168.0.0/16"]

    size = harbor.template("AzureMachineTemplate", "-cp")
    size["vmSize"] = "Standard_D2s_v3"
    harbor.apply()
    assert len(of_type(azkube, "networkInterfaces")) == 2

    def forget_the_start(obj):  # As if the command had been killed while kubeadm ran.
        obj.status.initialization.control_plane_initialized = None

    edit_state(azkube, Cluster, "harbor", forget_the_start)
    edit_state(azkube, KubeadmControlPlane, "harbor-cp", forget_the_start)
    size["vmSize"] = "Standard_D4s_v3"
    harbor.apply()
    (events,) = azkube.sandbox.history().values()
    members = [event["etcd"]["members"] for event in events if "etcd" in event]
    assert [len(members[0]), max(map(len, members)), len(members[-1])] == [1, 2, 1]
    assert members[0] != members[-1]


@pytest.mark.thorough
def test_keys_of_ones_own_are_used_kept_and_let_another_home_adopt(harbor, azkube, programs):
    pairs = {purpose: pki.new_key_pair(purpose, NOW) for purpose in pki.PURPOSES}
    authority, *_ = bring_keys(harbor, pairs)
    harbor.apply()
    server = harbor.kubeconfig()["clusters"][0]["cluster"]
    assert decoded(server["certificate-authority-data"]) == pairs["ca"].certificate

    other = pki.new_key_pair("ca", NOW)
    kept = authority["stringData"]
    authority["stringData"] = {"tls.crt": other.certificate, "tls.key": other.key}
    assert "would not trust another" in harbor.refusal()
    authority["stringData"] = kept

    host = server["server"].removeprefix("https://").partition(":")[0]
    aged = kubeconfig.build("harbor", host, 6443, pairs["ca"], NOW - timedelta(days=200))
    edit_state(azkube, Secret, "harbor-kubeconfig", lambda secret: secret.set_text("value", aged))
    harbor.apply()
    renewed = harbor.kubeconfig()["users"][0]["user"]["client-certificate-data"]
    assert pki.expiry(decoded(renewed)) > NOW + timedelta(days=360)

    # Under another name its machine is a new one, which must join and not start a second cluster.
    adopter = Harbor(azkube.other_home())
    bring_keys(adopter, pairs)
    adopter.plane["spec"]["machineNaming"] = {"template": "second-{{ .random }}"}
    adopter.apply("--adopt")
    assert [is_ready(node) for node in nodes(azkube, programs, "harbor")] == [True] * 3
    assert "harbor-lock" not in str(adopter.azkube.items("configmaps"))


def test_a_server_that_goes_on_failing_to_prove_itself_is_awaited_then_an_error(harbor, azkube):
    harbor.apply()
    host = harbor.kubeconfig()["clusters"][0]["cluster"]["server"][8:].partition(":")[0]
    wrong = kubeconfig.build("harbor", host, 6443, pki.new_key_pair("ca", NOW), NOW)
    edit_state(azkube, Secret, "harbor-kubeconfig", lambda secret: secret.set_text("value", wrong))
    for kind, name in ((Cluster, "harbor"), (KubeadmControlPlane, "harbor-cp")):
        edit_state(azkube, kind, name, lambda obj: setattr(obj, "status", type(obj.status)()))

    said = harbor.refusal()

    assert "waiting for the API server" in said
    assert "did not prove that it is this cluster" in said
