"""A real API server as a home for azkube: our CRDs and the sandbox's mark, but no webhooks.

Ask for the fixture `kube_home`. A test that changes what is cluster-wide, such as CRDs or
webhooks, starts a server of its own with `own_home`.
"""

import json
import subprocess
import time
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from azkube.manager.install.crds import crds
from tests.support.kubernetes import Kubernetes, real_kubernetes, running
from tests.support.programs import program

our_crds = cache(crds)


@dataclass(frozen=True)
class KubeHome:
    server: Kubernetes
    namespace: str = "default"

    @property
    def kubeconfig(self) -> Path:
        """An administrator's. It names no namespace."""
        return self.server.folder / "kubeconfig"

    def kubectl(self, *words, input=None, check=True):
        """The finished process, run in `namespace`. `input` is text, an object or a list."""
        if isinstance(input, list):
            input = {"apiVersion": "v1", "kind": "List", "items": input}
        if isinstance(input, dict):
            input = json.dumps(input)
        command = [program("kubectl"), f"--kubeconfig={self.kubeconfig}"]
        command.append(f"--cache-dir={self.server.folder / 'kubectl-cache'}")
        if self.namespace != "default":
            command.append(f"--namespace={self.namespace}")
        done = subprocess.run(
            [*command, *map(str, words)], input=input, capture_output=True, text=True, check=False
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "-o", "json").stdout)

    def in_new_namespace(self):
        name = f"test-{uuid.uuid4().hex[:8]}"
        self.kubectl("create", "namespace", name)
        return replace(self, namespace=name)

    def create_crds(self, definitions):
        self.kubectl("create", "--validate=false", "-f", "-", input=list(definitions))
        self.wait_for_kinds(each["metadata"]["name"] for each in definitions)

    def wait_for_kinds(self, names):
        """Discovery, which kubectl and the garbage collector go by, lags behind a new CRD."""
        names, deadline = set(names), time.monotonic() + 120
        while missing := names - set(self.kubectl("api-resources", "-o", "name").stdout.split()):
            assert time.monotonic() < deadline, f"never served: {missing}"
            time.sleep(0.5)

    def mark(self, cloud="sandbox", mode="full"):
        space = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "azkube-system"}}
        mark = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "azkube-home", "namespace": "azkube-system"},
            "data": {"cloud": cloud, "format": "1", "mode": mode},
        }
        KubeHome(self.server).kubectl("apply", "--validate=false", "-f", "-", input=[space, mark])


@contextmanager
def controller_manager(home):
    """Collects garbage and empties namespaces. It finds a later CRD only after 30 seconds."""
    flags = {
        "kubeconfig": home.kubeconfig,
        "leader-elect": "false",
        "secure-port": 0,
        "controllers": "garbagecollector,namespace",
        "kube-api-qps": 500,
        "kube-api-burst": 500,
    }
    with running(program("kube-controller-manager"), flags, home.server.folder):
        yield


@contextmanager
def own_home(programs, folder, *, installed=True, collector=True):
    """With `installed=False` the server is empty."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        home = KubeHome(stack.enter_context(real_kubernetes(programs, folder)))
        if installed:
            home.create_crds(our_crds())
            home.mark()
        if collector:
            stack.enter_context(controller_manager(home))
        yield home
