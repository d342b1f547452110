"""`apply`: store a manifest's objects, once all that can be known speaks for it, and build them."""

from collections.abc import Sequence
from dataclasses import dataclass

from azkube.api.errors import UserError, as_one
from azkube.manifest.load import Manifest
from azkube.operations.admission import read_manifest
from azkube.operations.audience import Audience
from azkube.operations.plan import Plan
from azkube.operations.proposal import Proposal, located, propose, take_clusters
from azkube.operations.pruning import prune
from azkube.operations.references import Bodies, parts_of_clusters
from azkube.operations.session import Session, open_session
from azkube.operations.staging import commit
from azkube.operations.stall import Stall
from azkube.operations.state import is_paused
from azkube.operations.target import Target
from azkube.operations.tree import Branch, State
from azkube.operations.wishes import Wishes
from azkube.runtime.report import Report
from azkube.store.protocol import Key
from azkube.workload.helm import Installer


@dataclass(frozen=True)
class Applied:
    plan: Plan
    trees: list[Branch]
    missing: dict[Key, list[str]]
    """For a cluster that is built but cannot be Ready: the add-ons that it lacks."""
    paused: list[Key]
    needs_manager: list[str]


async def apply_files(
    target: Target, audience: Audience, files: Sequence[str], wishes: Wishes, timeout: float | None
) -> Applied:
    manifest = read_manifest(files, target.variables)
    with located(manifest):
        async with open_session(target, audience) as session:
            return await apply(session, manifest, wishes, timeout)


async def apply(
    session: Session, manifest: Manifest, wishes: Wishes, timeout: float | None
) -> Applied:
    await take_clusters(session, manifest)
    return await carry_out(session, await propose(session, manifest, wishes), timeout)


async def carry_out(
    session: Session, proposal: Proposal, timeout: float | None, *, is_agreed: bool = False
) -> Applied:
    planned, wanted = proposal.plan, proposal.wanted
    session.audience.show_plan(planned)
    if planned.refusals:
        raise as_one(planned.refusals)
    if (planned.objects or planned.changes or planned.machines) and not is_agreed:
        session.audience.confirm("Make these changes?")
    installer = await session.target.installer(is_needed=_has_addons(session.clusters, wanted))
    session.audience.show_findings(await proposal.addons.finish())
    if proposal.commit:
        await proposal.commit(session.store)
    else:
        await commit(session.store, proposal.stored, wanted)
    await session.objects.cache.refresh()
    return await _build(session, installer, proposal, timeout)


def _has_addons(clusters: list[Key], bodies: Bodies) -> bool:
    parts = parts_of_clusters(bodies, clusters)
    active = (cluster for cluster in clusters if not is_paused(bodies[cluster]))
    return any(key.kind.startswith("Helm") for cluster in active for key in parts[cluster])


async def _build(
    session: Session, installer: Installer, proposal: Proposal, timeout: float | None
) -> Applied:
    planned = proposal.plan
    paused = [key for key in session.clusters if is_paused(session.bodies[key])]
    stalls = {key: Stall(session, key) for key in session.clusters if key not in paused}
    missing: dict[Key, list[str]] = {}

    async def is_done(report: Report) -> bool:
        trees = [tree for tree in session.trees() if tree.key in stalls]
        if not report.busy:
            _refuse_to_await_paused(trees, session.bodies)
        for tree in trees:
            await stalls[tree.key].tell_of_addons(tree)
            missing[tree.key] = await stalls[tree.key].missing_addons(tree)
        if not await prune(session, proposal, trees, [key for key in missing if missing[key]]):
            return False
        return all(
            report.has_seen_all if missing[tree.key] else _is_ready(tree, report) for tree in trees
        )

    note = session.audience.note
    async with session.reconciler(installer, lambda notice: note(str(notice))) as reconciler:
        await session.wait(reconciler, until=is_done, outgoing=planned.outgoing, timeout=timeout)
    needs = [need for key in stalls for need in await session.unmet_needs(key)]
    return Applied(planned, session.trees(), missing, paused, needs)


def _refuse_to_await_paused(trees: list[Branch], bodies: Bodies) -> None:
    for branch in (branch for tree in trees for branch in tree.walk()):
        if branch.state is not State.READY and is_paused(bodies[branch.key]):
            raise UserError(
                f"{branch.ref} is paused, so its cluster cannot become Ready",
                state="the objects and the work done so far are stored",
                fix="apply its manifest with the pause removed",
            )


def _is_ready(tree: Branch, report: Report) -> bool:
    """Ready by what this run has seen, and not only by what an earlier one stored."""
    troubled = report.retrying | report.failures.keys()
    return (
        tree.state is State.READY
        and not report.busy
        and not any(branch.key in troubled for branch in tree.walk())
        and all(branch.state is not State.DELETING for branch in tree.walk())
    )
