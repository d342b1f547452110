import pytest

from tests.support.azkube import azkube
from tests.support.once import copy_into, made_once

__all__ = ["azkube"]

CLUSTERS = {
    "demo": ("--flavor", "machinepool", "--node-machine-count", 1),
    "inner": ("--flavor", "private", "--node-machine-count", 0),
    "managed": ("--flavor", "aks"),
}


def _build(azkube):
    manifests = (azkube("generate", name, *flags).stdout for name, flags in CLUSTERS.items())
    manifest = "\n---\n".join(manifests)
    azkube("apply", "-f", "-", "--yes", "--timeout", "3m", input=manifest)
    return manifest


class Estate:
    """Machines, a scale set, a private network and AKS, with the manifest that made them."""

    def __init__(self, azkube, manifest):
        self.azkube, self.manifest = azkube, manifest

    def ids(self):
        return {id.lower() for id in self.azkube.resources()}

    def planned(self):
        """The type and name of what `plan` would change, and whether it calls that drift."""
        plan = self.azkube("plan", "-f", "-", "-o", "json", input=self.manifest).json()
        return {"/".join(each["id"].split("/")[-2:]): each["drift"] for each in plan["changes"]}

    def apply(self):
        self.azkube("apply", "-f", "-", "--yes", "--timeout", "3m", input=self.manifest)


@pytest.fixture
def estate(azkube, tmp_path_factory):
    original = made_once(tmp_path_factory, "estate", _build)
    copy_into(azkube, original).start_sandbox()
    return Estate(azkube, original.output)
