"""Stored state as tables and trees."""

import shlex
from itertools import groupby
from typing import TYPE_CHECKING, Any

from azkube.cli import output
from azkube.cli.options import Options
from azkube.cli.progress import MARKS, outline
from azkube.operations.listing import age, row
from azkube.operations.tree import Branch, State
from azkube.store.protocol import Json, Key

if TYPE_CHECKING:
    from azkube.operations.describe import AddonReport, Description

_FACT_TITLES = {"resourceGroup": "Resource group", "version": "Kubernetes"}


def object_tables(items: list[Json]) -> str:
    """One table for each kind."""
    kinds = [list(bodies) for _, bodies in groupby(items, lambda body: body["kind"])]
    with_namespace = any(body["metadata"]["namespace"] != "default" for body in items)
    tables = []
    for bodies in kinds:
        rows = [_object_row(body, with_namespace, with_kind=len(kinds) > 1) for body in bodies]
        tables.append(output.table([list(rows[0]), *(list(each.values()) for each in rows)]))
    return "\n\n".join(tables)


def _object_row(body: Json, with_namespace: bool, *, with_kind: bool) -> dict[str, str]:
    key = Key.of(body)
    return {
        **({"NAMESPACE": key.namespace} if with_namespace else {}),
        "NAME": str(key) if with_kind else key.name,
        **row(body),
        "AGE": output.duration(age(body["metadata"]["creationTimestamp"])),
    }


def description_text(found: "Description", options: Options) -> str:
    facts = [(_FACT_TITLES.get(k, k.capitalize()) + ":", v) for k, v in found.facts.items()]
    parts = [output.table(facts), _tree_text(found.tree.essentials())]
    for each in found.route_warnings or ():
        parts.append(f"warning [{each.rule}]: {each.cause}\n  fix: {each.fix}")
    parts.append(_addons_text(found.addons) if found.addons else "")
    parts += [manager_advice(found.needs_manager, options), _advice(found, options)]
    return "\n\n".join(filter(None, parts))


def _addons_text(report: "AddonReport") -> str:
    if report.unknown:
        return f"The add-ons' pods were not looked at: {report.unknown}"
    lines = [str(each) for each in (*report.waiting, *report.pods)]
    return "\n  ".join(["Add-ons:", *lines]) if lines else ""


def _tree_text(tree: Branch) -> str:
    rows = list(outline(tree))
    width = max(len(first + branch.ref) for first, _, branch in rows)
    lines = []
    for first, rest, branch in rows:
        since = f" ({output.duration(age(branch.since))})" if branch.since else ""
        name = branch.ref.ljust(width - len(first))
        lines.append(f"{first}{MARKS[branch.state][0]} {name}   {branch.reason}{since}")
        lines.extend(f"{rest}  {line}" for line in branch.message.splitlines())
    return "\n".join(lines)


def _advice(found: "Description", options: Options) -> str:
    key = found.tree.key
    delete = options.command("delete", key.name, namespace=key.namespace)
    states = {branch.state for branch in found.tree.walk()}
    if found.is_paused:
        return "The cluster is paused. To go on, apply its manifest with the pause removed."
    if found.is_deleting:
        return (
            f"The cluster is partly deleted. Unless a delete is running, finish with:\n  {delete}"
        )
    if State.FAILED in states:
        return (
            f"Mend what is marked {MARKS[State.FAILED][0]} and run the same `create` or `apply` "
            f"again, or remove the cluster:\n  {delete}"
        )
    if found.tree.state is not State.READY:
        return "Unless a `create` or `apply` is running, run it again: it goes on from here."
    return next_steps(found.tree, options)


def manager_advice(needs: list[str], options: Options) -> str:
    if not needs:
        return ""
    command = options.command("manager")
    return "\n  ".join([f"No manager is running. Start `{command}` and leave it running:", *needs])


def next_steps(tree: Branch, options: Options) -> str:
    name, namespace = tree.key.name, tree.key.namespace
    is_aks = any("ManagedControlPlane/" in branch.ref for branch in tree.walk())
    file = f"{name}.kubeconfig"
    commands = [
        options.command("kubeconfig", name, "--file", file, namespace=namespace),
        shlex.join(["kubectl", "--kubeconfig", file, "get", "nodes"]),
        options.command("get", "machinepools" if is_aks else "machines", namespace=namespace),
        options.command("delete", name, namespace=namespace),
    ]
    return "\n  ".join(["Try next:", *commands])


def description_data(found: "Description") -> dict[str, Any]:
    data = {**found.facts, **tree_data(found.tree), "needsManager": found.needs_manager}
    if found.route_warnings is not None:
        data["routeWarnings"] = [vars(each) for each in found.route_warnings]
    if found.addons is not None:
        data["addons"] = {
            "pods": [vars(each) for each in found.addons.pods],
            "waitingNodes": [vars(each) for each in found.addons.waiting],
            "notChecked": found.addons.unknown or None,
        }
    return data


def tree_data(branch: Branch) -> dict[str, Any]:
    return {
        **branch.key._asdict(),
        "state": branch.state.value,
        "reason": branch.reason,
        "message": branch.message,
        "children": [tree_data(child) for child in branch.children],
    }
