"""From a rule's fault to a finding in the person's file, unless they have switched the rule off."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from azkube.api.paths import FieldPath, format_path
from azkube.check.findings import Finding
from azkube.check.knock_on import is_knock_on
from azkube.check.rule import At, Fault, Page
from azkube.check.switches import switched_off
from azkube.check.world import World
from azkube.manifest.problems import Position

STORED = "(stored)"
_TOPOLOGY = ("Cluster", "ClusterClass")


def report(
    page: Page, faults: Iterable[Fault], world: World, ignored: Collection[str]
) -> Iterator[Finding]:
    if page.name in ignored:
        return
    for fault in faults:
        written, obj, path = world.origin(fault.at.obj, fault.at.path)
        if page.name not in (*switched_off(obj), *switched_off(fault.at.obj)):
            position = _within(_position(At(obj, path), written), fault.line)
            is_handed_down = obj.KIND in ("Cluster", "ClusterClass") and obj.ref != fault.at.obj.ref
            where = f"in {fault.at.obj.ref} {format_path(fault.at.path)}, " * is_handed_down
            finding = Finding(
                page.name,
                fault.severity or page.severity,
                position,
                obj.KIND,
                obj.name,
                where + fault.cause,
                fault.fix,
                is_default=not position.written
                and _has_value(fault.at.obj.to_json(), fault.at.path),
            )
            document = written.document(obj)
            if not (document and is_knock_on(finding, document.damage)):
                yield finding


def _position(at: At, world: World) -> Position:
    document = world.document(at.obj)
    if document is None:
        return Position(STORED, 0, field=format_path(at.path))
    return document.locate(at.path)


def _within(position: Position, line: int | None) -> Position:
    """Only in a `|` block is each line of the text one of the file."""
    if not (line and position.source):
        return position
    opening, *rest = position.source.text.split("\n")[position.line - 1 :]
    if line > len(rest) or not re.search(r":\s+\|[-+0-9]*\s*(#.*)?$", opening):
        return position
    return replace(position, line=position.line + line, column=1)


def _has_value(value: Any, path: FieldPath) -> bool:
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return False
    return True
