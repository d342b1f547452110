"""From a manifest to a checked plan: the steps that `plan`, `apply` and `create` share."""

from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from azkube.api.cluster import Cluster
from azkube.api.errors import UserError
from azkube.api.labels import ADOPT, secret_name
from azkube.arm.snapshot import reading_once
from azkube.check.findings import CheckFailed, has_errors
from azkube.manifest.load import Manifest
from azkube.operations.addon_check import AddonCheck
from azkube.operations.admission import locate
from azkube.operations.beneath import chart_notes, refused_topology
from azkube.operations.dropped import find_dropped, leaving, remember_loose
from azkube.operations.plan import Plan, plan
from azkube.operations.preflight import preflight
from azkube.operations.references import Bodies, parts_of_clusters
from azkube.operations.session import Session
from azkube.operations.staging import staged
from azkube.operations.state import annotated, is_deleting, is_managed
from azkube.operations.topologies import require_expansions, surplus, withheld_edits
from azkube.operations.wishes import Wishes
from azkube.runtime.objects import key_of
from azkube.store.protocol import Json, Key, Store


@dataclass(frozen=True)
class Proposal:
    plan: Plan
    stored: Bodies
    wanted: Bodies
    pruned: list[Key]
    """Still in `wanted`: they go once what takes their place is there."""
    addons: AddonCheck
    commit: Callable[[Store], Awaitable[None]] | None = None
    """For objects that must be stored in an order of their own."""


@contextmanager
def located(manifest: Manifest) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        locate(error, manifest)
        raise


async def take_clusters(session: Session, manifest: Manifest) -> None:
    """Those that any of the manifest's objects is part of."""
    if not manifest.problems:
        written = written_keys(manifest)
        parts = parts_of_clusters(staged(manifest, session.bodies))
        await session.lock((key for key in parts if parts[key] & written), "apply")


def written_keys(manifest: Manifest) -> set[Key]:
    return {key_of(document.object) for document in manifest.documents}


async def propose(session: Session, manifest: Manifest, wishes: Wishes) -> Proposal:
    """For a session that has taken the manifest's clusters. Nothing is stored."""
    with reading_once():
        return await _propose(session, manifest, wishes)


async def _propose(session: Session, manifest: Manifest, wishes: Wishes) -> Proposal:
    written, stored = written_keys(manifest), dict(session.bodies)
    refuse_if_deleting(session.clusters, written, stored)
    by_kubectl = await session.target.home.sent_by_kubectl(sorted(written & stored.keys()))
    wanted = staged(manifest, stored, by_kubectl)
    refusal = None
    if is_beneath := await session.target.home.is_run_by_upstream():
        refusal = refused_topology(session.clusters, written, wanted)
        refusal = refusal or refused_topology(session.clusters, (), stored)
    if refusal and not session.only_reads:
        raise refusal
    dropped = [] if manifest.problems else find_dropped(written, stored, wanted)
    pruned = [*leaving(dropped, stored, prune=wishes.prune), *surplus(session.clusters, wanted)]

    await session.connect()
    findings = await preflight(
        session,
        manifest,
        stored,
        {key: body for key, body in wanted.items() if key not in pruned},
        wishes.ignored,
        skip_checks=wishes.skip_checks,
        command="plan" if session.only_reads else "apply",
    )
    if has_errors(findings):
        raise CheckFailed(findings)
    require_expansions(session.clusters, wanted)

    notes = withheld_edits(session.clusters, wanted)
    for cluster in (key for key in session.clusters if key in written):
        if is_managed(wanted[cluster]) and not wishes.cni:  # Which `stage_addons` refuses.
            continue
        from azkube.operations.addons import stage_addons

        notes += stage_addons(cluster, written, stored, wanted, wishes, session.target.variables)
    kept = {key: body for key, body in wanted.items() if key not in pruned}
    notes += chart_notes(session.clusters, kept) if is_beneath else []
    checked = [] if wishes.skip_checks else session.clusters
    addons = AddonCheck(session.target, manifest, checked, stored, kept, wishes.ignored)
    findings = await addons.joined_to(findings)
    session.audience.show_findings(findings)
    for note in notes:
        session.audience.note(note)
    remember_loose(written, (each.key for each in dropped), wanted)
    if wishes.adopt:
        await _adopt(session, stored, wanted)
    planned = await plan_in(session, stored, wanted, pruned)
    planned.findings = findings
    if refusal:
        planned.refusals.append(refusal)
    planned.dropped = [each for each in dropped if each.key not in pruned]
    return Proposal(planned, stored, wanted, pruned, addons)


def refuse_if_deleting(clusters: list[Key], written: set[Key], stored: Bodies) -> None:
    going = {key for key in written if key in stored and is_deleting(stored[key])}
    for cluster in clusters:
        # The identity goes after its cluster, so it may be all that is left.
        if is_deleting(stored[cluster]) if cluster in stored else going:
            raise UserError(
                f"cluster {cluster.name} is partly deleted",
                state="nothing was changed",
                fix=f"finish with `azkube delete {cluster.name}`, then run this command again",
            )
    if going and clusters:
        raise UserError(
            f"{min(going)} is partly deleted",
            state="nothing was changed",
            fix="finish by applying the manifest without it, then put it back; to end a blocked "
            "drain, give it with a drain timeout to `azkube delete -f`",
        )


async def _adopt(session: Session, stored: Bodies, wanted: dict[Key, Json]) -> None:
    """Mark for adoption the clusters that are refused without it, and no others."""
    for key in session.clusters:
        try:
            await plan(stored, wanted, [key], session.access, session.workloads)
        except UserError:
            wanted[key] = annotated(wanted[key], ADOPT, "true")
            await plan(stored, wanted, [key], session.access, session.workloads)
            require_keys(key, wanted)


async def plan_in(
    session: Session, stored: Bodies, wanted: Bodies, pruned: Collection[Key] = ()
) -> Plan:
    is_beneath = await session.target.home.is_provider_only()
    means = (session.access, session.workloads)
    return await plan(stored, wanted, session.clusters, *means, pruned, is_beneath=is_beneath)


def require_keys(cluster: Key, wanted: Bodies) -> None:
    if is_managed(wanted[cluster]):
        return
    missing = [
        purpose
        for purpose in ("ca", "etcd", "proxy", "sa")
        if Key("Secret", cluster.namespace, secret_name(cluster.name, purpose)) not in wanted
    ]
    if missing:
        from azkube.core.credentials import lost_keys

        raise lost_keys(Cluster.from_json(wanted[cluster]), missing) from None
