"""Plan, converge and destroy any graph of resources.

Every call may be cancelled, or its process killed, at any await: the ledger then holds enough for
the same call to finish the job. Errors are ArmError, with the resource attached.
"""

import asyncio
from collections.abc import Iterable
from weakref import WeakValueDictionary

from azkube.arm import bodies, graph, kinds
from azkube.arm.client import Client
from azkube.arm.errors import ArmError
from azkube.arm.ids import ResourceId
from azkube.arm.inventory import Inventory
from azkube.arm.ledger import Entry, Ledger
from azkube.arm.removal import Removal
from azkube.arm.resource import Change, Converged, Destroyed, Json, Mode, Owner, Resource
from azkube.arm.run import OnProgress, Run
from azkube.arm.scale_sets import ScaleSet
from azkube.arm.survey import Survey
from azkube.arm.writing import Writer

_DROPPED = "the manifest no longer has it"


class Engine:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._inventory = Inventory(client)
        self._locks: WeakValueDictionary[ResourceId, asyncio.Lock] = WeakValueDictionary()

    def close(self) -> None:
        self._inventory.close()

    def forget_answers(self) -> None:
        self._inventory.clear()

    async def listed(self, id: ResourceId) -> Json | None:
        """By the list that plans share. None is no proof that it is gone."""
        return await self._inventory.glance(id)

    async def plan(
        self, resources: Iterable[Resource], ledger: Ledger, owner: Owner
    ) -> list[Change]:
        """What `converge` would do, or its refusal. Writes neither to Azure nor to the ledger."""
        run = self._run(ledger, owner)
        survey = Survey(run, resources, is_plan=True)
        await survey.make()
        dropped = await Removal(run, {}, _DROPPED, dry_run=True).remove(survey.dropped)
        return [*survey.changes.values(), *dropped.changes]

    async def converge(
        self,
        resources: Iterable[Resource],
        ledger: Ledger,
        owner: Owner,
        on_progress: OnProgress | None = None,
    ) -> Converged:
        """Make Azure hold `resources`, then delete what the ledger has and they do not."""
        run = self._run(ledger, owner, on_progress)
        survey = Survey(run, resources)
        await survey.make()
        changes: list[Change] = []

        async def visit(id: ResourceId) -> None:
            with run.about(id, survey.resources[id]):
                if change := await _converge_one(run, survey, survey.resources[id]):
                    changes.append(change)
            await run.end(id)

        await graph.walk(survey.graph, visit)
        await ledger.flush()
        dropped = await Removal(run, {}, _DROPPED, dry_run=False).remove(survey.dropped)
        live = {
            id: survey.live[id]
            for id, resource in survey.resources.items()
            if id in survey.live and resource.mode is not Mode.IMPLICIT
        }
        return Converged(live, frozenset(survey.borrowed), changes + dropped.changes)

    async def plan_destroy(
        self, resources: Iterable[Resource], ledger: Ledger, owner: Owner
    ) -> Destroyed:
        """What `destroy` would do. Only reads."""
        return await _destroy(self._run(ledger, owner), resources, dry_run=True)

    async def destroy(
        self,
        resources: Iterable[Resource],
        ledger: Ledger,
        owner: Owner,
        on_progress: OnProgress | None = None,
    ) -> Destroyed:
        """Delete all that is ours among the ledger's entries and `resources`."""
        return await _destroy(self._run(ledger, owner, on_progress), resources, dry_run=False)

    async def shared(self, id: ResourceId) -> Json | None:
        """One read for all who refer to a resource that they do not write."""
        return await self._inventory.shared(id)

    async def steady(self, id: ResourceId, max_age: float) -> Json | None:
        """As `shared`, from a read that is up to `max_age` seconds old."""
        return await self._inventory.steady(id, max_age)

    def scale_set(self, id: ResourceId, ledger: Ledger, owner: Owner) -> ScaleSet:
        return ScaleSet(self._run(ledger, owner), id)

    def _run(self, ledger: Ledger, owner: Owner, on_progress: OnProgress | None = None) -> Run:
        return Run(self._client, self._inventory, self._locks, ledger, owner, on_progress)


async def _destroy(run: Run, resources: Iterable[Resource], *, dry_run: bool) -> Destroyed:
    listed = {each.id: each for each in resources if each.mode is not Mode.REFERENCE}
    removal = Removal(run, listed, "what it belongs to is being deleted", dry_run=dry_run)
    return await removal.remove({*run.ledger.entries, *listed})


async def _converge_one(run: Run, survey: Survey, resource: Resource) -> Change | None:
    id = resource.id
    if id in survey.borrowed or id in survey.left_out:
        return None
    if resource.mode is Mode.IMPLICIT:
        # Its maker needs it, so this is stored before the maker is written.
        run.ledger.entries.setdefault(id, Entry(survey.needs[id], implicit=True))
        return None
    for later in bodies.laters(resource.body):
        if bodies.look_up(later, survey.live) == bodies.UNKNOWN:
            raise ArmError(f"Azure gave no {later.path} for {later.id.label}", transient=True)
    writer = Writer(run, resource, survey.wanted(resource, survey.live), survey.needs[id])
    live, entry = survey.live.get(id), run.ledger.entries.get(id, Entry())
    unfinished = entry.intent is not None or entry.operation is not None
    if id not in survey.changes and not unfinished:
        if live is None:
            return None
        # Someone else's update of a resource that is as we want it need not be waited for.
        if kinds.state(live) not in ("creating", "deleting"):
            writer.confirm(live)
            return None
    if (live := await writer.converge()) is not None:
        survey.live[id] = live
    if writer.borrowed:
        survey.borrowed.add(id)
    return writer.change
