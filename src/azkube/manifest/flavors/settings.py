"""What a person may choose about a flavor."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from azkube.api.errors import UserError

NAMESPACE = "default"

# Three of these are 6 vCPUs, inside the 10 that a pay-as-you-go subscription starts with. Newer
# families often start with no quota at all, and the NVMe-only ones name their disks differently.
MACHINE_TYPE = "Standard_D2s_v3"


@dataclass(frozen=True)
class Variable:
    """Something that only the person can supply, from the environment or an env file."""

    name: str
    meaning: str
    form: str
    example: str

    @classmethod
    def for_id(cls, name: str, meaning: str, kind: str) -> "Variable":
        form = rf"/subscriptions/[^/\s]+/resourceGroups/[^/\s]+/providers/{kind}/[^/\s]+"
        example = f"/subscriptions/ID/resourceGroups/GROUP/providers/{kind}/NAME"
        return cls(name, f"the id of {meaning}", form, example)


@dataclass(frozen=True, kw_only=True)
class Settings:
    name: str
    resource_group: str
    location: str
    cloud: str
    subscription: str
    tenant: str
    client: str
    version: str
    control_plane_count: int
    control_plane_type: str
    node_count: int
    node_type: str
    ssh_key: str
    """A public key in OpenSSH's one-line form, or empty."""
    ssh_from: tuple[str, ...]
    """Address ranges that may reach the control plane's SSH port."""
    vnet_name: str | None = None
    ephemeral_disks: bool = False
    windows: bool = False
    """Adds a group of Windows workers, as large as the Linux one."""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    def optional(self, variable: Variable) -> str:
        value = self.variables.get(variable.name, "").strip()
        if value and not re.fullmatch(variable.form, value, re.IGNORECASE):
            raise UserError(
                f"{variable.name} is not {variable.meaning}",
                cause=f"it is {value!r}",
                fix=f"write it like {variable.example}",
            )
        return value

    def required(self, variable: Variable) -> str:
        if value := self.optional(variable):
            return value
        raise UserError(
            f"this flavor needs {variable.name}, {variable.meaning}",
            fix=f"set {variable.name}={variable.example} in the environment or an --env-file",
        )
