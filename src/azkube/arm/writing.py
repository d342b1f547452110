"""Bringing one resource to its wanted state, by the narrowest write that will do."""

from azkube.arm import bodies, grants, kinds
from azkube.arm.diff import Diff
from azkube.arm.errors import ArmError, AzureError, NotOurs
from azkube.arm.ids import GROUP_TYPE, ResourceId
from azkube.arm.ledger import Entry
from azkube.arm.resource import Change, Json, Resource
from azkube.arm.run import Run, Standing
from azkube.arm.survey import decide, refuse_unless_borrowable


class Writer:
    """After `converge`: `change` is what was done, and `borrowed` whether another made it first."""

    def __init__(self, run: Run, resource: Resource, wanted: Json, needs: list[str]) -> None:
        self._run = run
        self._resource = resource
        self._id = resource.id
        self._wanted = wanted
        self._needs = needs
        self._on_wait = run.on_wait(resource.id)
        self.change: Change | None = None
        self.borrowed = False

    async def converge(self) -> Json | None:
        """Each try starts from a new read, so a write that did take effect is not repeated."""
        backoff = self._run.backoff(self._id)
        first = True
        async with self._run.lock(self._id):
            while True:
                try:
                    return await self._attempt(first)
                except ArmError as error:
                    if isinstance(error, AzureError):
                        error.conceal(bodies.secret_texts(self._resource, self._wanted))
                    await self._run.ledger.flush()
                    await backoff.wait(error)
                first = False

    def confirm(self, live: Json) -> None:
        """Record that Azure holds what is wanted."""
        earlier = self._run.ledger.entries.get(self._id, Entry())
        applied = bodies.record(self._resource, self._wanted, earlier.applied or earlier.intent)
        self._run.ledger.entries[self._id] = Entry(self._needs, applied, stamp=kinds.stamp(live))

    async def _attempt(self, first: bool) -> Json | None:
        run, id = self._run, self._id
        live = await self._observe(first)
        if live is not None and (standing := await run.standing(id, live)) is not Standing.OURS:
            run.ledger.entries.pop(id, None)
            refuse_unless_borrowable(self._resource, standing)
            self.borrowed = True
            return live
        decision = decide(self._resource, self._wanted, live, run.ledger.entries.get(id))
        if decision.change is not None:
            self.change = self.change or decision.change
            await run.begin(id, decision.change.action)
            if live is None or decision.diff is None:
                live = await self._create()
            elif decision.change.action == "replace":
                await self._replace()
                live = await self._create()
            else:
                live = await self._update(live, decision.diff)
        if live is not None:
            self.confirm(live)
        return live

    async def _observe(self, first: bool) -> Json | None:
        """The resource at rest, after whatever an earlier process or try began."""
        run, id = self._run, self._id
        entry = run.ledger.entries.get(id)
        if entry is None:
            # A PUT of a group would overwrite one that appeared meanwhile, so that is read again.
            if first and not id.is_a(GROUP_TYPE) and run.inventory.just_found_missing(id):
                return None
        elif entry.operation is not None:
            await run.begin(id, "update" if entry.applied else "create")
            try:
                await run.resume(id)
            except AzureError as error:
                # An old failure is tried once more: its cause may have been put right since.
                if error.retried:
                    raise
            else:
                entry.applied, entry.intent = entry.intent or entry.applied, None
                if entry.applied:
                    return await run.await_new(id)
        return await run.settle(id)

    async def _create(self) -> Json | None:
        run, id = self._run, self._id
        tried_before = id in run.ledger.entries
        headers = {"If-None-Match": "*"} if kinds.obeys_if_none_match(id) else {}
        intent = bodies.record(self._resource, self._wanted, None)
        run.ledger.entries[id] = Entry(self._needs, intent=intent)
        await run.ledger.flush()
        body = bodies.with_carried(self._wanted, self._resource.carried)
        try:
            reply = await run.client.start("PUT", id, body, headers, self._on_wait)
        except AzureError as error:
            if await self._is_granted_elsewhere(error):
                run.ledger.entries[id] = Entry(applied=intent, granted_elsewhere=True)
                self.change = None
                return None
            if error.status < 500 and not tried_before:
                del run.ledger.entries[id]  # Refused outright, so nothing came into being.
            error.transient = error.transient or await self._is_lag(error)
            raise
        if id.is_a(GROUP_TYPE) and reply.status == 200 and not tried_before:
            await self._yield_group()
        await run.follow(id, reply)
        return await self._read_back()

    async def _is_granted_elsewhere(self, error: AzureError) -> bool:
        if not grants.may_not_assign(self._id, error):
            return error.code == "RoleAssignmentExists"
        error.fix = grants.how_to_grant(self._id, self._wanted)
        return bool(await grants.is_granted(self._run.client, self._id, self._wanted))

    async def _is_lag(self, error: AzureError) -> bool:
        """Whether Azure misses a group or identity that exists: news of a new one takes a while."""
        said = error.message.lower()
        if error.code == "ResourceGroupNotFound":
            missed = [id for id in self._id.ancestors if id.is_a(GROUP_TYPE)]
        elif error.code == "FailedIdentityOperation" and "not found" in said:
            missed = [ResourceId(id) for id in self._needs if f"'{id.lower()}'" in said]
        else:
            return False
        return bool(missed) and all([await self._run.inventory.shared(id) for id in missed])

    async def _yield_group(self) -> None:
        """A 200 means that another process made the group since we looked, and has won.

        Groups take no If-None-Match, so our PUT has replaced the winner's id. With ours taken
        off again, the winner knows the group by its record and puts its id back.
        """
        owner = self._run.owner
        del self._run.ledger.entries[self._id]
        await self._run.client.start_tagging(self._id, "Delete", {owner.id_tag: owner.id})
        raise NotOurs(self._resource, adoptable=True)

    async def _read_back(self) -> Json:
        """What we just created, unless another process wrote over it."""
        run, id = self._run, self._id
        live = await self._result()
        self.confirm(live)
        standing = await run.standing(id, live)
        if standing is Standing.RIVAL and id.is_a(GROUP_TYPE):
            await run.client.clock.sleep(run.client.settings.poll_interval)  # See _yield_group.
            live = await self._result()
            standing = await run.standing(id, live)
        if standing is not Standing.OURS:
            del run.ledger.entries[id]
            raise NotOurs(self._resource, adoptable=standing is Standing.RIVAL)
        await run.ledger.flush()
        return live

    async def _replace(self) -> None:
        run, id = self._run, self._id
        run.ledger.entries[id] = Entry(self._needs)
        await run.ledger.flush()
        await run.follow(id, await run.client.start("DELETE", id, on_wait=self._on_wait))

    async def _update(self, live: Json, diff: Diff) -> Json:
        run, id = self._run, self._id
        entry = run.ledger.entries.setdefault(id, Entry(self._needs))
        # Until the outcome is known, it may use either what it did or what it will.
        entry.needs = sorted({*entry.needs, *self._needs})
        unfinished = entry.intent
        entry.applied = entry.applied or unfinished
        entry.intent = bodies.record(self._resource, self._wanted, entry.applied)
        await run.ledger.flush()
        headers = {"If-Match": live["etag"]} if live.get("etag") else {}
        failed = kinds.has_failed(live)
        try:
            if diff.only_tags and not failed:
                await self._retag(live.get("tags") or {}, diff.merged.get("tags") or {})
                return await self._result()
            if kinds.is_machine(id) and not failed:
                reply = await run.client.start("PATCH", id, diff.patch(), headers, self._on_wait)
            else:
                reply = await run.client.start("PUT", id, diff.merged, headers, self._on_wait)
        except AzureError as error:
            if error.status < 500 and not diff.only_tags:
                entry.intent = unfinished
            raise
        await run.follow(id, reply)
        return await self._result()

    async def _retag(self, old: Json, new: Json) -> None:
        run, id = self._run, self._id
        staying = {key.lower() for key in new}
        if removed := {key: value for key, value in old.items() if key.lower() not in staying}:
            reply = await run.client.start_tagging(id, "Delete", removed, self._on_wait)
            await run.follow(id, reply)
        if changed := {key: value for key, value in new.items() if old.get(key) != value}:
            reply = await run.client.start_tagging(id, "Merge", changed, self._on_wait)
            await run.follow(id, reply)

    async def _result(self) -> Json:
        live = await self._run.await_new(self._id)
        if live is None:
            raise ArmError(f"Azure does not show {self._id.label} yet", transient=True)
        if kinds.has_failed(live):
            raise AzureError(200, "Failed", f"Azure reports that {self._id.label} has failed")
        return live
