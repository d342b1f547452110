"""One pass over a pool: look, bring the records up to date, and begin at most one write."""

from typing import get_args

from azkube.api import pools
from azkube.api.machine_pool import MachinePool
from azkube.arm import kinds
from azkube.arm.ledger import Ledger
from azkube.arm.resource import Json, Resource
from azkube.arm.scale_sets import Instance, capacity
from azkube.provider.desired.identities import identity_references
from azkube.provider.desired.scale_set import REVISION_TAG, PoolScope, provider_id
from azkube.provider.pools import model, rollout, succession
from azkube.provider.pools.aim import Aim
from azkube.provider.pools.memory import Memory, Purpose, Record
from azkube.provider.pools.model import DATA_HASH_TAG, Difference
from azkube.provider.pools.rollout import Bounds, Count, Member
from azkube.provider.pools.roster import Roster, instance_id
from azkube.provider.pools.standing import shortfall
from azkube.provider.pools.writes import Writes
from azkube.provider.work import Work
from azkube.runtime.controller import Context, Done, Outcome, Waiting

_SHORTEST_WATCH = 1.0
_MOST_REWRITES = 5


class Step:
    """With no `aim`, it only follows the instances and deletes those that are released."""

    def __init__(
        self, scope: PoolScope, aim: Aim | None, work: Work, memory: Memory, ctx: Context
    ) -> None:
        self._scope, self._aim, self._work = scope, aim, work
        self._memory, self._ctx = memory, ctx
        self._pool = pool = scope.azure_pool
        self._revision = aim.revision if aim else None
        self._resource = aim.resource if aim else Resource(scope.id)
        self._autoscaled = pools.is_autoscaled(scope.machine_pool.metadata.annotations)
        self._set = work.azure.engine.scale_set(scope.id, work.ledger, work.owner)
        self._roster = Roster(pool, scope.machine_pool.name, scope.cluster.name, ctx.objects)
        self._record = Record.of(pool)
        self._writes = Writes(pool, self._set, self._resource, self._record, memory, ctx)
        self._found = Difference()
        self.live: Json | None = None

    async def take(self) -> Outcome:
        if not self._autoscaled:
            self._record.count = None
        if self._aim:
            self._memory.ask((self._aim.wanted, self._autoscaled or self._bounds))
        try:
            waiting = None if await self._is_quiet() else await self._act()
        finally:
            self._record.store(self._pool)
            await self._roster.publish(self._revision)
        status = self._pool.status
        for purpose in get_args(Purpose):
            if error := self._memory.holding(purpose, self._ctx):
                status.failure_reason = getattr(error, "code", "") or "UpdateError"
                status.failure_message = str(error)
                raise error.with_traceback(None)
        outcome = waiting or self._standing()
        if isinstance(outcome, Done):
            status.failure_reason = status.failure_message = None
            status.last_reconciled_replicas = self._bounds.replicas
        return outcome

    @property
    def _bounds(self) -> Bounds:
        count, written = self._record.count, self._scope.machine_pool.spec.replicas or 0
        update = self._scope.spec.strategy.rolling_update
        return Bounds.of(update, count.replicas if count else written)

    @property
    def _members(self) -> list[Member]:
        return self._roster.members(self._revision)

    @property
    def _watch(self) -> float:
        return max(self._ctx.timing.longest_retry, _SHORTEST_WATCH)

    async def _is_quiet(self) -> bool:
        """Whether the group's list and the stored records show that nothing is due."""
        entry, record, members = self._set.entry, self._record, self._members
        if entry.applied is None or entry.intent or entry.operation:
            return False
        if record.former_identities is not None or self._autoscaled != bool(record.count):
            return False
        if any(each.metadata.deletion_timestamp for each in self._roster.records):
            return False
        since_listing = self._ctx.clock.monotonic() - self._memory.listed_at
        if not all(each.available for each in members) and since_listing >= self._watch:
            return False
        if self._aim and self._has_steps_left(members):
            return False
        is_watched = self._autoscaled or not all(each.available for each in members)
        self.live = live = await self._memory.glance(self._set, self._ctx, is_watched=is_watched)
        if live is None or kinds.is_busy(live):
            return False
        if self._may_rewrite(live) and all(each.available for each in members):
            return False
        if (live.get("etag"), capacity(live)) != (record.etag, len(members)):
            return False
        self._compare(live)
        return not (self._found.fields or (self._autoscaled and self._fresher_data(live)))

    def _has_steps_left(self, members: list[Member]) -> bool:
        bounds = self._bounds
        grows = rollout.size_wanted(members, bounds) > len(members)
        return grows or bool(rollout.victims(members, bounds))

    async def _act(self) -> Waiting | None:
        self._memory.forget_glance()
        writing = await self._writes.go_on()
        self.live = live = await self._set.read(self._resource)
        if live is None:
            return self._busy("creating") if writing else await self._create()
        instances = await self._observe(live, writing)
        if writing and self._memory.writing == "token":
            return None
        if writing or kinds.is_busy(live):
            return self._busy("updating")
        data = self._fresher_data(live)
        # First of all, unless the model changes anyway: the autoscaler may act at any moment.
        changes_anyway = self._found.fields and self._may("change")
        if self._autoscaled and data and self._may("token") and not changes_anyway:
            await self._writes.rotate(live, data)
            return None
        released = self._roster.released(instances)
        if released and self._may("removal"):
            await self._writes.remove(released)
            return self._busy("removing instances of")
        if self._aim is None or not self._may("change"):
            return None
        return await self._advance(self._aim, live, instances)

    async def _create(self) -> Waiting | None:
        await self._roster.sync([], None, self._work.azure.client)
        if self._aim is None or not self._may("change"):
            return None
        data = self._aim.data(self._ctx.clock.now())
        if data is None:
            return self._no_token()
        await self._require_identities()
        await self._writes.create(self._aim, data, self._bounds.replicas)
        return self._busy("creating")

    async def _observe(self, live: Json, writing: bool) -> list[Instance]:
        instances = await self._set.instances(live)
        memory, status, owner = self._memory, self._pool.status, self._scope.machine_pool
        memory.listed_at = self._ctx.clock.monotonic()
        at_rest = not (writing or kinds.is_busy(live))
        held: str | None = model.tag(live, REVISION_TAG)
        if self._aim:
            self._compare(live, settles=at_rest)
            held = model.held_revision(self._aim.wanted, live, self._set.entry, self._found)
            if not self._found.fields:
                await self._set.confirm(self._resource, self._aim.wanted, live)
        is_leaving = owner.metadata.deletion_timestamp is not None
        await self._roster.sync(instances, None if is_leaving else held, self._work.azure.client)
        if self._aim:
            objects = self._ctx.objects
            await succession.recognise(
                self._scope, self._aim, live, instances, self._roster, objects
            )
        if self._autoscaled and not is_leaving:
            await self._follow_autoscaler(live, instances, writing)
        if at_rest:
            if not kinds.has_failed(live):
                memory.rewrites = 0
            self._record.etag = live.get("etag")
            if written := model.tag(live, DATA_HASH_TAG):
                self._pool.metadata.annotations[pools.MODEL_DATA_HASH] = written
        self._pool.spec.provider_id = provider_id(self._scope.id)
        status.ready = status.initialization.provisioned = True
        status.provisioning_state = kinds.state(live).title()
        return instances

    def _compare(self, live: Json, *, settles: bool = False) -> None:
        if self._aim is None:
            return
        memory, record = self._memory, self._record
        found = model.difference(self._resource, self._aim.wanted, live, self._set.entry)
        if settles and memory.written:
            tried = (*memory.written, *memory.echoes)
            memory.echoes = tuple(each for each in found.fields if each in tried)
            memory.written = ()
        if settles:
            lasting = set(map(model.mark, found.fields))
            record.echoes = [each for each in record.echoes if each in lasting]
        self._found = model.without(found, {*record.echoes, *map(model.mark, memory.echoes)})

    async def _follow_autoscaler(
        self, live: Json, instances: list[Instance], writing: bool
    ) -> None:
        count = self._record.count or Count(capacity(live), capacity(live))
        present = count.removing if writing else [each.id.name for each in instances]
        self._record.count = count = count.after(capacity(live), present)

        def change(own: MachinePool) -> None:
            own.spec.replicas = count.replicas

        if self._scope.machine_pool.spec.replicas != count.replicas:
            await self._ctx.objects.edit(self._scope.machine_pool, change)

    async def _advance(self, aim: Aim, live: Json, instances: list[Instance]) -> Waiting | None:
        members, bounds, found = self._members, self._bounds, self._found
        # Somebody has scaled between our two reads, or an instance's number is being used again.
        if len(instances) != len(members) or (self._autoscaled and len(members) > capacity(live)):
            return self._busy("scaling")
        if not self._roster.are_nodes_known():
            return Waiting("WaitingForMachines", "looking for the instances' Nodes", self._poll)
        is_rolling = any(not each.is_kept for each in members)
        # An autoscaler learns from the instances that it failed to get, and removes them itself.
        if (is_rolling or not self._autoscaled) and (failed := self._roster.stillborn()):
            await self._roster.dismiss(failed)
            return None
        size = self._new_capacity(live, rollout.size_wanted(members, bounds), len(members))
        if not found.fields and size is None and self._has_failed_alone(live, instances):
            self._memory.rewrites += 1
            size = capacity(live)
        if found.fields or size is not None:
            is_retagged = model.tag(live, REVISION_TAG) != aim.revision
            needs_data = size is not None or found.reaches_instances or is_retagged
            if needs_data and aim.data(self._ctx.clock.now()) is None:
                return self._no_token()
            data = self._fresher_data(live) if needs_data or self._autoscaled else None
            if "identity" in found.patch:
                await self._require_identities()
            await self._writes.change(aim, live, found, size, data)
            return self._busy("updating")
        if self._record.former_identities is not None and self._may("identity"):
            kept = {each.name for each in members if each.current and not each.going}
            ids = {instance_id(each) for each in self._roster.records if each.name in kept}
            await self._writes.hand_identity(live, [each for each in instances if each.id in ids])
            return self._busy("updating")
        await self._roster.dismiss(each.name for each in rollout.victims(members, bounds))
        return None

    def _has_failed_alone(self, live: Json, instances: list[Instance]) -> bool:
        sound = [each for each in instances if not kinds.has_failed(each.body)]
        return self._may_rewrite(live) and capacity(live) == len(instances) == len(sound)

    def _may_rewrite(self, live: Json) -> bool:
        """A set stays Failed until it is written to, however well its instances do."""
        return kinds.has_failed(live) and self._memory.rewrites < _MOST_REWRITES

    def _new_capacity(self, live: Json, wanted: int, present: int) -> int | None:
        """Never fewer than are present, or Azure would choose which of them goes."""
        memory, now = self._memory, self._ctx.clock.monotonic()
        if capacity(live) <= present:
            memory.short_since = None
            return wanted if wanted > present else None
        if wanted > capacity(live):
            return wanted
        # Azure owes instances. Unless it has given up, its list may only be late.
        memory.short_since = memory.short_since or now
        is_overdue = now - memory.short_since >= self._ctx.timing.after_failure
        if not (kinds.has_failed(live) or is_overdue):
            return None
        if self._autoscaled:
            return capacity(live) if wanted > present else None
        if wanted > present or kinds.has_failed(live):
            # The capacity may count VMs that others attached, so it is not lowered under them.
            return capacity(live) if self._set.attached else wanted
        return None

    def _fresher_data(self, live: Json) -> str | None:
        data = self._aim.data(self._ctx.clock.now()) if self._aim else None
        return data if data and model.data_hash(data) != model.tag(live, DATA_HASH_TAG) else None

    async def _require_identities(self) -> None:
        references = identity_references(self._scope.blueprint)
        await self._work.azure.engine.plan(references, Ledger(), self._work.owner)

    def _may(self, purpose: Purpose) -> bool:
        return self._memory.holding(purpose, self._ctx) is None

    @property
    def _poll(self) -> float:
        return self._ctx.timing.poll

    def _busy(self, doing: str) -> Waiting:
        have, want = len(self._roster.records), self._bounds.replicas
        message = f"{doing} scale set {self._scope.id.name}: {have} of {want} instances"
        if failure := self._pool.status.failure_reason:
            message += f", after {failure}"
        return Waiting("Creating" if doing == "creating" else "Updating", message, self._poll)

    def _no_token(self) -> Waiting:
        return Waiting("WaitingForBootstrapData", "the join token is being renewed", self._poll)

    def _standing(self) -> Outcome:
        soon = self._poll if self._set.entry.operation else self._watch
        if self._aim is None:
            message = "the bootstrap data is not ready"
            return Waiting("WaitingForBootstrapData", message, self._poll)
        if waiting := shortfall(self._members, self._bounds.replicas, self._roster.machines, soon):
            return waiting
        is_watched = self._autoscaled or self._set.entry.operation
        return Done(retry_after=soon if is_watched else None)
