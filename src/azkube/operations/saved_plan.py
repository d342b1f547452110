"""`plan`, and `apply --plan`: plan afresh, and go on only if that gives the plan that was saved."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from azkube.api.errors import UserError
from azkube.api.labels import LEDGER
from azkube.api.paths import dig
from azkube.api.pools import MODEL_DATA_HASH
from azkube.arm.ids import ResourceId
from azkube.core.merge import APPLIED_FIELDS
from azkube.manifest.load import Manifest
from azkube.operations import plan_file
from azkube.operations.admission import require_objects
from azkube.operations.audience import Audience
from azkube.operations.plan import Plan
from azkube.operations.plan_inputs import Inputs
from azkube.operations.proposal import located, propose, take_clusters, written_keys
from azkube.operations.references import parts_of_clusters
from azkube.operations.session import Session, open_session
from azkube.operations.staging import staged
from azkube.operations.state import annotated, is_deleting
from azkube.operations.target import Target
from azkube.operations.tree import State
from azkube.operations.wishes import Wishes
from azkube.store.protocol import Json

if TYPE_CHECKING:
    from azkube.operations.apply import Applied

_MOST_NAMED = 10


async def plan_files(
    target: Target, audience: Audience, files: Sequence[str], wishes: Wishes, out: Path | None
) -> Plan:
    if out:
        plan_file.refuse_to_overwrite(out)
    inputs, manifest = Inputs.read(files, target.variables, target.env_file)
    require_objects(manifest, files)
    with located(manifest):
        async with open_session(target, audience, only_reads=True) as session:
            await take_clusters(session, manifest)
            planned = (await propose(session, manifest, wishes)).plan
            state = _fingerprints(session, manifest) if out else None
    if out:
        saved = {"inputs": asdict(inputs), "wishes": asdict(wishes), "state": state}
        plan_file.write(out, target, saved | {"plan": planned.to_json()})
    return planned


async def apply_saved(
    target: Target, audience: Audience, path: Path, timeout: float | None
) -> "Applied":
    from azkube.operations.apply import carry_out

    saved = plan_file.read(path, target)
    inputs = Inputs(**saved["inputs"])
    _refuse(path, "the manifest", inputs.changes(target.variables))
    manifest = inputs.manifest()
    with located(manifest):
        async with open_session(target, audience) as session:
            await take_clusters(session, manifest)
            moved = list(_state_changes(saved["state"], _fingerprints(session, manifest)))
            # With the plan's objects already stored, this may be the rest of an interrupted run.
            stores = saved["plan"]["objects"] or saved["plan"]["machines"]
            if not stores or staged(manifest, session.bodies) != session.bodies:
                _refuse(path, "the stored state", moved)
            proposal = await propose(session, manifest, Wishes(**saved["wishes"]))
            now = json.loads(json.dumps(proposal.plan.to_json()))
            if moved:
                if any(_beyond(saved["plan"], now)):
                    _refuse(path, "the stored state", moved)
                if proposal.plan.is_empty and all(t.state is State.READY for t in session.trees()):
                    _refuse(path, "the stored state", ["all of this plan is applied already"])
                audience.note("this plan was begun earlier; what follows is the rest of it")
            else:
                _refuse(path, "Azure", _azure_changes(saved["plan"], now))
                if any(saved["plan"][part] != now[part] for part in ("objects", "machines")):
                    _refuse(path, "the stored state", ["other objects or machines would change"])
            return await carry_out(session, proposal, timeout, is_agreed=True)


def _refuse(path: Path, what: str, causes: Iterable[str]) -> None:
    if found := list(causes):
        more = [f"and {len(found) - _MOST_NAMED} more"] * (len(found) > _MOST_NAMED)
        raise UserError(
            f"the plan {path} is stale: {what} has changed since it was made",
            cause="\n".join([*found[:_MOST_NAMED], *more]),
            state="nothing was changed",
            fix=plan_file.PLAN_AGAIN,
            reason="StalePlan",
        )


def _fingerprints(session: Session, manifest: Manifest) -> dict[str, str]:
    """Of the stored objects that the plan rests on, without what a run with no news rewrites."""
    bodies, parts = session.bodies, parts_of_clusters(session.bodies, session.clusters)
    written = written_keys(manifest)
    keys = written.union(*(parts.get(key, ()) for key in session.clusters))
    found = {}
    for key in sorted(keys & bodies.keys()):
        body = annotated(annotated(bodies[key], LEDGER, None), MODEL_DATA_HASH, None)
        is_applied = dig(body, "metadata", "annotations", APPLIED_FIELDS) or key in written
        if key.kind == "Machine" or is_applied:
            metadata = [body["metadata"].get(each) for each in ("uid", "labels", "annotations")]
            content = [body.get(each) for each in ("spec", "data", "binaryData")]
            text = json.dumps([metadata, content, is_deleting(body)], sort_keys=True)
            found[f"{key} in {key.namespace}"] = hashlib.sha256(text.encode()).hexdigest()
    return found


def _state_changes(then: dict[str, str], now: dict[str, str]) -> Iterator[str]:
    for name in then | now:
        if then.get(name) != now.get(name):
            fate = "is new" if name not in then else "has changed" if name in now else "is gone"
            yield f"{name} {fate}"


def _by_id(plan: Json) -> dict[ResourceId, Json]:
    return {ResourceId(change["id"]): change for change in plan["changes"]}


def _azure_changes(saved: Json, fresh: Json) -> Iterator[str]:
    then, now = _by_id(saved), _by_id(fresh)
    for id in then | now:
        if id not in now:
            yield f"{id.label} needs no {then[id]['action']} any more"
        elif id not in then or then[id]["action"] != now[id]["action"]:
            yield f"{id.label}: the plan has no {now[id]['action']} of it, but {now[id]['why']}"
        else:
            old, new = then[id]["fields"], now[id]["fields"]
            paths = {each["path"] for each in old + new if (each in old) != (each in new)}
            if paths:
                yield f"{id.label} differs in {', '.join(sorted(paths))}"
    for id in sorted({*fresh["vanished"]} - {*saved["vanished"]}):
        yield f"{ResourceId(id).label} was deleted outside azkube"


def _beyond(saved: Json, rest: Json) -> Iterator[bool]:
    """For each thing that is left to do: whether it is more than the saved plan has."""
    then = _by_id(saved)
    for id, change in _by_id(rest).items():
        planned = then.get(id, {"action": None})
        if planned["action"] in ("create", "replace"):
            # A write that was cut short may have left it in any state.
            yield planned["action"] == "create" and change["action"] == "delete"
        else:
            same = planned["action"] == change["action"]
            yield not same or any(each not in planned["fields"] for each in change["fields"])
    yield any(
        each["action"] != "delete" or each not in saved["objects"] for each in rest["objects"]
    )
    yield bool(_machine_names(rest) - _machine_names(saved))
    yield bool({*rest["vanished"]} - {*saved["vanished"]})


def _machine_names(plan: Json) -> set[str]:
    return {name for m in plan["machines"] for name in (m["name"], m["replacement"]) if name}
