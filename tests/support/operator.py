"""Real managers on a real API server, under the RBAC that azkube ships, driven by kubectl."""

import json
import re
import urllib.request
from collections import Counter
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

from tests.support.azkube import SPEED, running_azkube
from tests.support.home import controller_manager, own_home
from tests.support.manager import log_of, running_manager
from tests.support.scenarios import is_ready, template_arguments, wait_until
from tests.support.yamls import dump_all, load_all


class Operator:
    """Installs azkube as an administrator, whose kubeconfig no manager is given afterwards."""

    def __init__(self, azkube, home):
        self.azkube, self.home = azkube, home
        with running_manager(azkube, "--kubeconfig", home.kubeconfig, "--install"):
            pass
        token = home.kubectl("create", "token", "azkube-manager", "-n", "azkube-system").stdout
        (config,) = load_all(home.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": token.strip()}
        self.kubeconfig = azkube.folder / "service-account.kubeconfig"
        self.kubeconfig.write_text(dump_all([config]))

    @contextmanager
    def manager(self, *arguments):
        with running_manager(self.azkube, "--kubeconfig", self.kubeconfig, *arguments) as process:
            yield process

    def manifest(self, name, *arguments, flavor=None, namespace="default", workers=1, **variables):
        """An upstream template as `generate --from` prints it."""
        env = {"CI_RG": name, "CLUSTER_IDENTITY_NAME": name, "WORKER_MACHINE_COUNT": str(workers)}
        source = template_arguments(flavor)[1:]
        words = ("generate", name, "--from", *source, *arguments)
        text = self.azkube(*words, env=env | variables).stdout
        return text.replace("namespace: default", f"namespace: {namespace}")

    def resources_of(self, name):
        """Their ids, for a cluster whose resource group has its name."""
        group = re.compile(f"/resourcegroups/(mc_)?{name}($|[/_])")
        return [id for id in self.azkube.resources() if group.search(id.lower())]

    def census(self, name):
        return Counter(id.split("/")[-2].lower() for id in self.resources_of(name))


@contextmanager
def installed(programs, folder, speed=SPEED):
    with (
        own_home(programs, folder / "server", installed=False, collector=False) as home,
        running_azkube(folder / "azkube") as azkube,
    ):
        azkube.start_sandbox(speed)
        operator = Operator(azkube, home)
        with controller_manager(home):
            yield operator


def await_ready(home, *names, seconds=240):
    words = (f"cluster/{name}" for name in names)
    done = home.kubectl(
        "wait", "--for=condition=Ready", f"--timeout={seconds}s", *words, check=False
    )
    assert done.returncode == 0, unready(home)


def unready(home):
    items = home.get("clusters,machines,azureclusters,azuremachines")["items"]
    troubled = (each for each in items if not is_ready(each))
    return json.dumps([[each["metadata"]["name"], each.get("status")] for each in troubled])


def await_log(manager, text, times=1):
    wait_until(lambda: log_of(manager).count(text) >= times or manager.poll() is not None)
    assert manager.poll() is None, log_of(manager)


def fetch(manager, listener, path):
    url = re.search(rf"{listener} at (http://[\d.:]+)", log_of(manager))[1]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + path) as reply:
        return reply.read().decode()


def samples(manager):
    families = text_string_to_metric_families(fetch(manager, "metrics", "/metrics"))
    return [sample for family in families for sample in family.samples]


def metric(manager, name, **labels):
    """The sum of the series that have these labels."""
    found = (each for each in samples(manager) if each.name == name)
    return sum(each.value for each in found if labels.items() <= each.labels.items())
