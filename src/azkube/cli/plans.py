"""A plan as a person reads it: the answer of `plan`, and what the other commands ask about."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from azkube.arm.resource import Action, Change, FieldChange
from azkube.cli import output
from azkube.cli.highlights import highlights, short
from azkube.cli.options import Options
from azkube.operations.addon_changes import AddonChange
from azkube.operations.differences import HIDDEN
from azkube.operations.machine_changes import MachineChange
from azkube.operations.plan import Plan

_SIGNS: dict[Action, tuple[str, str]] = {
    "create": ("+", "green"),
    "update": ("~", "yellow"),
    "replace": ("±", "red"),
    "delete": ("-", "red"),
}
_MACHINE_VERBS: dict[Action, str] = {"create": "add", "replace": "replace", "delete": "remove"}


class _Line(NamedTuple):
    text: str
    action: Action | None = None


def show_plan(plan: Plan) -> None:
    _print(_lines(plan), err=True)


def answer_with_plan(plan: Plan, saved: Path | None, options: Options) -> None:
    if options.format:
        output.data(plan.to_json(), options.format)
    else:
        _print(_lines(plan), err=False)
        if plan.is_empty and plan.altered:
            output.result(f"No changes, but {_left_altered(plan)}.")
        elif plan.is_empty:
            output.result("No changes. Azure and the stored objects match the manifest.")
        for refusal in plan.refusals:
            output.result(f"`apply` will refuse this plan: {refusal.what}\n  {refusal.cause}")
            if refusal.fix:
                output.result(f"  fix: {options.aimed(refusal.fix)}")
    if saved and not plan.refusals:
        output.say(f"Saved. To do exactly this: {options.command('apply', '--plan', str(saved))}")


def _print(lines: Iterable[_Line], *, err: bool) -> None:
    for text, action in lines:
        sign, colour = _SIGNS[action] if action else ("", None)
        label = sign and f"  {sign}"
        output.say(text.replace("\n", "\\n"), label=label, colour=colour, err=err)


def _lines(plan: Plan) -> Iterator[_Line]:
    sections = {"Stored objects:": list(_objects(plan))}
    spelt = {_group(each).lower(): _group(each) for each in plan.changes}  # Azure varies the case.
    ordered = sorted(plan.changes, key=lambda each: _group(each).lower())
    for group, changes in groupby(ordered, lambda each: spelt[_group(each).lower()]):
        sections[f"In Azure, {group}:"] = [line for each in changes for line in _resource(each)]
    sections |= {
        "Machines:": list(_machines(plan.machines)),
        "Add-ons:": [_addon(each) for each in plan.addons],
        "Still holding the old client secret, until they are replaced:": list(_old_secrets(plan)),
        "Changed outside azkube, and not put back, restarted or replaced:": list(_altered(plan)),
        "Left in Azure:": [_Line(f"  keep {kept.id}: {kept.why}") for kept in plan.kept],
        "Deleted outside azkube:": [_Line(f"  {id}") for id in plan.vanished],
        "Unhealthy and not replaced, so `apply` will fail:": [
            _Line(text)
            for each in plan.unrepaired
            for text in (f"  {each.what}", f"      {each.cause}", f"      fix: {each.fix}")
        ],
        "No longer in the manifest, and kept:": [
            _Line(f"  {each.key} ({each.needed or '--prune deletes it'})") for each in plan.dropped
        ],
    }
    for title, lines in sections.items():
        if lines:
            yield from (_Line(title), *lines, _Line(""))
    if not plan.is_empty:
        yield from map(_Line, _totals(plan))


def _objects(plan: Plan) -> Iterator[_Line]:
    for change in plan.objects:
        where = "" if change.key.namespace == "default" else f" in {change.key.namespace}"
        yield _Line(f"{change.key}{where}", change.action)
        yield from map(_field, change.fields)


def _group(change: Change) -> str:
    return "/".join(str(change.id).split("/providers/")[0].split("/")[:5])


def _resource(change: Change) -> Iterator[_Line]:
    _, found, rest = str(change.id).rpartition("/providers/")
    name = rest.partition("/")[2] if found else "the resource group"
    is_drained = change.action == "delete" and "/agentPools/" in name
    has_reason = change.is_drift or is_drained or change.action in ("update", "replace")
    yield _Line(f"{name} ({change.why})" if has_reason else name, change.action)
    if change.action == "create":
        yield from (_Line(f"      {text}") for text in highlights(change))
    else:
        yield from map(_field, change.fields)


def _machines(machines: list[MachineChange]) -> Iterator[_Line]:
    """Those that go for the same reason are listed together, above that reason."""
    for (owner, why, fields), alike in groupby(machines, lambda m: (m.owner, m.why, m.fields)):
        for each in alike:
            names = " -> ".join(filter(None, (each.name, each.replacement)))
            yield _Line(f"{names} ({', '.join(filter(None, (owner, each.size)))})", each.action)
        if why:
            yield _Line(f"      {why}{':' if fields else ''}")
        yield from map(_field, fields)


def _addon(change: AddonChange) -> _Line:
    versions = " -> ".join(dict.fromkeys(filter(None, (change.before, change.after))))
    text = f"{change.chart} {versions}" if change.chart else str(change.key)
    if change.images:
        text += ", images " + " -> ".join(change.images)
    elif change.action == "upgrade" and change.before == change.after:
        text += ", with new settings"
    actions: dict[str, Action] = {"install": "create", "upgrade": "update", "remove": "delete"}
    return _Line(f"{change.action} {text} ({change.cluster})", actions[change.action])


def _old_secrets(plan: Plan) -> Iterator[_Line]:
    in_order = sorted(plan.old_secrets, key=lambda each: (each.namespace, each.owner))
    for fix, machines in groupby(in_order, lambda each: each.fix):
        yield from (_Line(f"  {each.name}") for each in machines)
        yield _Line(f"      to replace: {fix}")


def _altered(plan: Plan) -> Iterator[_Line]:
    in_order = sorted(plan.altered, key=lambda each: (each.namespace, each.owner))
    for fix, machines in groupby(in_order, lambda each: each.fix):
        for each in machines:
            yield _Line(f"  virtualMachines/{each.id.rpartition('/')[2]} ({each.owner})")
            for change in each.fields:
                now, asked = _value(change.after), _value(change.before)
                path = change.path.replace("properties.", "")
                yield _Line(f"      {path}: {now}, where the manifest asked for {asked}")
        yield _Line(f"      fix: undo it in Azure; or, for new machines, {fix}")


def _left_altered(plan: Plan) -> str:
    return f"`apply` will leave {output.count(len(plan.altered), 'VM')} unlike the manifest"


def _field(change: FieldChange) -> _Line:
    path = change.path.replace("properties.", "")
    if change.before == change.after == HIDDEN:
        return _Line(f"      {path}: changed {HIDDEN}")
    return _Line(f"      {path}: {_value(change.before)} -> {_value(change.after)}")


def _value(value: Any) -> str:
    if value is None or value == HIDDEN:
        return value or "(none)"
    return json.dumps(short(value), ensure_ascii=False)


def _totals(plan: Plan) -> Iterator[str]:
    if drifted := sum(change.is_drift for change in plan.changes):
        yield f"Changed outside azkube, and to be put back: {output.count(drifted, 'resource')}."
    if plan.machines:
        counts = Counter(machine.action for machine in plan.machines)
        listed = ", ".join(f"{counts[a]} to {v}" for a, v in _MACHINE_VERBS.items() if counts[a])
        yield f"Machines: {listed}. vCPUs: {plan.vcpus_added} added, {plan.vcpus_removed} removed."
    totals = Counter(change.action for change in plan.changes)
    summary = ", ".join(f"{totals[action]} to {action}" for action in _SIGNS)
    if plan.changes:
        yield f"Plan: {summary}."
    elif plan.machines:
        yield "Plan: only these machines change in Azure."
    else:
        yield "Plan: no change in Azure."
