"""What a pool's controller keeps from one pass to the next: on the object, and in the process."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Literal, Self

from azkube.api import pools
from azkube.api.azure.machine_pool import AzureMachinePool
from azkube.arm.errors import ArmError
from azkube.arm.resource import FieldChange, Json
from azkube.arm.scale_sets import ScaleSet
from azkube.provider.pools.rollout import Count
from azkube.runtime.controller import Context

Purpose = Literal["change", "token", "removal", "identity"]
_MOST_DOUBLINGS = 3


@dataclass
class Record:
    etag: str | None = None
    """Of the set, at rest, when its instances were last listed."""
    count: Count | None = None
    """Only of an autoscaled pool."""
    former_identities: list[str] | None = None
    """Set until the instances have been given the set's new identity."""
    former_luns: list[int] = field(default_factory=list)
    """Of earlier models' data disks, which go with the instances that still have them."""
    echoes: list[str] = field(default_factory=list)
    """Marks of the differences that Azure's reply to our last write of the model still had."""

    @classmethod
    def of(cls, pool: AzureMachinePool) -> Self:
        stored = json.loads(pool.metadata.annotations.get(pools.SCALE_SET_RECORD, "{}"))
        if count := stored.get("count"):
            stored["count"] = Count(**count | {"removing": tuple(count["removing"])})
        return cls(**stored)

    def store(self, pool: AzureMachinePool) -> None:
        kept = {key: value for key, value in asdict(self).items() if value is not None}
        pool.metadata.annotations[pools.SCALE_SET_RECORD] = json.dumps(kept, sort_keys=True)


@dataclass(frozen=True)
class Setback:
    error: ArmError
    at: float
    times: int


@dataclass
class Memory:
    """A new process starts without it, and so tries at once what has failed before."""

    asked: object = None
    setbacks: dict[Purpose, Setback] = field(default_factory=dict)
    writing: Purpose = "change"
    """What the last write was for."""
    written: tuple[FieldChange, ...] = ()
    """The differences that the last write was to remove, until the set is next seen at rest."""
    echoes: tuple[FieldChange, ...] = ()
    """Those of them that stayed: Azure or a policy will not have them our way."""
    listed_at: float = -math.inf
    short_since: float | None = None
    """Since when the set, at rest, has had fewer instances than its capacity."""
    rewrites: int = 0
    """Writes made only to clear the state Failed, since the set was last at rest without it."""
    seen: tuple[float, Json | None] = (-math.inf, None)
    """When the group's list was last looked at, and the set in it. Dropped once we act."""

    async def glance(self, scale_set: ScaleSet, ctx: Context, *, is_watched: bool) -> Json | None:
        """Each renewal of a token brings a pass, which a set at rest need not cost a list."""
        if is_watched or self.seen[0] <= ctx.drift_known_after:
            self.seen = (ctx.clock.monotonic(), await scale_set.glance())
        return self.seen[1]

    def forget_glance(self) -> None:
        self.seen = (-math.inf, None)

    def ask(self, asked: object) -> None:
        """An edit deserves a new try."""
        if asked != self.asked:
            self.asked, self.setbacks = asked, {}

    def fail(self, error: ArmError, ctx: Context) -> None:
        earlier = self.setbacks.get(self.writing)
        times = earlier.times + 1 if earlier else 1
        self.setbacks[self.writing] = Setback(error, ctx.clock.monotonic(), times)
        self.written = ()

    def holding(self, purpose: Purpose, ctx: Context) -> ArmError | None:
        """The failure after which it is too early for another such write."""
        setback = self.setbacks.get(purpose)
        if setback is None or setback.at < ctx.fresh_after:
            return None
        wait = ctx.timing.after_failure * 2 ** min(setback.times - 1, _MOST_DOUBLINGS)
        return setback.error if ctx.clock.monotonic() - setback.at < wait else None
