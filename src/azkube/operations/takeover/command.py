"""`plan` and `apply --adopt` for upstream's objects. With no folder, they are in place."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from azkube.api import labels
from azkube.api.errors import UserError
from azkube.api.kinds import from_json
from azkube.api.paths import dig
from azkube.check.clusters import is_made_by_controller
from azkube.check.findings import CheckFailed, has_errors
from azkube.core.topology.refusals import is_implied
from azkube.manifest.load import Manifest, load_objects
from azkube.operations.addon_check import AddonCheck
from azkube.operations.apply import Applied, carry_out
from azkube.operations.audience import Audience
from azkube.operations.move.copying import says_the_same
from azkube.operations.move.luggage import is_member
from azkube.operations.move.planning import surprises
from azkube.operations.move.staleness import unknown_machines
from azkube.operations.plan import ObjectChange, Plan, plan
from azkube.operations.preflight import concerned, preflight
from azkube.operations.proposal import Proposal
from azkube.operations.references import Bodies
from azkube.operations.session import Session, open_session
from azkube.operations.takeover import sources
from azkube.operations.takeover.conversion import ARRIVING, Conversion, convert, store_conversion
from azkube.operations.target import Target
from azkube.operations.topologies import require_expansions, stage_topologies, surplus
from azkube.operations.wishes import Wishes
from azkube.runtime.objects import key_of
from azkube.store.protocol import Key

_PAUSE_FIRST = (
    "the old management cluster must have paused the Cluster before azkube takes over, or the two "
    "undo each other's work. clusterctl unpauses it after an export, and azkube cannot see that"
)


async def plan_takeover(
    target: Target, audience: Audience, folder: Path | None, names: Sequence[str], wishes: Wishes
) -> Plan:
    async with open_session(target, audience, only_reads=True) as session:
        proposal = await _propose(session, folder, names, wishes)
    if not wishes.adopt and proposal.plan.objects:
        audience.note("this is what `azkube apply --adopt` would do to take over from CAPZ")
    return proposal.plan


async def take_over(
    target: Target,
    audience: Audience,
    folder: Path | None,
    names: Sequence[str],
    wishes: Wishes,
    timeout: float | None,
) -> Applied:
    if not wishes.adopt:
        raise UserError(
            "these objects are of a cluster that another Cluster API manages",
            state="nothing was changed",
            fix="look at `azkube plan` of them, pause the Cluster there, and add --adopt",
        )
    async with open_session(target, audience) as session:
        if await target.home.is_provider_only():
            raise UserError(
                "upstream Cluster API keeps the machines here, and azkube is only its provider",
                state="nothing was changed",
                fix=f"to replace CAPZ alone, annotate the Cluster with {labels.ADOPT}=true; to "
                "replace both, first run `azkube install --controllers all --replace-crds`",
            )
        return await carry_out(session, await _propose(session, folder, names, wishes), timeout)


async def _propose(
    session: Session, folder: Path | None, names: Sequence[str], wishes: Wishes
) -> Proposal:
    raw: Bodies = sources.read(folder) if folder else session.bodies
    await session.lock(_chosen(raw, names, in_place=folder is None), "apply")
    stored = dict(session.bodies)
    raw = raw if folder else stored
    due = [key for key in session.clusters if _is_due(key, raw, stored, session.audience, folder)]
    if not folder:
        raw = sources.parts_of(due, raw)
    elif due != sorted(key for key in raw if key.kind == "Cluster"):
        raw = _without_others(raw, due)
    conversion = await convert(raw, due, in_place=folder is None)
    _refuse_clashes(conversion, stored)
    # What another cluster has brought, such as an identity, stays as it is.
    new = {k: body for k, body in conversion.bodies.items() if not folder or k not in stored}
    taken = stored | new | {key: conversion.bodies[key] for key in due}
    wanted = dict(taken)
    stage_topologies(due, wanted)  # As the Cluster's controller will.

    await session.connect()
    manifest = _as_written(conversion, taken)
    findings = await preflight(
        session,
        manifest,
        taken,
        wanted,
        wishes.ignored,
        skip_checks=wishes.skip_checks,
        command="plan" if session.only_reads else "apply",
    )
    if has_errors(findings):
        raise CheckFailed(findings)
    require_expansions(due, wanted)
    session.audience.show_findings(findings)
    for note in (*sources.notes_on_others(raw), *conversion.notes):
        session.audience.note(note)
    if folder and due:
        for key in due:
            await _require_recent(session, key, taken, wishes)
        for note in (*surprises(new, conversion.bodies, stored), _PAUSE_FIRST):
            session.audience.note(note)
    planned = await plan(
        taken, wanted, session.clusters, session.access, session.workloads, surplus(due, wanted)
    )
    planned.findings = findings
    planned.objects = [
        ObjectChange("update" if key in stored else "create", key) for key in sorted({*new, *due})
    ]
    addons = AddonCheck(session.target, manifest, [], wanted, wanted, wishes.ignored)
    return Proposal(
        planned, stored, wanted, [], addons, lambda store: store_conversion(store, conversion)
    )


async def _require_recent(session: Session, cluster: Key, bodies: Bodies, wishes: Wishes) -> None:
    if unknown := await unknown_machines(cluster, bodies, session.access):
        what = f"Azure has machines of cluster {cluster.name} that the directory lacks"
        names = ", ".join(each.name for each in unknown)
        if not wishes.skip_checks:
            raise UserError(
                what,
                cause=f"{names} would be left unmanaged, and put out of etcd if in it",
                state="nothing was changed",
                fix="export again, into an empty directory; if CAPZ has lost track of them too, "
                "delete them, or use `apply --adopt --skip-checks`",
                reason="StaleExport",
            )
        session.audience.note(f"{what}: {names}")


def _chosen(raw: Bodies, names: Sequence[str], *, in_place: bool) -> list[Key]:
    clusters = [key for key in raw if key.kind == "Cluster"]
    if in_place:
        taken = (key for key in clusters if _mark(raw, key))
        clusters = [*sources.clusters_in_place(raw), *taken]
    words = {key: {key.name, f"{key.namespace}/{key.name}"} for key in clusters}
    unknown = set(names).difference(*words.values())
    if unknown or not clusters:
        raise UserError(
            f"there is no cluster {min(unknown)!r} of CAPZ's here"
            if unknown
            else "there is no cluster here that CAPZ has built",
            cause=f"there are: {', '.join(sorted(k.name for k in clusters))}" if clusters else "",
            fix="give -f with a manifest or clusterctl's directory, or --kubeconfig for the "
            "management cluster",
        )
    return [key for key in clusters if not names or words[key] & {*names}]


def _mark(bodies: Bodies, cluster: Key) -> str:
    return dig(bodies[cluster], "metadata", "annotations", labels.TAKEN_OVER) or ""


def _is_due(key: Key, raw: Bodies, stored: Bodies, audience: Audience, folder: Path | None) -> bool:
    """Once taken over a cluster moves on, and the directory must not bring its past back."""
    if key not in stored:
        return True
    mark, uid = _mark(stored, key), raw[key]["metadata"].get("uid")
    if mark == f"{ARRIVING}{uid}" or not (folder or mark):
        return True
    if mark == uid or not folder:
        audience.note(f"cluster {key.name} has been taken over already; its stored objects count")
        return False
    is_original = stored[key]["metadata"]["uid"] == uid
    raise UserError(
        f"there is a cluster {key.name} here already",
        state="nothing was changed",
        fix="leave out -f to take it over in place"
        if is_original
        else f"use another home, or first forget that one: `azkube delete {key.name} --orphan`",
    )


def _refuse_clashes(conversion: Conversion, stored: Bodies) -> None:
    if conversion.in_place or stored.keys() & conversion.clusters:
        return
    for key in sorted(conversion.bodies.keys() & stored.keys()):
        if not says_the_same(conversion.bodies[key], stored[key]):
            raise UserError(
                f"there is a {key} in namespace {key.namespace} here already, with other content",
                state="nothing was changed",
                fix="make the two the same, rename the one in the directory, or use another home",
            )


def _without_others(raw: Bodies, clusters: Sequence[Key]) -> Bodies:
    """References are followed in the hub versions, whatever version the files have."""
    known = {key: body for key, body in raw.items() if sources.is_known(body)}
    hubs = (each.object for each in load_objects(known.values()).documents)
    specs = {key_of(each): each.to_json().get("spec", {}) for each in hubs}
    known = {key: body | {"spec": specs.get(key, {})} for key, body in known.items()}
    others = {k: b for k, b in raw.items() if any(is_member(b, each) for each in clusters)}
    return others | {key: raw[key] for key in sources.parts_of(clusters, known)}


def _as_written(conversion: Conversion, wanted: Bodies) -> Manifest:
    """The objects that a person wrote, as they are to be stored. The rules are for those."""
    keys = set(concerned(Manifest(), wanted, conversion.clusters))
    documents = [
        replace(each, object=from_json(wanted[key]))
        for each in conversion.manifest.documents
        if (key := key_of(each.object)) in keys
        and key.kind not in ("Secret", "AzureMachinePoolMachine")
        and not (is_implied(wanted[key]) or dig(wanted[key], "spec", "topology"))
        and not (key.kind.startswith("Machine") and is_made_by_controller(each.object))
    ]
    return Manifest(documents, others=conversion.manifest.others)
