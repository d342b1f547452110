"""Read first: find what exists and whose it is, and work out every change or refusal.

A plan is this survey and nothing else, and a converge starts with the same one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from azkube.arm import bodies, grants, graph, kinds
from azkube.arm.diff import Diff
from azkube.arm.errors import ImmutableChange, MissingReference, NotOurs, Refused, Vanished
from azkube.arm.ids import GROUP_TYPE, ResourceId
from azkube.arm.ledger import Entry
from azkube.arm.resource import Change, FieldChange, Json, Mode, Resource
from azkube.arm.run import Run, Standing

_EXTENSION = "Microsoft.Compute/virtualMachines/extensions"


@dataclass(frozen=True)
class Decision:
    change: Change | None
    diff: Diff | None = None


def decide(resource: Resource, wanted: Json, live: Json | None, entry: Entry | None) -> Decision:
    """What to do about a resource that is ours or missing. Raises Refused."""
    entry = entry or Entry()
    if live is None:
        if entry.granted_elsewhere and entry.applied == bodies.record(resource, wanted, None):
            return Decision(None)
        if entry.applied is not None and not resource.recreate:
            raise Vanished(resource)
        why = "it was deleted outside azkube" if entry.applied else "it does not exist"
        leaves = tuple(_leaves(resource, wanted, ""))
        return Decision(Change("create", resource.id, leaves, why, bool(entry.applied)))
    diff = Diff(resource, wanted, live, entry.applied, entry.intent)
    fields = tuple(diff.fields)
    if diff.immutable and resource.replaceable:
        why = f"{', '.join(each.path for each in diff.immutable)} cannot change in place"
        return Decision(Change("replace", resource.id, fields, why), diff)
    if certain := [each for each in diff.immutable if each.after != bodies.UNKNOWN]:
        raise ImmutableChange(resource, certain)
    if kinds.has_failed(live):
        return Decision(Change("update", resource.id, fields, "its last operation failed"), diff)
    if not fields:
        return Decision(None, diff)
    if entry.applied is None:
        return Decision(Change("update", resource.id, fields, "it is being taken over"), diff)
    # What would differ if Azure held just what we last set.
    edits = Diff(resource, wanted, entry.applied, entry.applied).fields
    edited = {each.path.lower() for each in edits}
    drifted = [] if entry.intent else [f.path for f in fields if f.path.lower() not in edited]
    why = "it was changed outside azkube" if len(drifted) == len(fields) else "the manifest changed"
    if 0 < len(drifted) < len(fields):
        why += f", and {', '.join(drifted)} was changed outside azkube"
    return Decision(Change("update", resource.id, fields, why, bool(drifted)), diff)


def _leaves(resource: Resource, value: Any, path: str) -> Iterator[FieldChange]:
    if isinstance(value, dict) and value and not bodies.is_write_only(resource, path):
        for key, item in value.items():
            yield from _leaves(resource, item, bodies.join(path, key))
    else:
        yield FieldChange(path, None, bodies.shown(resource, value, path))


def refuse_unless_borrowable(resource: Resource, standing: Standing) -> None:
    if standing is Standing.RIVAL or resource.mode is not Mode.CREATE_OR_BORROW:
        raise NotOurs(resource, adoptable=standing is Standing.RIVAL)


class Survey:
    def __init__(self, run: Run, resources: Iterable[Resource], *, is_plan: bool = False) -> None:
        self._run = run
        self._is_plan = is_plan
        self.resources = graph.by_id(resources)
        for resource in list(self.resources.values()):
            if resource.api_version:
                run.client.api_versions[resource.id] = resource.api_version
            for later in bodies.laters(resource.body):
                self.resources.setdefault(later.id, Resource(later.id, mode=Mode.REFERENCE))
        implicit = [each for each in self.resources.values() if each.mode is Mode.IMPLICIT]
        self.needs = {id: graph.stated_needs(r, implicit) for id, r in self.resources.items()}
        self.graph = graph.link(self.needs)
        self.live: dict[ResourceId, Json] = {}
        self.borrowed: set[ResourceId] = set()
        self.left_out: set[ResourceId] = set()
        self.changes: dict[ResourceId, Change] = {}
        self._standings: dict[ResourceId, Standing] = {}
        self._glanced: set[ResourceId] = set()
        self._edited: set[ResourceId] = set()

    @property
    def dropped(self) -> list[ResourceId]:
        return [id for id in self._run.ledger.entries if id not in self.resources]

    def wanted(self, resource: Resource, known: dict[ResourceId, Json]) -> Json:
        return bodies.resolve(resource, self._run.owner, known, self.left_out)

    async def make(self) -> None:
        """Raises the first refusal, with all further ones in its `others`."""
        conditions = {id for each in self.resources.values() for id in each.only_if_ours}
        ids = [*self.resources, *(conditions - set(self.resources))]
        await graph.together(self._look(id) for id in ids)
        while True:
            refusals = self._judge()
            doubtful = self._glanced & {
                *self.changes,
                *self._edited,
                *(each.id for each in refusals),
            }
            if not doubtful:
                break
            await graph.together(self._look(id, directly=True) for id in doubtful)
        if refusals:
            refusals[0].others = refusals[1:]
            raise refusals[0]

    async def _look(self, id: ResourceId, *, directly: bool = False) -> None:
        run, resource = self._run, self.resources.get(id)
        entry = run.ledger.entries.get(id)
        if entry is not None and entry.granted_elsewhere and entry.applied and not directly:
            # If its owner has taken it back, it is ours to make again.
            held = await grants.is_granted(run.client, id, entry.applied)
            entry.granted_elsewhere = held is not False
        if entry is not None and (entry.implicit or entry.granted_elsewhere) and not directly:
            return
        is_new = not run.ledger and resource is not None and resource.mode is not Mode.REFERENCE
        with run.about(id, resource):
            if is_new and self._is_plan and await run.inventory.lacks_group_of(id):
                return  # Or a new cluster's plan would spend three reads on each machine.
            directly = directly or run.client.has_read(id)
            body = None if directly else await self._glance(id, resource, entry)
            if body is None:
                self._glanced.discard(id)
                body = await run.inventory.read(id)
            else:
                self._glanced.add(id)
            self.live.pop(id, None)
            self._standings.pop(id, None)
            if body is not None:
                self.live[id] = body
                self._standings[id] = await run.standing(id, body)

    async def _glance(
        self, id: ResourceId, resource: Resource | None, entry: Entry | None
    ) -> Json | None:
        inventory = self._run.inventory
        if resource is None or resource.mode is Mode.REFERENCE:
            return await inventory.shared(id)
        if entry is None:
            # What is borrowed never gets an entry, and many machines may borrow the same thing.
            may_borrow = resource.mode is Mode.CREATE_OR_BORROW or resource.only_if_ours
            established = bool(self._run.ledger) and not id.is_a(GROUP_TYPE)
            return await inventory.glance(id) if may_borrow and established else None
        if entry.applied is None or entry.intent is not None:
            return None
        if id.is_a(_EXTENSION) and id.parent is not None:
            # No list spans VMs, but that of the VMs names their extensions, if nothing more.
            machine = await inventory.glance(id.parent) or {}
            for listed in machine.get("resources") or ():
                if id == listed.get("id") and not kinds.has_failed(machine):
                    return listed if "properties" in listed else {**entry.applied, "id": str(id)}
        return await inventory.glance(id)

    def _judge(self) -> list[Refused]:
        unwanted = {id for id in self.resources if not self._is_wanted(id, frozenset())}
        self.left_out = unwanted - set(self.live)
        self.borrowed = unwanted & set(self.live)
        self.changes = {}
        known = dict(self.live)
        refusals = []
        for id in graph.in_order(self.graph):
            if id in unwanted:
                continue
            try:
                change = self._change(self.resources[id], known)
            except Refused as refusal:
                refusals.append(refusal)
                continue
            if change is not None:
                self.changes[id] = change
                if change.action == "replace":
                    del known[id]
        # A VM that is another's explains its disks too.
        return sorted(refusals, key=lambda r: bool(r.resource and r.resource.made_by))

    def _is_wanted(self, id: ResourceId, asking: frozenset[ResourceId]) -> bool:
        conditions = self.resources[id].only_if_ours
        return not conditions or any(self._is_ours(other, asking | {id}) for other in conditions)

    def _is_ours(self, id: ResourceId, asking: frozenset[ResourceId]) -> bool:
        """Whether it is ours now, or will be once it has been created."""
        if id in self._standings:
            return self._standings[id] is Standing.OURS
        resource = self.resources.get(id)
        if resource is None or resource.mode is Mode.REFERENCE:
            return False
        return id in asking or self._is_wanted(id, asking)

    def _is_stranded(self, resource: Resource) -> bool:
        """Whether it was made for a value that is gone and is not put back, as a VM's identity."""
        entry = self._run.ledger.entries.get(resource.id)
        return bool(entry and entry.applied) and any(
            later.id in self.live
            and bodies.covers(self.resources[later.id].create_only, later.path)
            and bodies.look_up(later, self.live) == bodies.UNKNOWN
            for later in bodies.laters(resource.body)
        )

    def _change(self, resource: Resource, known: dict[ResourceId, Json]) -> Change | None:
        id = resource.id
        standing = self._standings.get(id)
        if resource.mode is Mode.REFERENCE:
            if standing is None:
                raise MissingReference(resource)
            self.borrowed.add(id)
        elif resource.mode is Mode.IMPLICIT:
            maker = resource.made_by and self._standings.get(resource.made_by)
            if standing is not None and Standing.OURS not in (standing, maker):
                raise NotOurs(resource, adoptable=maker is Standing.RIVAL)
        elif standing not in (None, Standing.OURS):
            refuse_unless_borrowable(resource, standing or Standing.FOREIGN)
            self.borrowed.add(id)
        elif self._is_stranded(resource):
            self.left_out.add(id)
        else:
            entry, wanted = self._run.ledger.entries.get(id), self.wanted(resource, known)
            # A list that lags behind our last write would make its undoing look done.
            if entry and entry.applied != bodies.record(resource, wanted, entry.applied):
                self._edited.add(id)
            return decide(resource, wanted, self.live.get(id), entry).change
        return None
