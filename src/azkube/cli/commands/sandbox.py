"""`azkube sandbox`: run and question the Azure simulator."""

import shlex
from typing import Annotated

import typer

from azkube.cli import output
from azkube.cli.commands import faulting
from azkube.cli.options import options_of

app = typer.Typer(help="Run and question the built-in Azure simulator.", no_args_is_help=True)
app.command()(faulting.fault)

_MODES = {"light": "", "real": " Its clusters run real Kubernetes."}


@app.command()
def start(
    ctx: typer.Context,
    speed: Annotated[
        float | None,
        typer.Option(metavar="FACTOR", help="How many times faster than Azure it runs."),
    ] = None,
    real: Annotated[
        bool | None,
        typer.Option(
            "--real-kubernetes/--light-kubernetes",
            help="Whether clusters run a real etcd, API server and controller manager. "
            "The choice is kept.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Start the sandbox. Any command with --sandbox does this too."""
    from azkube.cli.sandboxing import kubernetes_programs, sandbox

    options = options_of(ctx)
    with sandbox() as simulator:
        if real is not None:
            simulator.require_free_choice(real=real)
            simulator.choose_kubernetes(kubernetes_programs(options) if real else {})
        info = simulator.start(speed)
        mode = "real" if simulator.programs() else "light"
    output.answer(
        options.format,
        {"endpoint": info.endpoint, "speed": info.speed, "kubernetes": mode},
        f"The sandbox is running at {info.endpoint}, {info.speed:g} times as fast as Azure."
        + _MODES[mode],
    )


@app.command()
def stop(ctx: typer.Context) -> None:
    """Stop the sandbox. Its resources are there again at the next start."""
    from azkube.cli.sandboxing import sandbox

    with sandbox() as simulator:
        stopped = simulator.stop()
    text = "The sandbox has stopped." if stopped else "The sandbox was not running."
    output.answer(options_of(ctx).format, {"stopped": stopped}, text)


@app.command()
def status(ctx: typer.Context) -> None:
    """Show where the sandbox runs and what it holds."""
    from azkube.cli.sandboxing import sandbox

    with sandbox() as simulator:
        found = simulator.status()
    resources = found["resources"]
    where = f"is running at {found['endpoint']}" if found["endpoint"] else "is not running"
    lines = [
        f"The sandbox {where}. It holds {output.count(len(resources), 'resource')}."
        + _MODES[found["kubernetes"]],
        *([f"These faults are on: {', '.join(found['faults'])}."] if found["faults"] else []),
        *(resource["id"] for resource in resources),
    ]
    output.answer(options_of(ctx).format, found, "\n".join(lines))


@app.command()
def env(ctx: typer.Context) -> None:
    """Print the variables that aim az, Azure's SDKs and Terraform at the sandbox."""
    from azkube.cli.sandboxing import sandbox
    from azkube.sandbox.tools import prepare_tools

    with sandbox() as simulator:
        simulator.start()
        variables = prepare_tools(simulator)
    if form := options_of(ctx).format:
        output.data(variables, form)
    else:
        lines = (f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        output.verbatim("".join(lines))


@app.command()
def calls(ctx: typer.Context) -> None:
    """List the requests that the sandbox has answered."""
    from azkube.cli.sandboxing import sandbox

    with sandbox() as simulator:
        found = simulator.calls()
    columns: tuple[str, ...] = ("time", "method", "status", "path")
    if any("fault" in call for call in found):
        columns += ("fault",)
    rows = [
        [name.upper() for name in columns],
        *([str(c.get(n, "")) for n in columns] for c in found),
    ]
    output.answer(options_of(ctx).format, {"calls": found}, output.table(rows))


@app.command()
def retire(
    ctx: typer.Context,
    minor: Annotated[str, typer.Argument(help="A Kubernetes minor version, such as 1.33.")],
) -> None:
    """Withdraw a Kubernetes minor version from AKS. Clusters that run it keep running."""
    from azkube.api.errors import UserError
    from azkube.cli.sandboxing import sandbox
    from azkube.sandbox.catalog.images import KUBERNETES_VERSIONS

    minors = list(dict.fromkeys(version.rpartition(".")[0] for version in KUBERNETES_VERSIONS))
    minor = minor.removeprefix("v")
    if minor not in minors:
        raise UserError(
            f"The sandbox has no minor version {minor!r}.", fix=f"Give one of {', '.join(minors)}."
        )
    with sandbox() as simulator:
        simulator.start()
        simulator.configure({"retiredVersions": {minor: True}})
    text = f"AKS in the sandbox no longer offers Kubernetes {minor}."
    output.answer(options_of(ctx).format, {"retired": minor}, text)


@app.command()
def reset(ctx: typer.Context) -> None:
    """Forget everything in the sandbox, its clusters included."""
    from azkube.cli.resetting import reset_sandbox

    options = options_of(ctx)
    reset_sandbox(options)
    output.answer(options.format, {"reset": True}, "The sandbox is empty.")
