"""`--tags` and `--bootstrap-commands`, which mean the same on any flavor or template."""

import shlex
from collections.abc import Sequence

import yaml

from azkube.api.errors import UserError
from azkube.api.paths import dig
from azkube.manifest.sources import read_source
from azkube.operations.choices import Choices
from azkube.store.protocol import Json

_TAGGED = (
    "AzureCluster",
    "AzureClusterTemplate",
    "AzureManagedControlPlane",
    "AzureManagedControlPlaneTemplate",
)
_WORKERS = ("KubeadmConfig", "KubeadmConfigTemplate")
_COMMANDS = {
    "preBootstrapCommands": "preKubeadmCommands",
    "postBootstrapCommands": "postKubeadmCommands",
}


def decorated(items: list[Json], choices: Choices) -> list[Json]:
    """Edits the objects in place."""
    if tags := _tags(choices.tags or ()):
        for spec in _specs(items, _TAGGED, "--tags"):
            spec["additionalTags"] = (spec.get("additionalTags") or {}) | tags
    if choices.bootstrap_commands is not None:
        commands = _commands(choices.bootstrap_commands)
        for spec in _specs(items, _WORKERS, "--bootstrap-commands"):
            for field, lines in commands.items():
                spec[field] = [*(spec.get(field) or []), *lines]
    return items


def _specs(items: list[Json], kinds: Sequence[str], flag: str) -> list[Json]:
    found = [
        dig(item, "spec", "template", "spec")
        if item["kind"].endswith("Template")
        else item.get("spec")
        for item in items
        if item["kind"] in kinds
    ]
    if specs := [spec for spec in found if spec is not None]:
        return specs
    raise UserError(
        f"{flag} has nowhere to go",
        cause=f"this cluster has no {' or '.join(kinds)}",
        fix=f"leave out {flag}",
    )


def _tags(texts: Sequence[str]) -> dict[str, str]:
    """As `az` reads them: KEY=VALUE or KEY alone, with spaces between and quotes around spaces."""
    fix = """write them as --tags 'team=web cost="shared pool"'"""
    try:
        pairs = [word.partition("=") for text in texts for word in shlex.split(text)]
    except ValueError as error:
        raise UserError("cannot read --tags", cause=str(error).lower(), fix=fix) from error
    if not all(key for key, _, _ in pairs):
        raise UserError("cannot read --tags", cause="a tag has no name", fix=fix)
    return {key: value for key, _, value in pairs}


def _commands(path: str) -> dict[str, list[str]]:
    def refusal(cause: str) -> UserError:
        return UserError(
            f"cannot use {path} for --bootstrap-commands",
            cause=cause,
            fix=f"give {' or '.join(_COMMANDS)}, each a command or a list of commands",
        )

    try:
        # Every scalar is text, so a command such as `true` stays one.
        content = yaml.load(read_source(path).text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        # Not chained: the parser's message quotes the file, which may hold a secret.
        raise refusal("it is not one YAML document") from None
    if not isinstance(content, dict):
        raise refusal("it is not a mapping")
    commands = {}
    for key, value in content.items():
        if key not in _COMMANDS:
            raise refusal(f"it has the unknown key {key!r}")
        if value in ("", "null", "~", []):
            continue
        lines = [value] if isinstance(value, str) else value
        if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
            raise refusal(f"{key} holds more than text; put a command with ': ' in quotes")
        commands[_COMMANDS[key]] = lines
    return commands
