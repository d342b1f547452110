"""Runs controllers: a task for each object that needs work, so that none delays another."""

import asyncio
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

from azkube.api.base import Object
from azkube.api.errors import TransientError, UserError
from azkube.api.labels import SET_NAME
from azkube.runtime.cache import Change, ClusterKey, cluster_key
from azkube.runtime.clock import Clock, Timing
from azkube.runtime.controller import AnyController, Context, Done, Waiting
from azkube.runtime.glances import Glances
from azkube.runtime.notices import Notice
from azkube.runtime.objects import Objects
from azkube.runtime.report import Report
from azkube.runtime.schedule import Schedule
from azkube.runtime.step import Result, step_at
from azkube.runtime.triggers import Triggers, asks_for_pause, interrupts
from azkube.store.protocol import Json, Key

GATHER_SECONDS = 0.02
"""The least time between two reconciles of an object, in which changes pile up into one."""
GATHER_PER_OBJECT = 0.0005
"""The same, for each object of its cluster, for one that lists them: every change wakes it."""
LONGEST_REST = 2.0
"""A look that finds nothing new waits as long again as it took, up to this: many objects that poll
faster than the process can serve them would leave no time for those with work to do."""
CLUSTERS_KEPT_PARSED = 10
"""The most recently reconciled. Of the others, only those with work to do keep their models."""


@dataclass(slots=True)
class _Work:
    cluster: ClusterKey | None = None
    task: asyncio.Task[None] | None = None
    timer: asyncio.Task[None] | None = None
    due: bool = False
    not_before: float = 0.0
    retries: int = 0
    rest: float = 0.0
    result: Result | None = None
    is_routine: bool = False
    """It is done, and only its timer or another's routine reconcile has brought this one."""
    fresh_after: float = -math.inf


class Runner:
    """Reconciles, while entered, the objects of `clusters` and those that belong to no cluster."""

    def __init__(
        self,
        objects: Objects,
        controllers: Iterable[AnyController],
        clusters: Collection[ClusterKey],
        *,
        clock: Clock,
        timing: Timing,
        notify: Callable[[Object, Notice], None] = lambda _obj, _message: None,
        reconciled: Callable[[str, Result, float], None] = lambda _kind, _result, _took: None,
        takes_loose: Callable[[Json], bool] = lambda _body: True,
    ) -> None:
        self._reconciled = reconciled
        self._takes_loose = takes_loose
        self._cache = objects.cache
        self._controllers = {controller.kind.KIND: controller for controller in controllers}
        self._clusters = set(clusters)
        self._clock = clock
        self._timing = timing
        self._notify = notify
        self._triggers = Triggers()
        self._glances = Glances(clock)
        self._schedule = Schedule(clock, timing.resync)
        for cluster in sorted(clusters):
            self._schedule.began(cluster)
        self._parsed: dict[ClusterKey, None] = {}
        self._work: dict[Key, _Work] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._progress = asyncio.Event()
        self._turnstile = asyncio.Lock()
        self._fault: BaseException | None = None
        self._running = False

    async def __aenter__(self) -> Self:
        self._running = True
        self._cache.listeners.append(self._on_change)
        self._track(asyncio.create_task(self._cache.follow()))
        for key in list(self._cache.bodies):
            self._request(key)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._running = False
        self._cache.listeners.remove(self._on_change)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def changed(self) -> None:
        """Wait until an object changes or a reconcile ends. Raises if the store has failed."""
        await self._progress.wait()
        self._progress.clear()
        if self._fault is not None:
            raise self._fault

    def report(self, clusters: Collection[ClusterKey]) -> Report:
        """Of these clusters' objects, and of those that belong to none."""
        own = {key for cluster in clusters for key in self._cache.by_cluster.get(cluster, ())}
        work = {
            key: self._work[key] for key in sorted(own | self._cache.loose) if key in self._work
        }
        busy = any(each.task and not each.is_routine for each in work.values())
        return Report(
            busy,
            not busy and all(isinstance(work[key].result, Done) for key in work.keys() & own),
            {key: w.result for key, w in work.items() if isinstance(w.result, UserError)},
            frozenset(key for key, w in work.items() if isinstance(w.result, TransientError)),
            all(each.result is not None for each in work.values()),
        )

    def look_afresh(self, cluster: ClusterKey) -> None:
        """As `adopt`, with a new look too at what belongs to no cluster."""
        self.adopt(cluster)
        self._begin_anew(self._cache.loose & self._work.keys())

    def adopt(self, cluster: ClusterKey) -> None:
        """Reconcile this cluster from now on, beginning as a new runner would."""
        self._clusters.add(cluster)
        self._begin_anew(self._cache.by_cluster.get(cluster, ()))

    def is_busy(self, cluster: ClusterKey) -> bool:
        return any(work.task for work in self._work_of(cluster))

    def release(self, cluster: ClusterKey) -> bool:
        """Stop reconciling this cluster. False while a reconcile of it has yet to end."""
        self._clusters.discard(cluster)
        self._schedule.forget(cluster)
        return not self.is_busy(cluster)

    def drop(self, cluster: ClusterKey) -> bool:
        """As `release`, and interrupts the reconciles under way."""
        for work in self._work_of(cluster):
            if work.task and not work.task.cancelling():
                work.task.cancel()
        return self.release(cluster)

    def queue(self) -> Iterator[tuple[str, bool, Result | None]]:
        """For each object: its kind, whether a reconcile is under way, and the last result."""
        return ((key.kind, bool(work.task), work.result) for key, work in self._work.items())

    def _work_of(self, cluster: ClusterKey) -> Iterator[_Work]:
        members = self._cache.by_cluster.get(cluster, ())
        return (self._work[key] for key in members if key in self._work)

    def _begin_anew(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self._request(key)
            if work := self._work.get(key):
                work.result, work.retries, work.fresh_after = None, 0, self._clock.monotonic()

    def _keep_parsed(self, cluster: ClusterKey) -> None:
        self._parsed.pop(cluster, None)
        self._parsed[cluster] = None
        if len(self._parsed) > CLUSTERS_KEPT_PARSED:
            oldest = next(iter(self._parsed))
            del self._parsed[oldest]
            if all(not w.task and isinstance(w.result, Done) for w in self._work_of(oldest)):
                self._cache.shed(oldest)

    def _on_change(self, change: Change) -> None:
        work = self._work.get(change.key)
        if work and work.task and change.author != change.key and interrupts(change):
            work.task.cancel()
        if (
            change.key.kind == "Cluster"
            and asks_for_pause(change.new)
            and not asks_for_pause(change.old)
        ):
            for key in self._cache.by_cluster[ClusterKey(*change.key[1:])]:
                if (member := self._work.get(key)) and member.task:
                    member.task.cancel()
        author = self._work.get(change.author) if change.author else None
        for key in self._triggers.concerned(change):
            self._request(key, is_routine=bool(author and author.is_routine))
        self._progress.set()

    def _wanted(self, key: Key) -> bool:
        body = self._cache.bodies.get(key)
        if body is None or key.kind not in self._controllers:
            return False
        cluster = cluster_key(body)
        return self._takes_loose(body) if cluster is None else cluster in self._clusters

    def _request(self, key: Key, *, is_routine: bool = False) -> None:
        work = self._work.get(key)
        if work is not None and work.timer is not None:
            work.timer.cancel()
            work.timer = None
        if work is not None and work.task is not None:
            work.due, work.is_routine = True, work.is_routine and is_routine
        elif self._wanted(key):
            work = self._work.setdefault(key, _Work())
            work.is_routine = is_routine and isinstance(work.result, Done)
            work.task = self._track(asyncio.create_task(self._reconcile(key, work)))
            work.task.add_done_callback(partial(self._finished, key, work))
        elif work is not None:
            del self._work[key]
            self._triggers.forget(key)
            self._schedule.forget(key)

    async def _reconcile(self, key: Key, work: _Work) -> None:
        await asyncio.sleep(max(work.not_before - asyncio.get_running_loop().time(), 0))
        if _is_of_a_worker(self._cache.bodies.get(key)):
            # Hundreds wake at once. One to a turn of the loop, they leave the control plane room.
            async with self._turnstile:
                await asyncio.sleep(0)
        work.due = False
        self._triggers.forget(key)
        objects = Objects(self._cache, key, partial(self._triggers.note, key))
        controller = self._controllers[key.kind]
        if (body := objects.body(key)) is not None:
            work.cluster = cluster_key(body)
            since = work.fresh_after, self._schedule.began(work.cluster or key)
            ctx = Context(objects, self._clock, self._timing, self._notify, *since)
            began = self._clock.monotonic()
            result = await step_at(controller, key, ctx)
            took = self._clock.monotonic() - began
            self._reconciled(key.kind, result, took)
            work.rest = min(took, LONGEST_REST) if result == work.result else 0.0
            # One that began before a fresh look was asked for is no answer to it.
            work.result = result if ctx.fresh_after == work.fresh_after else None
            work.retries = work.retries + 1 if isinstance(work.result, TransientError) else 0

    def _finished(self, key: Key, work: _Work, task: asyncio.Task[None]) -> None:
        work.task = None
        work.not_before = task.get_loop().time() + self._gathering(key)
        self._progress.set()
        if not self._running:
            return
        if work.cluster:
            self._keep_parsed(work.cluster)
        if work.due or task.cancelled() or not self._wanted(key):
            self._request(key, is_routine=work.is_routine)
        else:
            work.timer = self._track(asyncio.create_task(self._wake(key, work)))

    def _gathering(self, key: Key) -> float:
        body = self._cache.bodies.get(key)
        cluster = cluster_key(body) if body and self._triggers.lists(key, "Machine") else None
        size = len(self._cache.by_cluster.get(cluster, ())) if cluster else 0
        return min(max(GATHER_SECONDS, size * GATHER_PER_OBJECT), LONGEST_REST)

    async def _wake(self, key: Key, work: _Work) -> None:
        clock, resync = self._clock, self._schedule.next(work.cluster or key)
        done = work.result if isinstance(work.result, Done) else Done()
        await clock.sleep(self._delay(work, resync - clock.monotonic()))
        while done.is_final and self._wanted(key):
            await clock.sleep(self._timing.resync)
        if done.glance and clock.monotonic() < resync:
            await self._glances.until_change(done.glance, resync, partial(self._wanted, key))
        work.timer = None
        self._request(key, is_routine=True)

    def _delay(self, work: _Work, to_resync: float) -> float:
        timing = self._timing
        match work.result:
            case TransientError(retry_after=asked):
                growing = timing.first_retry * 2.0 ** min(work.retries - 1, 16)
                return max(asked or 0.0, min(growing, timing.longest_retry))
            case Done(retry_after=asked) | Waiting(retry_after=asked):
                return to_resync if asked is None else min(max(asked, work.rest), to_resync)
            case _:
                return timing.after_failure

    def _track(self, task: asyncio.Task[None]) -> asyncio.Task[None]:
        self._tasks.add(task)
        task.add_done_callback(self._untrack)
        return task

    def _untrack(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception() is not None:
            self._fault = self._fault or task.exception()
            self._progress.set()


def _is_of_a_worker(body: Json | None) -> bool:
    return body is not None and SET_NAME in body["metadata"].get("labels", {})
