"""Plays a story through the real command line, and holds each command to the invariants."""

import signal
import traceback
from collections import Counter

from azkube.operations.state import read_state
from tests.chaos import invariants
from tests.chaos.azure import holdings
from tests.chaos.outside import Outside
from tests.chaos.story import RATED
from tests.chaos.wanted import NEW, Wanted
from tests.support.azkube import running_azkube

_PATIENCE = 200


class Broken(AssertionError):
    pass


def play(story, folder):
    """Counts of what happened. Raises Broken, with the story and the way to repeat it."""
    with running_azkube(folder) as azkube:
        run = Play(azkube, story)
        try:
            run.to_the_end()
        except Exception as error:
            why = str(error) if isinstance(error, Broken) else traceback.format_exc()
            raise Broken(
                f"{story}\nAt step {run.number}:\n{why}\nThe last command's last words:\n"
                f"{run.said[-3000:]}\n"
                f"Repeat it with: FIRST_SEED={story.seed} SEEDS=1 make bench ARGS=chaos"
            ) from None
        return run.counts


def require(*verdicts):
    if breaches := [breach for each in verdicts for breach in each]:
        raise Broken("\n".join(f"  {breach}" for breach in breaches))


class Play:
    def __init__(self, azkube, story):
        self.azkube, self.story = azkube, story
        self.number, self.said, self.counts = 0, "", Counter()
        self.wanted = Wanted(azkube, story.kind, story.plane)
        self.outside = Outside(azkube, self.wanted)
        self.file = azkube.folder / "demo.yaml"
        azkube.start_sandbox()
        self.secrets = {azkube.sandbox.info().client_secret: "the sandbox's client secret"}
        self.deleting = False

    def to_the_end(self):
        settled = False
        for step in self.story.steps:
            self.number += 1
            if step.action == "outside":
                self.faults()
                self.outside.do(step.what)
                continue
            if step.action == "delete" and settled:
                self.faults()
                self.must_plan_nothing()
            settled = self.command(step)

    def command(self, step):
        """True if it was run to its end."""
        timeout = ("--yes", "--timeout", f"{_PATIENCE}s")
        arguments = (*self.ask(step), *timeout)
        self.faults(self.story.faults, step.obstacle)
        status = None
        for calls in (*step.kills, *[None] * (bool(step.obstacle) or not step.abandoned)):
            status = self.run(arguments, (*self.story.faults, *step.obstacle[:1]), calls)
            if status >= 0:
                break
        if status > 0:
            self.counts["stops"] += 1
            self.run(("describe", "demo"), judged=False)
        if status and step.abandoned:
            return False
        if status:
            self.faults(kind for kind in self.story.faults if kind not in invariants.CAUSES)
            self.run(arguments)
        held, foreign = holdings(self.azkube), self.outside.resources
        if self.deleting:
            require(invariants.nothing_left(held, foreign, self.stored()))
        else:
            require(
                invariants.converged(self.wanted, held, self.events()),
                invariants.nothing_twice(self.wanted, held, foreign),
            )
        return True

    def ask(self, step):
        """Note what the step wants, and give the command that asks for it."""
        wanted, arguments = self.wanted, ("apply", "-f", self.file)
        if step.action == "scale":
            is_plane = step.what == "control-plane"
            setattr(wanted, "plane" if is_plane else "workers", step.count)
            pool = step.what if is_plane else wanted.pool
            arguments = ("scale", "demo", "--pool", pool, "--replicas", step.count)
        elif step.action == "edit":
            wanted.edit(step.what)
        elif step.action == "upgrade":
            wanted.version, arguments = NEW, ("upgrade", "demo", "--to", NEW)
        elif step.action == "delete":
            self.deleting, arguments = True, ("delete", "demo")
        self.file.write_text(wanted.manifest())
        return arguments

    def run(self, arguments, struck=(), kill_after=None, judged=True):
        """The exit status, negative if it was killed."""
        before = len(self.azkube.calls())
        process = self.azkube.spawn(*arguments)
        if kill_after:
            self.await_calls(process, before + kill_after)
            process.kill()
        self.said = "".join(process.communicate(_PATIENCE + 60))
        calls, killed = self.azkube.calls()[before:], process.returncode == -signal.SIGKILL
        self.counts.update(commands=1, kills=int(killed), calls=len(calls))
        self.counts["faults"] += sum("fault" in call for call in calls)
        self.secrets |= invariants.secrets_in(self.stored())
        status = process.returncode if judged and not killed else 0
        outside = self.outside
        require(
            invariants.no_secret(self.said, self.secrets),
            invariants.foreign_untouched(
                holdings(self.azkube), outside.resources, outside.marks, calls
            ),
            invariants.quorum_held(() if self.deleting else self.events()),
            invariants.true_cause(status, self.said, struck),
        )
        return process.returncode

    def await_calls(self, process, count):
        with (self.azkube.sandbox_home / "calls.jsonl").open("ab+") as log:
            log.seek(0)
            while count > 0 and process.poll(0.005) is None:
                count -= log.read().count(b"\n")

    def must_plan_nothing(self):
        if self.run(("plan", "-f", self.file, "--detailed-exitcode"), judged=False):
            require(["the cluster was reported as done, and a plan still has changes"])

    def faults(self, transient=(), obstacle=()):
        sandbox, seed = self.azkube.sandbox, self.story.seed * 100 + self.number
        sandbox.fault(clear=True)
        for kind in transient:
            sandbox.fault(kind, seed=seed, rate=self.story.rate if kind in RATED else None)
        if obstacle:
            sandbox.fault(obstacle[0], seed=seed, match=obstacle[1])

    def stored(self):
        return read_state(self.azkube.home / "sandbox.db")

    def events(self):
        return [event for each in self.azkube.sandbox.history().values() for event in each]
