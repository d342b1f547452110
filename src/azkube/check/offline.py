"""Everything that can be told from the objects alone, with no credential and no network."""

from collections.abc import Collection, Iterator

from azkube.check.findings import Finding, in_order
from azkube.check.implied import as_run, as_written, failures, has_topologies
from azkube.check.registry import offline_pages
from azkube.check.reporting import report
from azkube.check.rule import At, Fault, Rule
from azkube.check.rules.reading import OTHER_KIND, UNKNOWN_RULE
from azkube.check.switches import IGNORE, names_in, refusal, switched_off
from azkube.check.world import World
from azkube.manifest.documents import Manifest, Other


def check_offline(world: World, ignored: Collection[str] = ()) -> list[Finding]:
    findings = [*_from_reading(world.manifest, ignored), *_from_rules(as_written(world), ignored)]
    if has_topologies(world) and not world.manifest.problems:
        findings += list(_from_topologies(world, findings, ignored))
    if world.manifest.partial:
        # In a pass of their own, so that no sound object is blamed for what one of these lost.
        partial = {(each.object.KIND, each.object.name) for each in world.manifest.partial}
        found = _from_rules(world.with_partial(), ignored)
        findings += (each for each in found if (each.kind, each.name) in partial)
    return in_order(findings)


def _from_rules(world: World, ignored: Collection[str]) -> Iterator[Finding]:
    yield from report(UNKNOWN_RULE, _idle_switches(world), world, ignored)
    for rule in offline_pages(world.kinds):
        if isinstance(rule, Rule) and rule.name not in ignored:
            subjects = world.derived(rule.subjects)
            faults = (fault for subject in subjects for fault in rule.judge(subject, world))
            yield from report(rule, faults, world, ignored)


def _from_topologies(
    world: World, said: list[Finding], ignored: Collection[str]
) -> Iterator[Finding]:
    """What shows only in the patched objects. A fault in a topology or class would echo there."""
    from azkube.check.rules.topology.results import INVALID_RESULT
    from azkube.core.topology.sources import OutOfReach

    errors = [each for each in said if each.severity == "error"]
    if any(each.kind in ("Cluster", "ClusterClass") for each in errors):
        return
    faults = [
        Fault(At(obj, each.source.path), each.cause, each.fix)
        for each in failures(world)
        if not isinstance(each, OutOfReach) and (obj := world.find(*each.source.key))
    ]
    found = list(report(INVALID_RESULT, faults, world, ignored))
    if (running := as_run(world)) is not world:
        found += (f for f in _from_rules(running, ignored) if f.rule != "missing-cluster-class")
    told = {(each.kind, each.name, each.position, each.severity) for each in said}
    for each in found:
        place = (each.kind, each.name, each.position)
        if not told & {(*place, "error"), (*place, each.severity)}:
            yield each


def _idle_switches(world: World) -> Iterator[Fault]:
    for document in world.manifest.documents:
        for name in switched_off(document.object):
            if refused := refusal(name):
                yield Fault((At(document.object) / "metadata.annotations").key(IGNORE), *refused)


def _from_reading(manifest: Manifest, ignored: Collection[str]) -> Iterator[Finding]:
    # What could not be read cannot be used, so those errors have no switch.
    yield from (Finding.of(problem, "error") for problem in manifest.problems)
    objects = (each.object for each in (*manifest.documents, *manifest.partial))
    off = {(obj.KIND, obj.name, rule) for obj in objects for rule in switched_off(obj)}
    for warning in manifest.warnings:
        if warning.rule not in ignored and (warning.kind, warning.name, warning.rule) not in off:
            yield Finding.of(warning, "warning")
    for other in manifest.others:
        if OTHER_KIND.name not in (*ignored, *_switched_off(other)):
            cause = f"{other.kind} of {other.api_version} is not a kind that azkube knows"
            fix = "nothing: it was passed over unchecked"
            where = (other.position, other.kind, other.name)
            yield Finding(OTHER_KIND.name, OTHER_KIND.severity, *where, cause, fix)


def _switched_off(other: Other) -> list[str]:
    try:
        return names_in(str(other.data["metadata"]["annotations"][IGNORE]))
    except (KeyError, TypeError):
        return []
