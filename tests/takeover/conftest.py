import copy
import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.support.azkube import azkube  # noqa: F401
from tests.support.once import copy_into, made_once
from tests.support.scenarios import is_ready, kubectl, nodes, wait_until
from tests.takeover.capz_azure import TOKEN, Built
from tests.takeover.capz_objects import objects_of


def _daemon_set(name):
    pod = {"tolerations": [{"operator": "Exists"}], "containers": [{"name": "a", "image": "a"}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name}, "spec": spec}


def _token():
    id, secret = TOKEN.split(".")
    values = {"token-id": id, "token-secret": secret}
    values["expiration"] = f"{datetime.now(UTC) + timedelta(minutes=15):%Y-%m-%dT%H:%M:%SZ}"
    values |= {f"usage-bootstrap-{each}": "true" for each in ("signing", "authentication")}
    values["auth-extra-groups"] = "system:bootstrappers:kubeadm:default-node-token"
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": f"bootstrap-token-{id}"}}
    return secret | {"type": "bootstrap.kubernetes.io/token", "stringData": values}


@pytest.fixture(scope="session")
def capz_once(tmp_path_factory, programs):
    def make(program):
        built = Built(program.arm)
        proxy = {"proxy-url": program.sandbox.status()["proxy"]}
        (program.folder / "demo.kubeconfig").write_text(built.kubeconfig(**proxy))

        def has_started():
            try:
                return bool(nodes(program, programs))
            except AssertionError:
                return False

        def in_system(*words, input=None):
            kubectl(program, programs, "-n", "kube-system", *words, input=input)

        wait_until(has_started, 30)
        items = [_token(), *map(_daemon_set, ("calico-node", "cloud-controller-manager"))]
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        in_system("create", "--validate=false", "-f", "-", input=listed)
        built.join()
        wait_until(lambda: sum(map(is_ready, nodes(program, programs))) == 4, 30)
        in_system("delete", "secret", _token()["metadata"]["name"])
        return list(objects_of(built))

    return made_once(tmp_path_factory, "capz", make)


@pytest.fixture
def capz(azkube, capz_once):  # noqa: F811
    """A running cluster that azkube knows nothing of, and its objects."""
    copy_into(azkube, capz_once).start_sandbox()
    objects = copy.deepcopy(capz_once.output)
    named = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    return SimpleNamespace(objects=objects, named=named, folder=azkube.folder / "export")
