"""A machine's spec, together with where the person wrote it."""

from dataclasses import dataclass
from typing import Self

from azkube.api import labels
from azkube.api.azure import windows
from azkube.api.azure.machine import AzureMachine, AzureMachineSpec, AzureMachineTemplate
from azkube.api.azure.machine_pool import AzureMachinePool

Drafted = AzureMachine | AzureMachineTemplate | AzureMachinePool
"""The kinds that say what a machine is like."""
# What a pool says beside its template, and a machine among its other fields.
_BESIDE_TEMPLATE = (
    *("identity", "userAssignedIdentities", "systemAssignedIdentityRole", "roleAssignmentName"),
    "additionalTags",
)


@dataclass(frozen=True)
class Blueprint:
    spec: AzureMachineSpec
    origin: str
    """`Kind/name spec.path` of the spec. For a clone it is the template's: that is what to edit."""
    control_plane: bool = False
    is_pool: bool = False

    @classmethod
    def of(cls, obj: Drafted, *, control_plane: bool = False) -> Self:
        if isinstance(obj, AzureMachinePool):
            fields = vars(obj.spec) | vars(obj.spec.template) | {"provider_id": None}
            shared = {k: v for k, v in fields.items() if k in AzureMachineSpec.model_fields}
            return cls(AzureMachineSpec.model_validate(shared), f"{obj.ref} spec", is_pool=True)
        if isinstance(obj, AzureMachineTemplate):
            return cls(obj.spec.template.spec, _in_template(obj.name), control_plane)
        template = obj.metadata.annotations.get(labels.CLONED_FROM_NAME)
        origin = _in_template(template) if template else f"{obj.ref} spec"
        return cls(obj.spec, origin, control_plane)

    def field(self, path: str) -> str:
        is_in_template = self.is_pool and not path.startswith(_BESIDE_TEMPLATE)
        return f"{self.origin}.{'template.' if is_in_template else ''}{path}"


def windows_release(obj: Drafted) -> str | None:
    """What chooses among the default images: None for Linux, and empty for Windows's default."""
    if not Blueprint.of(obj).spec.os_disk.is_windows:
        return None
    holder = obj.spec.template if isinstance(obj, AzureMachineTemplate) else obj
    return holder.metadata.annotations.get(windows.RELEASE, "")


def _in_template(name: str) -> str:
    return f"{AzureMachineTemplate.KIND}/{name} spec.template.spec"
