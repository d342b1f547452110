"""`sandbox reset`, and the note of which Kubernetes homes have had clusters in the sandbox."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from azkube.cli import output
from azkube.cli.options import Options
from azkube.cli.places import home_of, sandbox_folder, state_file
from azkube.cli.sandboxing import sandbox


def note_home(options: Options) -> None:
    """So that a reset can tell which homes it leaves with clusters that are no more."""
    if options.kubeconfig and (command := _command(options)) not in _noted():
        with suppress(OSError), _notes().open("a") as file:
            file.write(command + "\n")


def reset_sandbox(options: Options) -> None:
    from azkube.operations.forget import forget_all, forgetting

    options = replace(options, sandbox=True)
    chosen = home_of(options)
    others = [each for each in _noted() if each != _command(options)]
    with forgetting(state_file(options)), sandbox() as simulator:
        if options.kubeconfig:
            import asyncio

            asyncio.run(forget_all(chosen, simulator.reset))
        else:
            simulator.reset()
    if others:
        _notes().write_text("".join(f"{each}\n" for each in others))
        warning = "clusters stored in Kubernetes may have lost their resources. To forget them:"
        output.say("\n  ".join([warning, *others]), label="warning:", colour="yellow")
    else:
        _notes().unlink(missing_ok=True)


def _command(options: Options) -> str:
    path = options.kubeconfig and options.kubeconfig.absolute()
    aimed = replace(options, kubeconfig=path, sandbox=False, workload_proxy=None)
    return output.printable(aimed.command("sandbox", "reset")).replace("\n", "?")


def _notes() -> Path:
    return sandbox_folder() / "kubernetes-homes"


def _noted() -> list[str]:
    with suppress(OSError, ValueError):
        return _notes().read_text().splitlines()
    return []
