"""The part of `describe` that asks the cluster itself."""

from dataclasses import replace

from azkube.cli.options import Options
from azkube.cli.places import home_of
from azkube.cli.sandboxing import sandbox, workload_proxy
from azkube.operations.describe import Description
from azkube.store.protocol import Key


def with_addons(found: Description, options: Options) -> Description:
    if options.sandbox:
        with sandbox() as simulator:
            if simulator.info() is None:
                return found  # A look is no reason to start it.
    import asyncio

    from azkube.operations.addon_health import look_from_outside

    bodies = {Key.of(body): body for body in home_of(options).read(about=found.tree.key.name)}
    if found.tree.key not in bodies:
        return found
    report = asyncio.run(look_from_outside(found.tree.key, bodies, workload_proxy(options)))
    return replace(found, addons=report)
