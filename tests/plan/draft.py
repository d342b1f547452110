"""The manifest of the `built` cluster, as objects to edit."""

import copy

from azkube.manifest.sources import read_source
from azkube.manifest.variables import read_env_file, substitute
from tests.support.scenarios import OWN_GROUP, template_arguments
from tests.support.yamls import dump_all, load_all

WORKER_KINDS = ("MachineDeployment", "AzureMachineTemplate", "KubeadmConfigTemplate")


class Draft:
    def __init__(self, flavor=None):
        _, template, _, variables = template_arguments(flavor)
        filled = substitute(read_source(str(template)), read_env_file(variables) | OWN_GROUP)
        self.objects = load_all(filled.text)
        self._first_workers = copy.deepcopy(
            [each for each in self.objects if each["metadata"]["name"] == "demo-md-0"]
        )

    def find(self, kind, name=None):
        return next(
            each
            for each in self.objects
            if each["kind"] == kind and name in (None, each["metadata"]["name"])
        )

    def spec(self, kind, name=None):
        return self.find(kind, name)["spec"]

    def template(self, kind, name="demo-md-0"):
        return self.spec(kind, name)["template"]["spec"]

    def add(self, kind, name, **body):
        self.objects.append({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **body})

    def add_workers(self, name, replicas=1):
        text = dump_all(self._first_workers).replace("demo-md-0", name)
        self.objects += load_all(text)
        self.spec("MachineDeployment", name)["replicas"] = replicas

    def drop(self, name, kinds=WORKER_KINDS):
        self.objects = [
            each
            for each in self.objects
            if each["metadata"]["name"] != name or each["kind"] not in kinds
        ]

    @property
    def text(self):
        return dump_all(self.objects)

    def run(self, azkube, command, *arguments, **options):
        return azkube(command, "-f", "-", *arguments, input=self.text, **options)

    def plan(self, azkube, *arguments, **options):
        return self.run(azkube, "plan", "-o", "json", *arguments, **options).json()
