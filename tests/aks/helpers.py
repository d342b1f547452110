"""Upstream's `aks` template, to be edited, and what Azure holds of it."""

import yaml

from tests.support.scenarios import GROUP, OWN_GROUP
from tests.support.shared import shared

CLUSTER = f"{GROUP}/providers/Microsoft.ContainerService/managedClusters/demo"
PATIENT = ("--yes", "--timeout", "60s")
OLD = {"KUBERNETES_VERSION": "v1.33.2"}


def pools(azkube):
    url = f"{azkube.arm.endpoint}{CLUSTER}/agentPools?api-version=2025-08-01"
    return {each["name"]: each["properties"] for each in azkube.arm.send("GET", url)[2]["value"]}


def writes(azkube):
    found = (call for call in azkube.writes() if call["method"] != "POST")
    return [(call["method"], call["path"].rpartition("/")[2], call["status"]) for call in found]


def written_since(azkube, earlier):
    new = writes(azkube)[len(earlier) :]
    assert all(status < 300 for _, _, status in new), new
    return [f"{method} {name}" for method, name, _ in new]


class Manifest:
    def __init__(self):
        template = shared("upstream", "templates", "cluster-template-aks.yaml").read_text()
        self.documents = list(yaml.safe_load_all(template))

    def find(self, kind, suffix=""):
        named = (each for each in self.documents if each["metadata"]["name"].endswith(suffix))
        return next(each for each in named if each["kind"] == kind)

    def drop(self, pool):
        self.documents = [d for d in self.documents if not d["metadata"]["name"].endswith(pool)]

    def start(self, azkube, command, *flags):
        return azkube.spawn(command, *self._saved(azkube), *flags, env=OWN_GROUP | OLD)

    def run(self, azkube, command, *flags, status=0):
        return azkube(command, *self._saved(azkube), *flags, env=OWN_GROUP | OLD, status=status)

    def _saved(self, azkube):
        (azkube.folder / "edited.yaml").write_text(yaml.safe_dump_all(self.documents))
        return ("-f", "edited.yaml", "--env-file", shared("upstream", "templates.env"))
