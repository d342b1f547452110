"""A cluster goes from a laptop to a real API server and back."""

import signal
from json import dumps

import pytest

from azkube.store.database import read_all
from tests.support.manager import running_manager
from tests.support.scenarios import OWN_GROUP, is_ready, template_arguments, wait_until
from tests.support.yamls import dump_all, load_all


def test_there_and_back_with_no_write_to_azure(built_elsewhere, kube_home):
    azkube, config = built_elsewhere, kube_home.kubeconfig
    space, state = kube_home.namespace, azkube.home / "sandbox.db"
    there = ("--kubeconfig", config)
    out, back = ("move", "--to-kubeconfig", config), ("move", *there, "--to-local", "-n", space)
    apply = ("apply", "-f", "manifest.yaml", "--yes")
    writes = azkube.writes()

    def machines(*where):
        items = azkube("get", "machines", "-n", space, "-o", "json", *where).json()["items"]
        assert all(map(is_ready, items))
        return {each["metadata"]["name"]: each["metadata"]["creationTimestamp"] for each in items}

    def kill_at(phase, command):
        process = azkube.spawn(*command, "--yes")
        wait_until(lambda: process.poll() is not None or f'"{phase}\\"' in dumps(read_all(state)))
        process.send_signal(signal.SIGKILL)
        process.wait(60)

    before = machines()
    assert "--to-kubeconfig" in azkube("move", status=2).stderr
    assert "sandbox" in azkube.run(*out, "--yes", status=1).stderr
    planned = azkube(*out, "--dry-run", "-o", "json").json()["clusters"][0]["objects"]
    assert len(planned) == len(read_all(state))
    asked = azkube(*out, status=2).stderr
    assert "add --yes" in asked
    assert "a manager can sign in for cluster demo only if" in asked

    with running_manager(azkube):
        kill_at("leaving", out)
        azkube(*out, "--yes")
    assert read_all(state) == ()
    assert "Nothing needed to change" in azkube(*apply, *there, env=OWN_GROUP).stdout
    assert machines(*there) == before

    with running_manager(azkube, *there, "-n", space, "--webhook-address", "off"):
        kill_at("arrived", back)
        azkube(*back, "--yes")
        left = kube_home.get("clusters,machines,azuremachines,helmreleaseproxies,secrets")
        assert left["items"] == []
    assert "Nothing needed to change" in azkube(*apply, env=OWN_GROUP).stdout
    assert machines() == before
    assert azkube.writes() == writes


@pytest.fixture
def built_elsewhere(azkube, kube_home):
    """In the test's own namespace, since the API server is shared."""
    template = template_arguments()
    manifest = azkube("generate", "demo", "--from", template[1], *template[2:], env=OWN_GROUP)
    objects = load_all(manifest.stdout)
    for each in objects:
        each["metadata"]["namespace"] = kube_home.namespace
    (azkube.folder / "manifest.yaml").write_text(dump_all(objects))
    azkube("apply", "-f", "manifest.yaml", "--yes", env=OWN_GROUP)
    return azkube
