"""The options that exist only so that command lines written for `az capi` keep working."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from azkube.cli import output
from azkube.cli.options import cluster_names

Name = Annotated[
    str | None,
    typer.Option(
        "--name", "-n", metavar="NAME", help="The same as NAME.", autocompletion=cluster_names
    ),
]
Template = Annotated[
    str | None,
    typer.Option("--template", metavar="FILE|URL", help="Fill this template instead of a flavor."),
]
WaitForNodes = Annotated[
    int | None,
    typer.Option("--wait-for-nodes", metavar="N", min=0, help="From az capi. All are awaited."),
]
ExternalCloudProvider = Annotated[
    bool, typer.Option("--external-cloud-provider", "-x", help="From az capi. It always is.")
]
_NEEDLESS = "From az capi. No management cluster is needed."
Pivot = Annotated[bool, typer.Option("--pivot", help=_NEEDLESS)]
ManagementName = Annotated[
    str | None, typer.Option("--management-cluster-name", "-j", metavar="NAME", help=_NEEDLESS)
]
ManagementGroup = Annotated[
    str | None,
    typer.Option("--management-cluster-resource-group-name", "-q", metavar="GROUP", help=_NEEDLESS),
]

_MANAGEMENT_FLAGS = {
    "pivot": "--pivot",
    "management_name": "--management-cluster-name",
    "management_group": "--management-cluster-resource-group-name",
}
_FLAVOR_FLAGS = {
    "machinepool": "--machinepool",
    "ephemeral_disks": "--ephemeral-disks",
    "windows": "--windows",
}


def one_name(argument: str | None, option: str | None) -> str | None:
    if argument is not None and option not in (None, argument):
        raise typer.BadParameter("NAME and --name are two different names; give one")
    return option if argument is None else argument


def new_name() -> str:
    import secrets

    name = f"cluster-{secrets.token_hex(3)}"
    output.note(f"no name was given, so it is {name}; give that name to run this command again")
    return name


def explain(arguments: Mapping[str, Any]) -> None:
    """Say what became of each option that has less to do here than in `az capi`."""
    for parameter, flag in _MANAGEMENT_FLAGS.items():
        if arguments[parameter]:
            output.note(f"{flag} has no effect: no management cluster is needed")
    if arguments["tags"]:
        output.note("no management cluster is needed, so --tags go on the cluster's own resources")
    if arguments["external_cloud_provider"]:
        output.note("--external-cloud-provider changes nothing: the cloud provider always is")
    if arguments["wait_for_nodes"] is not None:
        output.note("azkube builds the cluster itself, so it waits for every node")
    for parameter, flag in _FLAVOR_FLAGS.items():
        if arguments["template"] and arguments[parameter]:
            output.note(f"{flag} changes nothing: the template decides, and add-ons follow it")
