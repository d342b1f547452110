"""`delete --by-tags`: remove from Azure a cluster whose stored state is lost."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from azkube.api.errors import TransientError, UserError
from azkube.api.labels import CLUSTER_ID
from azkube.api.paths import dig
from azkube.arm.errors import ArmError
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Kept, Progress
from azkube.arm.session import Azure
from azkube.operations.audience import Audience
from azkube.operations.plan import Plan
from azkube.operations.target import Target
from azkube.provider.by_tags import Found, Rebuilt, find, mark_disks, rebuild
from azkube.provider.locks import require_unlocked

_UNCHANGED = "nothing was deleted"


@dataclass(frozen=True)
class Whereabouts:
    subscription: str | None
    group: str | None
    cluster_id: str | None


@dataclass
class Swept:
    deleted: list[ResourceId] = field(default_factory=list)
    kept: list[Kept] = field(default_factory=list)


async def delete_by_tags(
    target: Target,
    audience: Audience,
    name: str,
    where: Whereabouts,
    *,
    volumes: bool,
    timeout: float | None,
) -> Swept:
    account = target.account(where.subscription)
    if not account.subscription:
        fix = "add --subscription, set AZURE_SUBSCRIPTION_ID, or `az login`"
        raise UserError("no subscription is known in which to look", fix=fix)
    async with target.access() as access:
        azure = access.personal(account.subscription, account.cloud)
        with _explained(name, _UNCHANGED):
            found = await find(azure, name, where.group)
            if found.is_partial:
                audience.note(f"you may not list the subscription: only {where.group} was searched")
            if (cluster_id := _choose(found, name, where)) is None:
                looked = f"nothing in subscription {account.subscription} has its tags"
                narrowed = " and fits -g or --cluster-id" if found.by_id else ""
                audience.note(f"{looked}{narrowed}; --subscription looks in another")
                return Swept()
            await _require_lost(target, name, cluster_id)
            rebuilt = await rebuild(
                azure, name, cluster_id, found.by_id[cluster_id], volumes=volumes
            )
            plan = await _plan(azure, rebuilt)
        await require_unlocked(f"cluster {name}", plan.changes, azure)
        for warning in rebuilt.warnings:
            audience.note(warning)
        if not plan.changes:
            return Swept([], plan.kept)
        audience.show_plan(plan)
        audience.note("a home that still runs this cluster would build it again: delete it there")
        audience.confirm(f"Delete these resources of cluster {name} (id {cluster_id})?")

        async def tell(progress: Progress) -> None:
            if progress.state == "started":
                audience.note(f"deleting {progress.id.label}")

        # Just what was shown: what the plan kept is not looked at again.
        for each in plan.kept:
            rebuilt.ledger.entries.pop(each.id, None)
        with _explained(name, "part of it may be deleted; the same command finds the rest"):
            async with asyncio.timeout(timeout):
                await mark_disks(azure.client, rebuilt)
                done = await azure.engine.destroy([], rebuilt.ledger, rebuilt.owner, tell)
        return Swept([each.id for each in done.changes], [*plan.kept, *done.kept])


async def _plan(azure: Azure, rebuilt: Rebuilt) -> Plan:
    going = await azure.engine.plan_destroy([], rebuilt.ledger, rebuilt.owner)
    staying = {each.id for each in going.kept}
    # An identity that stays keeps its roles.
    roles = [
        id
        for id, holder in rebuilt.holders.items()
        if holder in staying and id.is_a("Microsoft.Authorization/roleAssignments")
    ]
    kept = [Kept(id, f"{rebuilt.holders[id].label} stays, and has this role") for id in roles]
    changes = [each for each in going.changes if each.id not in roles]
    return Plan(changes=changes, kept=[*rebuilt.kept, *going.kept, *kept])


def _choose(found: Found, name: str, where: Whereabouts) -> str | None:
    groups = {
        id: sorted({(each.group or "").lower() for each in resources})
        for id, resources in found.by_id.items()
        if where.cluster_id in (None, id)
    }
    if where.group:
        groups = {id: names for id, names in groups.items() if where.group.lower() in names}
    ids = sorted(id for id in groups if id)
    if len(ids) > 1:
        raise UserError(
            f"{len(ids)} clusters named {name} are in this subscription",
            cause="; ".join(f"id {id} in {', '.join(groups[id])}" for id in ids),
            state=_UNCHANGED,
            fix="choose one with -g GROUP or --cluster-id ID",
            reason="Ambiguous",
        )
    if not ids and groups:
        raise UserError(
            f"the cluster {name} in {', '.join(groups[''])} was not made by azkube",
            cause="its resources have no cluster id, so they cannot be told from a namesake's",
            state=_UNCHANGED,
            fix="delete it with the tool that made it, or take it over first",
            reason="NotOurs",
        )
    return ids[0] if ids else None


async def _require_lost(target: Target, name: str, cluster_id: str) -> None:
    known = False
    with suppress(UserError):  # A damaged file is one way to lose the state.
        clusters = (body for body in await target.home.snapshot() if body["kind"] == "Cluster")
        known = any(dig(b, "metadata", "annotations", CLUSTER_ID) == cluster_id for b in clusters)
    if known:
        raise UserError(
            f"the state of cluster {name} is not lost",
            cause=f"{target.home.name} has it, and knows more than its tags tell",
            state=_UNCHANGED,
            fix="leave out --by-tags; or first forget the cluster with `delete --orphan`",
        )


@contextmanager
def _explained(name: str, state: str) -> Iterator[None]:
    what = f"cannot delete cluster {name} by its tags"
    try:
        yield
    except TimeoutError:
        raise UserError(what, cause="the time is up", state=state) from None
    except ArmError as error:
        if error.transient:
            raise TransientError(str(error)) from error
        cause = f"{error.id.label}: {error}" if error.id else str(error)
        raise UserError(what, cause=cause, state=state, fix=error.fix) from error
