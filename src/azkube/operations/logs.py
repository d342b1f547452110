"""`logs`: a machine's boot log, read from Azure with no SSH."""

from azkube.api.errors import UserError
from azkube.api.machine import Machine
from azkube.operations.audience import Audience
from azkube.operations.session import open_session
from azkube.operations.target import Target
from azkube.provider.boot_log import boot_log

_MOST_NAMED = 12


async def logs(target: Target, audience: Audience, name: str, namespace: str | None) -> str:
    async with open_session(target, audience, only_reads=True) as session:
        machine = _find(session.objects.list(Machine, namespace), name)
        await session.connect()
        return await boot_log(session.access, machine, session.objects)


def _find(machines: list[Machine], name: str) -> Machine:
    """By its own name, with or without its kind, or else by that of its Node."""
    kind, _, bare = name.rpartition("/")
    name = bare if kind.lower() in ("machine", "machines") else name
    found = [each for each in machines if each.name == name] or [
        each for each in machines if each.status.node_ref and each.status.node_ref.name == name
    ]
    if not found:
        known = ", ".join(each.name for each in machines[:_MOST_NAMED]) or "none"
        raise UserError(
            f"there is no machine {name!r}",
            cause=f"there are: {known}{' and more' if len(machines) > _MOST_NAMED else ''}",
            fix="`azkube get machines` lists them",
        )
    if len(found) > 1:
        raise UserError(
            f"{len(found)} machines are named {name!r}",
            fix=f"choose a namespace with -n: {', '.join(sorted(m.namespace for m in found))}",
        )
    return found[0]
