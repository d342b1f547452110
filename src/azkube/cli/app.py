"""The `azkube` program: its commands, and how each kind of failure ends it."""

import copy
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from azkube import __version__
from azkube.api.errors import TransientError, UserError
from azkube.cli import output
from azkube.cli.commands import (
    changing,
    checking,
    clusters,
    handover,
    installing,
    moving,
    operating,
    reading,
    sandbox,
    tailoring,
    tending,
)
from azkube.cli.options import Format, NeedsYes, Options, options_of, remember
from azkube.store.disk import fix_for


class _Program(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            from azkube.cli.usage import reword

            reword(error)
            raise


app = typer.Typer(
    cls=_Program,
    help="Build and run Kubernetes clusters on Azure from Cluster API manifests.",
    epilog="Try it with no Azure account: azkube create demo --sandbox",
    no_args_is_help=True,
    # Rich's help doubles the start-up time, and its tracebacks could show secrets.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (
    changing.create,
    reading.generate,
    checking.check,
    changing.plan,
    changing.apply,
    reading.get,
    reading.describe,
    reading.logs,
    reading.kubeconfig,
    tending.scale,
    tending.upgrade,
    changing.delete,
    moving.move,
    operating.manager,
    installing.install,
    checking.schema,
):
    app.command()(_command)
app.command("list")(clusters.list_clusters)
app.command("show")(clusters.show)
app.command("import")(handover.import_cluster)
sandbox.app.add_typer(tailoring.app, name="set")
app.add_typer(sandbox.app, name="sandbox")


def _show_version(ctx: typer.Context, wanted: bool) -> None:
    if wanted:
        output.answer(options_of(ctx).format, {"version": __version__}, f"azkube {__version__}")
        raise typer.Exit


def _shared(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, callback=remember, expose_value=False, **settings)


@app.callback()
def _program(
    sandbox: Annotated[
        bool,
        _shared("--sandbox", envvar="AZKUBE_SANDBOX", help="Use the built-in Azure simulator."),
    ] = False,
    yes: Annotated[bool, _shared("--yes", "-y", help="Do not ask before changing things.")] = False,
    format: Annotated[
        Format | None, _shared("--output", "-o", is_eager=True, help="The form of the result.")
    ] = None,
    workload_proxy: Annotated[
        str | None,
        _shared(
            "--workload-proxy",
            metavar="URL",
            help="Reach a cluster's API through this HTTP proxy. [default: AZKUBE_WORKLOAD_PROXY]",
        ),
    ] = None,
    kubeconfig: Annotated[
        str | None,
        _shared(
            "--kubeconfig",
            envvar="AZKUBE_KUBECONFIG",
            metavar="FILE",
            help="Keep the state in this Kubernetes cluster, and not in a local file.",
        ),
    ] = None,
    context: Annotated[
        str | None, _shared("--context", metavar="NAME", help="A context of --kubeconfig.")
    ] = None,
    system_namespace: Annotated[
        str | None,
        _shared(
            "--system-namespace",
            metavar="NAME",
            help="Where azkube is installed there. [default: azkube-system]",
        ),
    ] = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, help="Show the version."),
    ] = False,
) -> None:
    """Declares the options that belong to no one command."""


def _share_options(group: Any, shared: list[Any]) -> None:
    """Let the program's own options come after a command as well as before it."""
    for command in getattr(group, "commands", {}).values():
        own = {option.name for option in command.params}
        command.params.extend(option for option in shared if option.name not in own)
        _share_options(command, shared)


def _narrowed(words: list[str]) -> typer.Typer:
    """With only the command that is plainly named, since building them all takes time."""
    first = next((word for word in words if word not in ("--sandbox", "--yes", "-y")), None)
    named = [
        each
        for each in app.registered_commands
        if first == (each.name or getattr(each.callback, "__name__", ""))
    ]
    if not named:
        return app
    narrow = copy.copy(app)
    narrow.registered_commands, narrow.registered_groups = named, []
    return narrow


def run() -> None:
    output.tolerate_any_encoding()
    program = typer.main.get_command(_narrowed(sys.argv[1:]))
    _share_options(program, [option for option in program.params if option.name in Options.SHARED])
    options = Options()
    try:
        program(prog_name="azkube", obj=options)
    except UserError as error:
        _fail(error, options)
    except TransientError as error:
        _fail(UserError(str(error), fix="this may pass: run the same command again"), options)
    except OSError as error:
        what = f"cannot use {error.filename}" if error.filename else "cannot read or write"
        fix = fix_for(error, "check that it exists and that you may use it, then try again")
        _fail(UserError(what, cause=error.strerror or str(error), fix=fix), options)
    except Exception as error:
        from azkube.cli.faults import own_fault

        _fail(own_fault(error), options)


def _fail(error: UserError, options: Options) -> None:
    from azkube.check.findings import CheckFailed

    for each in getattr(error, "errors", [error]):
        each.fix, each.state = options.aimed(each.fix), options.aimed(each.state)
    data = output.failure_data(error)
    try:
        if isinstance(error, CheckFailed):
            from azkube.cli.findings import show_findings

            show_findings(error.findings, err=True)
            data["findings"] = [finding.to_json() for finding in error.findings]
        output.failure(error)
        if options.format:
            output.data(data, options.format)
        sys.stdout.flush()
    except OSError:
        # Nobody is reading. Without this, Python complains again as it flushes on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(2 if isinstance(error, NeedsYes) else 1)
