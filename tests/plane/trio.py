"""A cluster with three control-plane machines, built once and copied, and what it lived through."""

import json
import sqlite3
from contextlib import closing

import yaml

from tests.core.harbor import CONTROL_PLANE, Harbor
from tests.support.once import copy_into, made_once
from tests.support.scenarios import kubectl, of_type


class Trio(Harbor):
    def __init__(self, azkube, programs=None):
        super().__init__(azkube)
        self.programs = programs
        self.spec = self.plane["spec"]
        self.spec["replicas"], self.workers["spec"]["replicas"] = 3, 0
        self.settings = self.spec["kubeadmConfigSpec"]["clusterConfiguration"]

    def apply(self, *extra, status=0):
        # Three machines in a row take long on a busy computer.
        return super().apply(*extra, status=status, timeout="220s")

    def machines(self):
        """Those of the control plane, by name."""
        listed = self.azkube.items("machines")
        own = (each for each in listed if CONTROL_PLANE in each["metadata"]["labels"])
        return {each["metadata"]["name"]: each for each in own}

    def vms(self):
        return {id.rpartition("/")[2]: id for id in of_type(self.azkube, "virtualMachines")}

    def planned(self):
        return self.azkube("plan", "-f", self.write(), "-o", "json", status=None).json()["machines"]

    def get(self, *arguments):
        arguments = ("get", "-n", "kube-system", *arguments, "-o", "json")
        return json.loads(kubectl(self.azkube, self.programs, *arguments, cluster=self.name))

    def kubeadm_config(self):
        return yaml.safe_load(self.get("cm", "kubeadm-config")["data"]["ClusterConfiguration"])

    def image(self, kind, name):
        return self.get(kind, name)["spec"]["template"]["spec"]["containers"][0]["image"]

    def history(self):
        (events,) = self.azkube.sandbox.history().values()
        return events

    def etcd(self):
        return [event["etcd"] for event in self.history() if "etcd" in event]

    def rewrite(self, kind, name, change):
        """Change a stored object, as time would have or an earlier release did."""
        with closing(sqlite3.connect(self.azkube.home / "sandbox.db")) as database, database:
            where = ("WHERE kind = ? AND name = ?", (kind, name))
            (text,) = database.execute(f"SELECT body FROM objects {where[0]}", where[1]).fetchone()
            body = json.loads(text)
            change(body)
            database.execute(
                f"UPDATE objects SET body = ? {where[0]}", (json.dumps(body), *where[1])
            )


def copy_of_trio(azkube, programs, tmp_path_factory):
    copy_into(azkube, made_once(tmp_path_factory, "trio", lambda first: Trio(first).apply()))
    azkube.start_sandbox()
    return Trio(azkube, programs)


def assert_orderly(states, fewest, most):
    """No member died before it had left, and no leader left without handing over."""
    assert states
    for state in states:
        assert state["quorum"]
        assert state["running"] == state["members"]
        assert fewest <= len(state["members"]) <= most
        assert state["leader"] in state["members"]
