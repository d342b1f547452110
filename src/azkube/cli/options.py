"""The arguments that several commands take."""

import re
import shlex
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, ClassVar

import typer

from azkube.api.errors import TransientError, UserError
from azkube.store.kubernetes.mark import SYSTEM_NAMESPACE

_SUGGESTION = re.compile(
    r"(`azkube (?:apply|delete|describe|get|install|kubeconfig|logs|manager|move|plan|scale"
    r"|upgrade)(?![^`]*--(?:kubeconfig|sandbox))(?: [^-` ][^` ]*)*)((?: -[^`]*)?`)"
)


class Format(StrEnum):
    JSON = "json"
    YAML = "yaml"


class NeedsYes(UserError):
    """A question with no terminal to ask it on. Unlike other errors, it counts as wrong usage."""


@dataclass
class Options:
    """What may be written before or after any command."""

    SHARED: ClassVar = (
        *("sandbox", "yes", "format", "workload_proxy"),
        *("kubeconfig", "context", "system_namespace"),
    )

    sandbox: bool = False
    yes: bool = False
    format: Format | None = None
    workload_proxy: str | None = field(default=None, repr=False)
    kubeconfig: Path | None = None
    context: str | None = None
    system_namespace: str = SYSTEM_NAMESPACE
    in_cluster: bool = False
    namespace: str | None = None
    """The command's own -n, if it has one."""

    def home_flags(self) -> dict[str, str]:
        """Those that were given to choose a Kubernetes home."""
        system = self.system_namespace != SYSTEM_NAMESPACE and self.system_namespace
        flags = {"--kubeconfig": self.kubeconfig, "--context": self.context}
        given = {**flags, "--system-namespace": system}
        return {flag: str(value) for flag, value in given.items() if value}

    def aimed(self, text: str) -> str:
        """With the commands that it suggests aimed at this home, and not at the real local one."""
        if not (self.kubeconfig or self.sandbox):
            return text
        flags = shlex.join(self._aim())
        return _SUGGESTION.sub(lambda found: f"{found[1]} {flags}{found[2]}", text)

    def _aim(self) -> list[str]:
        return [*chain(*self.home_flags().items()), *(["--sandbox"] if self.sandbox else [])]

    def command(self, *words: str, namespace: str = "default") -> str:
        """A command line to suggest, aimed where this one was."""
        where = [] if namespace == "default" else ["-n", namespace]
        if proxy := self.workload_proxy:
            where += ["--workload-proxy", "URL" if "@" in proxy else proxy]
        return shlex.join(["azkube", *words, *where, *self._aim()])


def options_of(ctx: typer.Context) -> Options:
    return ctx.ensure_object(Options)


def remember(ctx: typer.Context, param: typer.CallbackParam, value: Any) -> Any:
    source = ctx.get_parameter_source(param.name or "")
    if ctx.parent and source and source.name == "ENVIRONMENT":
        return value  # The program has read it, and a flag before the command wins over it.
    if param.name == "kubeconfig" and value is not None:
        # An unset shell variable must not send a command to the local file instead.
        if not value:
            raise typer.BadParameter("it is empty")
        options_of(ctx).kubeconfig = Path(value)
    elif value and param.name:
        setattr(options_of(ctx), param.name, value)
    return value


def duration(text: str) -> float:
    """The seconds in 90s, 45m, 1h30m or a bare number of them; 0 for anything else."""
    part = r"(\d{1,9}(?:\.\d+)?)([hms]|$)"
    if not re.fullmatch(f"(?:{part})+", text):
        return 0
    units = {"h": 3600, "m": 60, "s": 1, "": 1}
    return sum(float(number) * units[unit] for number, unit in re.findall(part, text))


def seconds(text: str) -> float:
    if total := duration(text):
        return total
    raise typer.BadParameter(f"{text!r} is not a duration such as 90s, 45m or 1h30m")


def cluster_names(ctx: typer.Context, incomplete: str) -> list[str]:
    from azkube.cli.places import home_of
    from azkube.operations.state import cluster_names

    try:
        names = cluster_names(home_of(options_of(ctx)), ctx.params.get("namespace"))
    except (UserError, TransientError, OSError):
        return []  # An error would land in the middle of the line being typed.
    return [name for name in names if name.startswith(incomplete)]


def group_names(ctx: typer.Context, incomplete: str) -> list[str]:
    from azkube.cli.places import home_of
    from azkube.operations.groups import groups_of, short_name
    from azkube.operations.state import find_cluster

    # While an option lacks its value, the arguments before it may be left unparsed.
    name = ctx.params.get("name") or next(iter(ctx.args), "")
    try:
        bodies = home_of(options_of(ctx)).read()
        cluster = find_cluster(bodies, name, ctx.params.get("namespace"))
    except (UserError, TransientError, OSError):
        return []
    names = (short_name(key, cluster) for key in groups_of(cluster, bodies))
    return [each for each in names if each.startswith(incomplete)]


def rule_names(incomplete: str) -> list[str]:
    from azkube.check.registry import all_pages

    return sorted(name for name in all_pages() if name.startswith(incomplete))


def _rules_to_ignore(ctx: typer.Context, values: list[str] | None) -> list[str]:
    if not values or ctx.resilient_parsing:
        return []
    from azkube.check.switches import names_in, refusal

    names = names_in(" ".join(values))
    for name in names:
        if refused := refusal(name):
            raise typer.BadParameter("; ".join(refused))
    return names


ClusterName = Annotated[
    str, typer.Argument(metavar="NAME", help="The cluster's name.", autocompletion=cluster_names)
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace", "-n", metavar="NAME", help="Look only in this namespace.", callback=remember
    ),
]
EnvFile = Annotated[
    Path | None,
    typer.Option("--env-file", metavar="FILE", help="Values for ${VAR}. The environment wins."),
]
NoAddons = Annotated[
    bool, typer.Option("--no-addons", help="Add no cloud provider, CNI or disk driver.")
]


class CniName(StrEnum):
    CALICO = "calico"
    CILIUM = "cilium"
    NONE = "none"


Cni = Annotated[
    CniName | None,
    typer.Option("--cni", help="The pod network of a new cluster. [default: calico]"),
]


def chosen_cni(cni: CniName | None, *, declined: bool) -> str | None:
    if declined and cni not in (None, CniName.NONE):
        raise typer.BadParameter("--cni asks for an add-on, and --no-addons and --adopt add none")
    return None if cni is None or declined else cni.value


Timeout = Annotated[
    float | None,
    typer.Option(
        parser=seconds,
        metavar="DURATION",
        help="How long to wait in all, as in 90s or 1h30m. [default: 45m from the last progress]",
    ),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(
        "--ignore",
        metavar="RULE",
        help="Switch off a rule of the check. Repeat it, or use commas.",
        callback=_rules_to_ignore,
        autocompletion=rule_names,
    ),
]
"""A command receives single names, each of a rule that exists."""
SkipChecks = Annotated[
    bool, typer.Option("--skip-checks", help="Run none of the check's rules; let Azure refuse.")
]
