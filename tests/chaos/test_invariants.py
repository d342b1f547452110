"""Each invariant can fail: one real cluster is wronged in every way, the fatal one last."""

import pytest

from tests.chaos import invariants
from tests.chaos.azure import holdings, of_type
from tests.chaos.play import Broken, Play, play
from tests.chaos.story import Step, Story
from tests.chaos.wanted import CLIENT_SECRET
from tests.support.scenarios import wait_until


def says(breaches, words):
    return any(words in breach for breach in breaches)


def test_each_invariant_fails_when_it_should(azkube):
    steps = (Step("create"), Step("outside", "resource"), Step("outside", "rule"))
    run = Play(azkube, Story(0, "vms", 1, (), 0, steps))
    run.to_the_end()
    wanted, foreign, marks = run.wanted, run.outside.resources, run.outside.marks
    held = holdings(azkube)

    with pytest.raises(Broken, match="shows value of Secret demo-kubeconfig"):
        run.run(("kubeconfig", "demo"))
    assert says(invariants.no_secret(CLIENT_SECRET, run.secrets), "clientSecret")
    assert says(invariants.no_secret("-----BEGIN EC PRIVATE KEY-----", {}), "a private key")
    assert says(invariants.no_secret(azkube.arm.token, {}), "an access token")
    assert says(invariants.no_secret("--token abc123.0123456789abcdef", {}), "a bootstrap token")

    with pytest.raises(Broken, match="nothing lasting was in its way"):
        run.run(("describe", "other"))
    with pytest.raises(Broken, match="not for ScopeLocked"):
        run.run(("describe", "other"), ["lock"])

    assert says(invariants.nothing_twice(wanted, held, {}), "3 disks are wanted")
    left = list(invariants.nothing_left(held, foreign, run.stored()))
    assert says(left, "demo-vnet is left in Azure")
    assert says(left, "Cluster demo is left in the state")
    assert not says(left, "payroll")

    for edit, words in (("size", "vmSize"), ("tags", "tags.edition"), ("rule", "securityRules")):
        wanted.edit(edit)
        assert says(invariants.converged(wanted, held, run.events()), words)
    wanted.plane = 3
    failed = held | {"/a/disks/b": {"properties": {"provisioningState": "Failed"}}}
    for words in ("4 ready Nodes", "3 members of etcd", "b is Failed"):
        assert says(invariants.converged(wanted, failed, run.events()), words)
    run.file.write_text(wanted.manifest())
    with pytest.raises(Broken, match="a plan still has changes"):
        run.must_plan_nothing()
    assert says(invariants.foreign_untouched(dict.fromkeys(foreign), foreign, (), ()), "changed")

    azkube.arm.delete(*foreign)
    azkube.arm.delete(f"{marks[0][0]}/securityRules/{marks[0][1][-1]}")
    touched = list(invariants.foreign_untouched(holdings(azkube), foreign, marks, azkube.calls()))
    for words in ("was deleted", "has lost another's", "DELETE"):
        assert says(touched, words)

    azkube.arm.delete(*of_type(held, "virtualmachines", "control-plane"))
    wait_until(lambda: says(invariants.quorum_held(run.events()), "lost its quorum"), 20)


@pytest.mark.parametrize(
    ("status", "errors", "words"),
    [
        (0, "error: azkube met a fault of its own", "crashed"),
        (2, "error: ScopeLocked\n  fix: unlock", "ended with 2"),
        (1, "ScopeLocked\nerror: something else\n  fix: unlock", "not for ScopeLocked"),
        (1, "error: timed out\n  cause: ScopeLocked\n  fix: wait", "waiting cannot cure"),
        (1, "error: ScopeLocked", "named no fix"),
    ],
)
def test_a_stop_must_give_the_cause_and_a_fix_at_once(status, errors, words):
    assert says(invariants.true_cause(status, errors, ["lock"]), words)


def test_a_failure_tells_its_steps_and_how_to_repeat_it(tmp_path):
    with pytest.raises(Broken) as caught:
        play(Story(77, "aks", 0, ("paging",), 0.1, (Step("scale", "workers", 2),)), tmp_path)

    assert "1. scale workers to 2" in str(caught.value)
    assert "there is no cluster 'demo'" in str(caught.value)
    assert "FIRST_SEED=77 SEEDS=1 make bench ARGS=chaos" in str(caught.value)
