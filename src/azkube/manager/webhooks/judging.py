"""The findings of `check` and the refusals of `apply`, for one object on its way in. Pure."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.defaults import with_defaults
from azkube.api.kinds import CORE, from_json
from azkube.api.paths import dig, format_path
from azkube.check.findings import Finding, in_order
from azkube.check.offline import check_offline
from azkube.check.rules.refusals import REFUSED_EDIT, UNSUPPORTED_FIELD
from azkube.check.switches import refusal
from azkube.check.world import World
from azkube.core.topology.refusals import is_implied
from azkube.manager.webhooks.bodies import in_hub, modelled
from azkube.manifest.load import PATCHABLE, Position, load_objects
from azkube.operations.admission import refusals
from azkube.operations.preflight import with_refusals
from azkube.operations.references import Bodies, references
from azkube.operations.topologies import stage_topologies, with_topology
from azkube.operations.topology_admission import topology_refusals
from azkube.runtime.cache import cluster_key
from azkube.store.protocol import Key

# They say that another object is not there, and it may be the next to arrive.
ABSENCES = frozenset(
    {"dangling-reference", "missing-cluster-class", "missing-secret", "missing-etcd-secret"}
)
_WARN_OF_ABSENCE = ("aso-owner", "aks-no-system-pool")


def judge(body: Json, old: Json | None, around: Bodies, *, provider_only: bool) -> list[Finding]:
    """`body` and `old` are in the person's version. What `old` has too is no finding."""
    before = _stored(old)
    findings = _findings(body, before, around)
    if old and findings:
        known = {_identity(each) for each in _findings(old, before, around)}
        findings = [f for f in findings if _identity(f) not in known or _is_undone(f, body)]
    findings = [f for f in findings if f.severity == "error" or f.rule not in _WARN_OF_ABSENCE]
    if provider_only and before:
        findings += _template_edit(body, before)
    if not old and _has_maker(body):
        # A controller's copy, or part of a cluster that is being restored. Its source was judged.
        findings = [replace(f, severity="warning") if _is_readable(f) else f for f in findings]
    return findings


def _stored(body: Json | None) -> Json | None:
    with suppress(ValueError):
        return modelled(in_hub(body)).to_json() if body else None
    return None


def _findings(body: Json, before: Json | None, around: Bodies) -> list[Finding]:
    manifest, key = load_objects([body]), Key.of(body)
    after = None if manifest.problems else _stored(body)
    if after is None:
        return _own(check_offline(World(manifest), ABSENCES), key)
    # The person's version has no room for all that the hub may hold.
    manifest.documents[0] = replace(manifest.documents[0], object=from_json(after))
    stored = {**around, **({key: before} if before else {})}
    wanted = {**around, key: after}
    if _awaits_patch(after) and not around:
        return []  # Only its patched copies run, and its class has yet to come.
    topologies = with_topology(wanted, wanted)
    clusters = [each for each in topologies if _is_whole(each, wanted)]
    stage_topologies(clusters, wanted)
    refused = list(refusals(manifest, stored, wanted))
    for each in topology_refusals(manifest, clusters, stored, wanted):
        # It is undone rather than ignored, and an autoscaler makes such edits.
        refused.append(replace(each, severity="warning") if is_implied(after) else each)
    if before:
        refused = [f for f in refused if f.position.field != "metadata.ownerReferences"]
    early = {each[1:] for each in topologies if each not in clusters}
    known = [] if key.kind == "Cluster" and early else wanted.values()
    world = World(manifest, (from_json(b) for b in known if cluster_key(b) not in early))
    found = with_refusals(check_offline(world, ABSENCES), refused)
    # A rule's older fault at the same field must not stand in for one of these.
    found += (each for each in refused if each.rule == REFUSED_EDIT.name)
    # An edit of a topology, a class or a template may show as a fault in any of the others.
    elsewhere = [each for each in found if before and each.severity == "error"]
    return in_order([*_own(found, key), *elsewhere])


def _awaits_patch(template: Json) -> bool:
    return template["kind"] in PATCHABLE and not dig(template, *PATCHABLE[template["kind"]])


def _is_whole(cluster: Key, bodies: Bodies) -> bool:
    """Whether its class is there, and all the templates of that."""
    owner = next(key for _, key in references(bodies[cluster]) if key.kind == "ClusterClass")
    return owner in bodies and all(key in bodies for _, key in references(bodies[owner]))


def _own(findings: list[Finding], key: Key) -> list[Finding]:
    return [
        f for f in findings if f.severity != "note" and (f.kind, f.name) == (key.kind, key.name)
    ]


def _identity(finding: Finding) -> tuple[str, ...]:
    """An item that has only moved within its list is at fault as it was before."""
    return finding.rule, re.sub(r"\[\d+\]", "", finding.subject), finding.cause


def _is_undone(finding: Finding, body: Json) -> bool:
    """That a topology will undo an edit is worth saying each time, but not to an autoscaler."""
    return (
        (finding.rule, finding.severity) == (UNSUPPORTED_FIELD.name, "warning")
        and finding.position.field == "metadata.name"
        and labels.AUTOSCALER_MAX_SIZE not in body["metadata"].get("annotations", {})
    )


def _has_maker(body: Json) -> bool:
    metadata = body["metadata"]
    is_copy = labels.CLONED_FROM_NAME in metadata.get("annotations", {})
    is_implied = labels.TOPOLOGY_OWNED in metadata.get("labels", {}) and body["kind"] != "Cluster"
    owners = (each["apiVersion"].partition("/")[0] for each in metadata.get("ownerReferences", []))
    return is_copy or is_implied or any(group.endswith(CORE) for group in owners)


def _is_readable(finding: Finding) -> bool:
    return refusal(finding.rule) is None


def _template_edit(body: Json, before: Json) -> Iterator[Finding]:
    after, path = _stored(body), ("spec", "template", "spec")
    if after is None or after["kind"] != "AzureMachineTemplate":
        return
    old, new = (dig(with_defaults(from_json(each)).to_json(), *path) for each in (before, after))
    if changed := [field for field in old | new if old.get(field) != new.get(field)]:
        position = Position("", 0, field=format_path((*path, changed[0])))
        cause = "Cluster API replaces machines only when their template's name changes, so this "
        cause += "edit would reach none that runs"
        fix = "save it under a new name, and put that in the infrastructureRef of the "
        fix += "MachineDeployment or KubeadmControlPlane"
        name = after["metadata"]["name"]
        yield Finding(REFUSED_EDIT.name, "error", position, after["kind"], name, cause, fix)
