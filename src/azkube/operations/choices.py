"""What a person chose for a new cluster, by flag or by the variable that clusterctl reads."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from azkube.api.errors import UserError, UserErrors
from azkube.operations.ssh import address_range, public_key

_VARIABLES = {
    "name": "CLUSTER_NAME",
    "resource_group": "AZURE_RESOURCE_GROUP",
    "location": "AZURE_LOCATION",
    "subscription": "AZURE_SUBSCRIPTION_ID",
    "tenant": "AZURE_TENANT_ID",
    "version": "KUBERNETES_VERSION",
    "control_plane_count": "CONTROL_PLANE_MACHINE_COUNT",
    "control_plane_type": "AZURE_CONTROL_PLANE_MACHINE_TYPE",
    "node_count": "WORKER_MACHINE_COUNT",
    "node_type": "AZURE_NODE_MACHINE_TYPE",
    "ssh_key": "AZURE_SSH_PUBLIC_KEY",
    "vnet_name": "AZURE_VNET_NAME",
}
_SIZE = (r"\w[\w-]*", "VM size", "use Azure's name for it, such as Standard_D2s_v3")
_COUNT = (r"[0-9]{1,6}", "machine count", "use a whole number")
_FORMS = {
    # A VM's name, which adds "-control-plane" and a suffix to this, has at most 63 characters.
    "name": (
        r"[a-z][a-z0-9-]{0,38}[a-z0-9]",
        "cluster name",
        "use 2 to 40 lower-case letters, digits and hyphens; begin with a letter, and do not "
        "end with a hyphen",
    ),
    "resource_group": (
        r"[\w.()-]{0,89}[\w()-]",
        "resource group name",
        "use at most 90 letters, digits and _-.() and do not end with a dot",
    ),
    "location": (r"[A-Za-z0-9][A-Za-z0-9 ]*", "location", "use a region such as westeurope"),
    "tenant": (r"[A-Za-z0-9][A-Za-z0-9.-]*", "tenant", "use its id; `az account show` has it"),
    "version": (
        r"v?1\.[0-9]+\.[0-9]+",
        "Kubernetes version",
        "give all three parts, as in v1.34.3",
    ),
    "control_plane_count": _COUNT,
    "control_plane_type": _SIZE,
    "node_count": _COUNT,
    "node_type": _SIZE,
    "vnet_name": (
        r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}[A-Za-z0-9_]",
        "virtual network name",
        "use 2 to 64 letters, digits and _.- and do not end with a dot or a hyphen",
    ),
}


@dataclass(frozen=True)
class Choices:
    """Each is None or false where the person did not say."""

    name: str
    flavor: str | None = None
    resource_group: str | None = None
    location: str | None = None
    subscription: str | None = None
    tenant: str | None = None
    version: str | None = None
    control_plane_count: int | str | None = None
    control_plane_type: str | None = None
    node_count: int | str | None = None
    node_type: str | None = None
    ssh_key: str | None = None
    ssh_from: Sequence[str] | None = None
    vnet_name: str | None = None
    machinepool: bool = False
    ephemeral_disks: bool = False
    windows: bool = False
    bootstrap_commands: str | None = None
    """The path of a file of them."""
    tags: Sequence[str] | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})

    def completed_by(self, variables: Mapping[str, str]) -> Self:
        found: dict[str, Any] = {
            field: variables.get(variable) or None
            for field, variable in _VARIABLES.items()
            if getattr(self, field) is None
        }
        return replace(self, **found)

    def checked(self) -> Self:
        """The same choices in their usual spelling. Raises with every fault at once."""
        errors = [
            UserError(f"{value!r} is not a valid {what}", fix=fix)
            for field, (form, what, fix) in _FORMS.items()
            if (value := getattr(self, field)) is not None and not re.fullmatch(form, str(value))
        ]
        if not errors and int(self.control_plane_count or 1) % 2 == 0:
            errors.append(
                UserError(
                    f"a control plane cannot have {self.control_plane_count} machines",
                    cause="etcd needs an odd number of members",
                    fix="use 1, 3 or 5",
                )
            )
        try:
            ssh_key = None if self.ssh_key is None else public_key(self.ssh_key)
            ssh_from = [address_range(text) for text in self.ssh_from or ()]
        except UserError as error:
            errors.append(error)
        if self.ssh_from and not self.ssh_key:
            errors.append(UserError("--ssh-from opens a port for no key", fix="add --ssh-key"))
        if self.machinepool and self.flavor not in (None, "default", "machinepool"):
            what = f"--machinepool is a flavor too, and cannot go with --flavor {self.flavor}"
            errors.append(UserError(what, fix="leave out one of them"))
        if errors:
            raise UserErrors(errors)
        return replace(
            self,
            flavor="machinepool" if self.machinepool else self.flavor,
            location=self.location and self.location.replace(" ", "").lower(),
            version=self.version and "v" + self.version.removeprefix("v"),
            ssh_key=ssh_key,
            ssh_from=list(dict.fromkeys(ssh_from)),
        )

    def as_variables(self) -> dict[str, str]:
        values = {variable: getattr(self, field) for field, variable in _VARIABLES.items()}
        if self.ssh_key:
            values["AZURE_SSH_PUBLIC_KEY_B64"] = base64.b64encode(self.ssh_key.encode()).decode()
        return {variable: str(value) for variable, value in values.items() if value is not None}
