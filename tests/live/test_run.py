"""`make test-live`, against the sandbox."""

import os
import subprocess

import pytest

from azkube.api.errors import UserError
from azkube.sandbox.control import SUBSCRIPTION
from tests.live.lifecycle import Lifecycle
from tests.live.run import carry_out
from tests.support.shared import CHECKOUT


def lifecycle(azkube, monkeypatch, before=lambda *_: None):
    def run(*arguments):
        before(*arguments)
        return azkube(*arguments).stdout

    azkube.start_sandbox()
    for name in ("AZKUBE_HOME", "AZKUBE_SANDBOX_HOME"):
        monkeypatch.setenv(name, azkube.env[name])
    return Lifecycle(run, "live-1", SUBSCRIPTION, "eastus", "Standard_D2s_v3", sandbox=True)


@pytest.mark.thorough
def test_a_cluster_lives_and_leaves_nothing(azkube, monkeypatch, capsys):
    def before(command, *_):
        if command == "delete":
            with pytest.raises(UserError, match="should be"):
                cluster.require_nodes("v1.1.1", workers=2, seconds=0)

    cluster = lifecycle(azkube, monkeypatch, before)
    assert carry_out(cluster, "") == 0
    checks = [line.split() for line in capsys.readouterr().out.splitlines() if "ok:" in line]
    assert [words[1] for words in checks] == ["2", "3", "3"]
    assert checks[0][-1] == checks[1][-1] != checks[2][-1]
    assert azkube.resources() == []


def test_after_an_interrupt_a_group_that_is_left_is_reported(azkube, monkeypatch, capsys):
    def before(command, *_):
        if command == "create":
            group = f"{azkube.arm.subscription}/resourceGroups/live-1"
            azkube.arm.put(group, {"location": "eastus"})
            raise KeyboardInterrupt

    cluster = lifecycle(azkube, monkeypatch, before)
    assert carry_out(cluster, "THE WAY") == 1
    assert capsys.readouterr().out.endswith("COST MONEY. Delete it:\nTHE WAY\n")
    assert carry_out(cluster, "THE WAY") == 1
    assert capsys.readouterr().out.endswith("Nothing was created.\n")


def test_make_takes_the_subscription_from_its_command_line_alone():
    def recipe(*words, **variables):
        command = ["make", "--dry-run", "--old-file", ".venv/ready", "test-live", *words]
        env = {"PATH": os.environ["PATH"]} | variables
        return subprocess.run(command, cwd=CHECKOUT, env=env, capture_output=True, text=True)

    assert recipe(f"SUBSCRIPTION={SUBSCRIPTION}").returncode == 0
    refused = recipe(SUBSCRIPTION=SUBSCRIPTION)
    assert refused.returncode != 0
    assert "SUBSCRIPTION=ID" in refused.stderr
