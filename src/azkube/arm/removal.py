"""Deleting what is ours, users before what they use, and saying what stays and why."""

from collections.abc import Iterable, Mapping

from azkube.arm import grants, graph, kinds, volumes
from azkube.arm.borrowers import borrowers
from azkube.arm.client import is_missing, url_of
from azkube.arm.errors import ArmError, AzureError
from azkube.arm.ids import GROUP_TYPE, ResourceId
from azkube.arm.ledger import Entry
from azkube.arm.resource import Change, Destroyed, Json, Kept, Mode, Resource
from azkube.arm.run import Run, Standing

_SUBNET = "Microsoft.Network/virtualNetworks/subnets"
_NOT_OURS = {
    Standing.RIVAL: "it belongs to another cluster of the same name",
    Standing.FOREIGN: "it was not made for this cluster",
}


class Removal:
    """With `dry_run` it only reads, and takes whatever else is ours to be going too."""

    def __init__(
        self, run: Run, resources: Mapping[ResourceId, Resource], why: str, *, dry_run: bool
    ) -> None:
        self._run = run
        self._resources = resources
        self._why = why
        self._dry_run = dry_run
        self._gone: set[ResourceId] = set()
        self._deleted: set[ResourceId] = set()
        self._kept: dict[ResourceId, str] = {}

    async def remove(self, ids: Iterable[ResourceId]) -> Destroyed:
        backwards = graph.reverse(graph.link({id: self._needs(id) for id in ids}))
        await graph.walk(backwards, self._visit)
        order = graph.in_order(backwards)
        kept = [id for id in order if id in self._kept and self._deleted.isdisjoint(id.ancestors)]
        return Destroyed(
            [Change("delete", id, why=self._why) for id in order if id in self._deleted],
            [Kept(id, self._kept[id]) for id in kept],
        )

    def _needs(self, id: ResourceId) -> list[str]:
        """What Azure holds follows the record, which an edit since may have left behind."""
        entry, resource = self._run.ledger.entries.get(id), self._resources.get(id)
        stated = graph.stated_needs(resource, self._resources.values()) if resource else []
        return entry.needs if entry is not None else stated

    async def _visit(self, id: ResourceId) -> None:
        run = self._run
        backoff = run.backoff(id)
        with run.about(id, self._resources.get(id)):
            async with run.lock(id):
                while True:
                    try:
                        await self._attempt(id)
                        break
                    except ArmError as error:
                        await backoff.wait(error)
        if not self._dry_run:
            # What is ours and in use stays on record, so that a later run can take it.
            if id in self._gone or self._kept[id] in _NOT_OURS.values():
                run.ledger.entries.pop(id, None)
            await run.ledger.flush()
            await run.end(id)

    async def _attempt(self, id: ResourceId) -> None:
        run = self._run
        live = await self._observe(id)
        if live is None:
            self._gone.add(id)
            return
        if why := await self._reason_to_keep(id, live):
            self._kept[id] = why
            return
        if not self._dry_run:
            await run.begin(id, "delete")
            entry = run.ledger.entries.setdefault(id, Entry(self._needs(id)))
            entry.implicit = entry.implicit or self._is_implicit(id)
            await run.ledger.flush()
            try:
                if id.is_a(volumes.VM):
                    await volumes.spare_volumes(run.client, id, live, on_wait=run.on_wait(id))
                reply = await run.client.start("DELETE", id, on_wait=run.on_wait(id))
                await run.follow(id, reply)
            except AzureError as error:
                if grants.may_not_assign(id, error):
                    # Its principal goes regardless, and then it grants nothing.
                    self._kept[id] = "you may not remove role assignments"
                    return
                if not is_missing(error):
                    raise
            self._deleted.add(id)
            if await run.settle(id) is not None:
                raise ArmError(f"Azure still shows {id.label}", transient=True)
        self._deleted.add(id)
        self._gone.add(id)

    async def _observe(self, id: ResourceId) -> Json | None:
        run = self._run
        live = await run.inventory.read(id)
        if self._dry_run:
            return live
        entry = run.ledger.entries.get(id)
        if live is None and entry is not None and entry.may_be_new:
            # A creation that Azure accepted may not show yet, and its answer may have been lost.
            try:
                await run.resume(id)
            except AzureError as error:
                # Whether it failed, or its old link no longer answers, the resource itself tells.
                if error.retried:
                    raise
            return await run.await_new(id)
        if live is not None and kinds.state(live) == "deleting":
            await run.begin(id, "delete")
            return await run.settle(id)
        return live

    def _is_implicit(self, id: ResourceId) -> bool:
        return id in self._resources and self._resources[id].mode is Mode.IMPLICIT

    async def _reason_to_keep(self, id: ResourceId, live: Json) -> str | None:
        standing = await self._standing(id, live)
        if standing is not Standing.OURS:
            return _NOT_OURS[standing]
        if id.is_a(GROUP_TYPE):
            others = await self._strangers_in(id)
            return f"it holds {_names(others)}" if others else None
        # An IP configuration stands for what it is part of; a subnet comes and goes by itself.
        users = {
            user if user.top == id or user.is_a(_SUBNET) else user.top
            for user in kinds.users(id, live)
        }
        others = [user for user in users if await self._stays(user, ours_go=self._dry_run)]
        # These do not stop a deletion, so one of our own is no reason to hold it back.
        found = await borrowers(self._run.client, id, live)
        others += [user for user in found if await self._stays(user, ours_go=True)]
        if not others:
            return None
        verb = "holds" if all(other.top == id for other in others) else "is used by"
        return f"it {verb} {_names(others)}"

    async def _standing(self, id: ResourceId, live: Json) -> Standing:
        """What Azure made for us has no tags of ours: it is known by record, or by its maker."""
        standing = await self._run.standing(id, live)
        entry, resource = self._run.ledger.entries.get(id), self._resources.get(id)
        if entry is not None and entry.implicit:
            return Standing.OURS
        if resource is not None and resource.made_by in self._deleted:
            return Standing.OURS
        return standing

    async def _stays(self, id: ResourceId, *, ours_go: bool) -> bool:
        """Whether something that a list or a back-reference names will still be there."""
        if id in self._gone:
            return False
        if id in self._kept or not kinds.is_known(id):
            return True
        try:
            live = await self._run.inventory.read(id)
        except AzureError as error:
            if error.transient:
                raise
            return True  # We may not read it, or not at our api-version.
        if live is None or kinds.endpoint_of(id, live) in self._gone:
            return False
        # A subnet, link or record that is not on record is another's, though its parent is ours.
        on_record = id in self._run.ledger.entries or id in self._resources
        if not ours_go or not (on_record or (kinds.takes_tags(id) and id.parent is None)):
            return True
        return await self._run.standing(id, live) is not Standing.OURS

    async def _strangers_in(self, group: ResourceId) -> list[ResourceId]:
        """All that is still there. Our tags prove nothing: snapshots and scripts copy them."""
        client = self._run.client
        # The list of all resources lags, and a new volume's disk is the worst thing to miss.
        lists = await graph.together(
            [
                client.pages(url_of(f"{group.path}/resources", GROUP_TYPE)),
                client.list(group, "Microsoft.Compute/disks"),
            ]
        )
        members = {ResourceId(each["id"]).top for items in lists for each in items}
        members |= {id.top for id in self._kept if group in id.ancestors and kinds.takes_tags(id)}
        ids = sorted(members)
        stays = await graph.together(self._stays(id, ours_go=False) for id in ids)
        return [id for id, staying in zip(ids, stays, strict=True) if staying]


def _names(ids: Iterable[ResourceId]) -> str:
    return ", ".join(sorted(id.label for id in ids))
