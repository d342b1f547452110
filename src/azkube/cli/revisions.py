"""How `scale` and `upgrade` ended."""

from typing import TYPE_CHECKING

from azkube.cli import output
from azkube.cli.options import Options
from azkube.cli.running import applied_answer

if TYPE_CHECKING:
    from azkube.operations.scale import Scaled
    from azkube.operations.upgrade import Offer, Upgraded


def show_scaled(scaled: "Scaled", options: Options) -> None:
    data, lines = applied_answer(scaled.applied, options)
    data["scaled"] = {**scaled.group._asdict(), "from": scaled.before, "to": scaled.replicas}
    if not scaled.applied.paused:
        lines.insert(0, f"{scaled.group} has {output.count(scaled.replicas, 'machine')}.")
    output.answer(options.format, data, "\n".join(lines))
    if scaled.before != scaled.replicas:
        output.note(
            f"if you keep a manifest, put `replicas: {scaled.replicas}` in {scaled.place}, or "
            "leave `replicas` out; otherwise the next `apply` will plan to change it back"
        )


def show_upgraded(upgraded: "Upgraded", options: Options) -> None:
    data, lines = applied_answer(upgraded.applied, options)
    version, behind = upgraded.version, upgraded.behind
    data["upgraded"] = {"from": str(upgraded.before), "to": str(version), "behind": behind}
    if not upgraded.applied.paused:
        done = f"The control plane and the workers run Kubernetes {version}."
        partly = f"These machines do not run Kubernetes {version} yet: {', '.join(behind)}."
        lines.insert(0, partly if behind else done)
    output.answer(options.format, data, "\n".join(lines))
    output.note(
        f"if you keep a manifest, put `version: {upgraded.version}` in "
        f"{', '.join(upgraded.places)} before you apply it again"
    )


def show_offer(offer: "Offer", options: Options) -> None:
    name, available = offer.cluster.name, [str(each) for each in offer.available]
    stands = "is partly upgraded to" if offer.is_unfinished else "runs"
    lines = [f"Cluster {name} {stands} Kubernetes {offer.version}."]
    if available:
        to = str(offer.version) if offer.is_unfinished else available[-1]
        command = options.command("upgrade", name, "--to", to, namespace=offer.cluster.namespace)
        lines += [f"On offer: {', '.join(available)}", f"Try next:\n  {command}"]
    else:
        lines.append("No later version is on offer.")
    data = {"version": str(offer.version), "unfinished": offer.is_unfinished}
    output.answer(options.format, data | {"available": available}, "\n".join(lines))
