"""The arguments that describe a new cluster."""

from typing import Annotated, Any

import typer


def _setting(*names: str, metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, **more)


Flavor = Annotated[
    str | None,
    _setting(
        "--flavor", metavar="NAME", help="One of `azkube generate --list`. [default: default]"
    ),
]
Group = Annotated[
    str | None,
    _setting("--resource-group", "-g", metavar="GROUP", help="[default: the cluster's name]"),
]
Location = Annotated[
    str | None,
    _setting(
        "--location",
        "-l",
        metavar="REGION",
        help="[default: AZURE_LOCATION, az's default location, or eastus]",
    ),
]
Subscription = Annotated[
    str | None,
    _setting(
        "--subscription", metavar="ID", help="[default: AZURE_SUBSCRIPTION_ID, or az's current one]"
    ),
]
Tenant = Annotated[
    str | None,
    _setting("--tenant", metavar="ID", help="[default: AZURE_TENANT_ID, or az's current one]"),
]
Version = Annotated[
    str | None,
    _setting(
        "--kubernetes-version",
        "-k",
        metavar="VERSION",
        help="[default: the newest with a node image in that location]",
    ),
]
PlaneCount = Annotated[
    int | None,
    _setting("--control-plane-machine-count", "-u", metavar="N", min=1, help="[default: 1]"),
]
PlaneType = Annotated[
    str | None,
    _setting("--control-plane-machine-type", "-z", metavar="SIZE", help="An Azure VM size."),
]
NodeCount = Annotated[
    int | None, _setting("--node-machine-count", metavar="N", min=0, help="[default: 2]")
]
NodeType = Annotated[
    str | None, _setting("--node-machine-type", metavar="SIZE", help="An Azure VM size.")
]
SshKey = Annotated[
    str | None,
    _setting(
        "--ssh-key",
        "--ssh-public-key",
        metavar="KEY|FILE",
        help="A public key for the user capi. It opens no port: see --ssh-from.",
    ),
]
SshFrom = Annotated[
    list[str] | None,
    _setting(
        "--ssh-from", metavar="CIDR", help="Let this range reach the control plane's SSH port."
    ),
]
VnetName = Annotated[
    str | None, _setting("--vnet-name", metavar="NAME", help="[default: the cluster's, with -vnet]")
]
MachinePool = Annotated[
    bool, typer.Option("--machinepool", "-m", help="The same as --flavor machinepool.")
]
EphemeralDisks = Annotated[
    bool,
    typer.Option("--ephemeral-disks", "-e", help="Keep OS disks on the machines' own storage."),
]
Windows = Annotated[bool, typer.Option("--windows", "-w", help="Add a group of Windows workers.")]
BootstrapCommands = Annotated[
    str | None,
    _setting(
        "--bootstrap-commands",
        metavar="FILE",
        help="YAML with preBootstrapCommands and postBootstrapCommands for the workers.",
    ),
]
Tags = Annotated[
    list[str] | None,
    _setting("--tags", "-t", metavar="'KEY=VALUE ...'", help="Tags for the cluster's resources."),
]
