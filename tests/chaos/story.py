"""What a seed stands for: a kind of cluster, faults, and a few steps."""

from dataclasses import dataclass, replace
from random import Random

KINDS = ("vms", "pool", "aks")
RATED = ("server-error", "reset", "slow", "failed-operation", "token-expiry")
TRANSIENT = (*RATED, "throttle", "stale-read", "identity-lag", "paging")
COMMANDS = ("create", "scale", "edit", "upgrade", "apply", "delete")
_LOCKS = ("lock", "read-only-lock")
_OBSTACLES = (*_LOCKS, *("allocation", "policy") * 2)
_DENIED = {
    "vms": ("virtualMachines", "networkInterfaces", "publicIPAddresses", "loadBalancers", "demo"),
    "pool": ("virtualMachineScaleSets", "virtualMachines", "virtualNetworks", "demo"),
    "aks": ("managedClusters", "agentPools", "demo"),
}


@dataclass(frozen=True)
class Step:
    action: str
    """One of COMMANDS, or `outside`."""
    what: str = ""
    count: int = 0
    kills: tuple = ()
    """The command is started once for each, and killed after that many calls to Azure."""
    obstacle: tuple = ()
    """A fault, and the ids that it matches. It lasts until the command has stopped for it."""
    abandoned: bool = False
    """Once it is killed or stopped, the next step follows without a second try."""

    def __str__(self):
        words = [self.action, self.what, f"to {self.count}" * (self.action == "scale")]
        notes = [f"kill -9 after {calls} calls" for calls in self.kills]
        notes += [f"against {' on '.join(self.obstacle)}"] * bool(self.obstacle)
        notes += ["left unfinished"] * self.abandoned
        return ", ".join([" ".join(filter(None, words)), *notes])


@dataclass(frozen=True)
class Story:
    seed: int
    kind: str
    plane: int
    faults: tuple
    rate: float
    steps: tuple

    def __str__(self):
        plane = f" with a control plane of {self.plane}" * bool(self.plane)
        faults = ", ".join(self.faults)
        head = f"seed {self.seed}: {self.kind}{plane}, under {faults} at rate {self.rate}"
        return "\n".join([head, *(f"  {n}. {step}" for n, step in enumerate(self.steps, 1))])


def story(seed):
    dice, kind = Random(seed), KINDS[seed % len(KINDS)]
    plane = 0 if kind == "aks" else dice.choice((1, 1, 1, 1, 3))
    faults = TRANSIENT if dice.random() < 0.4 else dice.sample(TRANSIENT, dice.randint(1, 4))
    rate = dice.choice((0.03, 0.1, 0.2))
    steps = [_troubled(dice, kind, step) for step in _steps(dice, kind, plane)]
    for index, step in enumerate(steps[:-1]):
        # Only these two say all that is wanted, whatever the command before them had stored.
        if (step.kills or step.obstacle) and steps[index + 1].action in ("edit", "delete"):
            steps[index] = replace(step, abandoned=dice.random() < 0.5)
    return Story(seed, kind, plane, tuple(faults), rate, tuple(steps))


def _steps(dice, kind, plane):
    yield Step("create")
    workers, left = 1, ["scale", "scale", "edit", "edit", "upgrade", "loss", "loss"]
    left += ["plane"] * bool(plane)
    foreign = dice.sample(("tag", "resource", "namesake", "rule"), dice.randint(0, 3))
    for choice in dice.sample(left, dice.choice((0, 1, 1, 2, 2, 3))):
        while foreign and dice.random() < 0.7:
            yield Step("outside", foreign.pop())
        if choice == "scale":
            workers = dice.choice([count for count in (0, 1, 2, 3) if count != workers])
            yield Step("scale", "workers", workers)
        elif choice == "plane":
            plane = 4 - plane
            yield Step("scale", "control-plane", plane)
        elif choice == "edit":
            yield Step("edit", dice.choice(("tags", "labels" if kind == "aks" else "size", "rule")))
        elif choice == "upgrade":
            yield Step("upgrade")
        elif plane == 3 or workers:
            yield Step("outside", "lose a member" if plane == 3 else "lose a worker")
            yield Step("apply")
    yield from (Step("outside", what) for what in foreign)
    yield Step("delete")


def _troubled(dice, kind, step):
    if step.action not in COMMANDS:
        return step
    most = (150 if step.action in ("create", "delete", "upgrade") else 60) // (
        1 + 2 * (kind == "aks")
    )
    kills = tuple(dice.randint(1, most) for _ in range(dice.choice((0, 0, 1, 1, 2))))
    obstacle = ()
    if dice.random() < 0.25:
        name = dice.choice(_LOCKS if step.action == "delete" else _OBSTACLES)
        obstacle = (name, "demo" if name == "allocation" else dice.choice(_DENIED[kind]))
    return replace(step, kills=kills, obstacle=obstacle)
