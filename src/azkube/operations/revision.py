"""Editing stored objects with no manifest, for `scale` and `upgrade`, with `apply`'s checks."""

import time
from collections.abc import Iterator
from dataclasses import replace

from azkube.api.errors import UserError, as_one
from azkube.api.kinds import from_json
from azkube.check.findings import CheckFailed, has_errors
from azkube.check.sites import Command
from azkube.core import unsupported as core
from azkube.manifest.load import Manifest
from azkube.operations.addon_check import AddonCheck
from azkube.operations.apply import Applied, carry_out
from azkube.operations.beneath import refused_topology
from azkube.operations.plan import Plan
from azkube.operations.preflight import preflight
from azkube.operations.proposal import Proposal, plan_in, refuse_if_deleting
from azkube.operations.references import Bodies
from azkube.operations.session import Session
from azkube.operations.state import find_cluster
from azkube.operations.topologies import require_expansions, revised
from azkube.operations.wishes import Wishes
from azkube.provider import unsupported as provider
from azkube.runtime.merge import merge
from azkube.store.protocol import Json, Key


async def take_cluster(session: Session, name: str, namespace: str | None, command: str) -> Key:
    await session.lock([find_cluster(session.bodies.values(), name, namespace)], command)
    # Its last holder may have deleted it meanwhile.
    cluster = find_cluster(session.bodies.values(), name, session.clusters[0].namespace)
    refuse_if_deleting([cluster], set(), session.bodies)
    refusal = refused_topology([cluster], (), session.bodies)
    if refusal and await session.target.home.is_run_by_upstream():
        raise refusal
    return cluster


def with_field(body: Json, path: str, value: object) -> Json:
    step, _, rest = path.partition(".")
    return body | {step: with_field(body.get(step, {}), rest, value) if rest else value}


async def revise(
    session: Session,
    edited: Bodies,
    wishes: Wishes,
    timeout: float | None,
    command: Command = "apply",
    afterwards: Bodies | None = None,
) -> Applied:
    """For a session that is connected. The edits are stored in one transaction.

    Those in `afterwards` are checked and planned with them, and stored once they are carried out.
    """
    stored, later = dict(session.bodies), afterwards or {}
    first = revised(session.clusters, stored, edited)
    wanted = {**first, **later}
    if refusals := [error for key in edited for error in _refusals(key, stored[key], wanted[key])]:
        raise as_one(refusals)
    findings = await preflight(
        session,
        Manifest(),
        stored,
        wanted,
        wishes.ignored,
        skip_checks=wishes.skip_checks,
        command=command,
    )
    if has_errors(findings):
        raise CheckFailed(findings)
    require_expansions(session.clusters, wanted)
    checked = [] if wishes.skip_checks else session.clusters
    addons = AddonCheck(session.target, Manifest(), checked, stored, wanted, wishes.ignored)
    findings = await addons.joined_to(findings)
    session.audience.show_findings(findings)
    planned = await plan_in(session, stored, wanted)
    planned.findings = findings
    started = time.monotonic()
    applied = await carry_out(session, Proposal(planned, stored, first, [], addons), timeout)
    if not later:
        return applied
    now = dict(session.bodies)
    last = now | {key: merge(stored[key], later[key], now[key]) for key in later}
    nothing_new = AddonCheck(session.target, Manifest(), [], now, last, wishes.ignored)
    rest = Proposal(Plan(), now, last, [], nothing_new)
    left = timeout and max(timeout - (time.monotonic() - started), 1)
    return replace(await carry_out(session, rest, left), plan=planned)


def _refusals(key: Key, before: Json, after: Json) -> Iterator[UserError]:
    old, new = from_json(before), from_json(after)
    for half in (core, provider) if before != after else ():
        for each in (*half.refused_fields(new), *half.refused_edits(old, new)):
            yield UserError(
                f"cannot change {key}",
                cause=each.cause,
                field=f"{key} {each.path}",
                state="nothing was changed",
                fix=each.fix,
            )
