"""Wrong usage in plain words, with azkube's way for a habit from another tool."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from azkube.cli import output
from azkube.cli.options import Options

_COMMANDS = {
    "backup": "`azkube move --to-directory DIR` makes a backup",
    "destroy": "use `azkube delete`",
    "diff": "use `azkube plan`",
    "help": "use `azkube --help`, or `azkube COMMAND --help`",
    "init": "nothing needs to be set up: begin with `azkube create`",
    "restore": "`azkube move --from-directory DIR` restores a backup",
    "status": "use `azkube get`, or `azkube describe NAME`",
    "update": "use `azkube scale`, `azkube upgrade` or `azkube apply`",
    "validate": "use `azkube check`",
    "version": "use `azkube --version`",
}
_ASKS = "without --yes, it shows its plan and asks before it changes anything"
_EVERYWHERE = "without -n, it looks in every namespace"
_OPTIONS = {
    ("apply", "--dry-run"): "`azkube plan` shows what it would change",
    ("create", "-f"): "a manifest goes to `azkube apply -f FILE`",
    **{(each, "--dry-run"): _ASKS for each in ("create", "scale", "upgrade", "delete")},
    **{(each, "--auto-approve"): "use --yes" for each in ("create", "apply", "delete")},
    **{("get", each): _EVERYWHERE for each in ("-A", "--all-namespaces")},
}
_NAME_ALONE = "give one cluster's name, with no kind before it"
_ARGUMENTS = {
    **dict.fromkeys(("plan", "apply"), "put -f before each manifest"),
    **dict.fromkeys(("create", "delete", "describe", "kubeconfig", "upgrade"), _NAME_ALONE),
}


def reword(error: Any) -> None:
    """Raise a better one for an error of the parser, whose class Typer does not export."""
    if getattr(error, "ctx", None) and hasattr(error, "format_message"):
        message = error.format_message()
        if (better := _reworded(message, error.ctx.info_name)) != message:
            error.ctx.fail(better)


def _reworded(message: str, command: str) -> str:
    """The parser's own guesses go by spelling, and would offer --prune for --dry-run."""
    hint = None
    if found := re.match(r"No such command '([\w-]+)'", message):
        hint = _COMMANDS.get(found[1]) if command == "azkube" else None
    elif found := re.match(r"No such option: (\S+)", message):
        hint = _OPTIONS.get((command, found[1]))
    elif found := re.match(r"Got unexpected extra argument.*", message):
        hint = _ARGUMENTS.get(command)
    if found and hint:
        return f"{found[0]}: {hint}"
    return re.sub(r"^Invalid value: |(?<=: )Value error, ", "", message, count=1)


def note_what_is_no_manifest(files: Sequence[str], options: Options) -> None:
    """azkube's own files given to -f, whose findings would not say what they are."""
    from azkube.operations.plan_file import KIND
    from azkube.store.directory import INDEX

    for name in files:
        path = Path(name)
        try:
            if (path / INDEX).is_file():
                command = options.command("move", "--from-directory", name)
                output.note(f"{name} is a backup, not a manifest. To restore it: {command}")
            elif path.is_file() and _begins_with_kind(path, KIND):
                command = options.command("apply", "--plan", name)
                output.note(f"{name} is a saved plan, not a manifest. To apply it: {command}")
        except OSError:
            continue  # The reader of manifests says what is wrong with it.


def _begins_with_kind(path: Path, kind: str) -> bool:
    with path.open("rb") as file:
        return bool(re.match(rb'\{\s*"kind": "%b"' % kind.encode(), file.read(100)))
