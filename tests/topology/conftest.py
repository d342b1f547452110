import copy

import pytest

from tests.support.azkube import Azkube, azkube
from tests.support.topologies import one
from tests.support.yamls import dump, load_all

__all__ = ["azkube"]


class Classy:
    """The `clusterclass` flavor, with short ways to the parts that tests edit."""

    def __init__(self, objects):
        self.objects = objects
        self.cluster = one(objects, "Cluster")
        self.topology = self.cluster["spec"]["topology"]
        self.deployments = self.topology["workers"]["machineDeployments"]
        self.blueprint = one(objects, "ClusterClass")["spec"]
        self.vm = one(objects, "AzureMachineTemplate", "demo-md-0")
        self.config = one(objects, "KubeadmConfigTemplate")
        self.network = one(objects, "AzureClusterTemplate")
        self.plane = one(objects, "KubeadmControlPlaneTemplate")

    def set(self, name, value):
        others = [each for each in self.topology["variables"] if each["name"] != name]
        self.topology["variables"] = [*others, {"name": name, "value": value}]

    @property
    def shared(self):
        return [each for each in self.objects if each["kind"] != "Cluster"]

    @property
    def text(self):
        return dump(self.objects)


@pytest.fixture(scope="session")
def flavor(tmp_path_factory):
    program = Azkube(tmp_path_factory.mktemp("clusterclass"))
    try:
        return load_all(program("generate", "demo", "--flavor", "clusterclass").stdout)
    finally:
        program.sandbox.stop()


@pytest.fixture
def classy(flavor):
    made = Classy(copy.deepcopy(flavor))
    made.deployments[0]["replicas"] = 1
    return made
