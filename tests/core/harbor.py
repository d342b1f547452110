"""A v1beta2 manifest to vary, as plain objects, and ways to look at what it built."""

import base64
import copy

import yaml

from tests.support.shared import shared
from tests.support.yamls import dump_all, load_all

CONTROL_PLANE = "cluster.x-k8s.io/control-plane"


class Harbor:
    """One control-plane machine and one worker, until a test says otherwise."""

    def __init__(self, azkube, name="harbor"):
        text = shared("cases", "ok-vm-v1beta2.yaml").read_text()
        text = text.replace("rg-identities", "rg-harbor").replace("harbor", name)
        self.azkube, self.name = azkube, name
        self.objects = load_all(text)
        self.cluster = self.find("Cluster")
        self.plane, self.workers = self.find("KubeadmControlPlane"), self.find("MachineDeployment")
        self.plane["spec"]["replicas"] = self.workers["spec"]["replicas"] = 1

    def find(self, kind, ending=""):
        found = (each for each in self.objects if each["kind"] == kind)
        return next(each for each in found if each["metadata"]["name"].endswith(ending))

    def template(self, kind, ending):
        return self.find(kind, ending)["spec"]["template"]["spec"]

    def add(self, api_version, kind, name, labels=None, **body):
        metadata = {"name": name, "namespace": "platform", "labels": labels or {}}
        added = {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}
        self.objects.append(copy.deepcopy(added))
        return self.objects[-1]

    def add_secret(self, name, values):
        return self.add("v1", "Secret", name, stringData=values)

    def add_machine(self, name, config, *, leads=False):
        spec = {"clusterName": self.name, "version": "v1.34.3"}
        size = self.template("AzureMachineTemplate", "-cp" if leads else "-work")
        vm = self.add("infrastructure.cluster.x-k8s.io/v1beta1", "AzureMachine", name, spec=size)
        boot = self.add("bootstrap.cluster.x-k8s.io/v1beta2", "KubeadmConfig", name, spec=config)
        for file in boot["spec"]["files"]:
            file["contentFrom"]["secret"]["name"] = f"{name}-azure-json"
        spec |= {"infrastructureRef": _to(vm), "bootstrap": {"configRef": _to(boot)}}
        labels = {CONTROL_PLANE: ""} if leads else {}
        return self.add("cluster.x-k8s.io/v1beta2", "Machine", name, labels, spec=spec)

    def write(self):
        path = self.azkube.folder / "manifest.yaml"
        path.write_text(dump_all(self.objects))
        return path

    def apply(self, *extra, status=0, timeout="90s"):
        arguments = ("-f", self.write(), "--yes", "--timeout", timeout, *extra)
        return self.azkube("apply", *arguments, status=status)

    def refusal(self, **options):
        return " ".join(self.apply(status=1, **options).stderr.split())

    def kubeconfig(self):
        return yaml.safe_load(self.azkube("kubeconfig", self.name).stdout)


def decoded(text):
    return base64.b64decode(text).decode()


def _to(obj):
    group = obj["apiVersion"].partition("/")[0]
    return {"apiGroup": group, "kind": obj["kind"], "name": obj["metadata"]["name"]}
