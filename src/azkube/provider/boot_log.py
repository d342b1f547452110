"""A Machine's boot log, whether it is a VM of its own or an instance of a scale set."""

import base64
from collections.abc import Iterator
from contextlib import suppress

from azkube.api import labels
from azkube.api.azure.machine import AzureMachine
from azkube.api.errors import UserError
from azkube.api.kubernetes import Secret
from azkube.api.machine import Machine
from azkube.arm import kinds
from azkube.arm.console import serial_log
from azkube.arm.errors import ArmError
from azkube.arm.ids import ResourceId
from azkube.provider.access import AzureAccess
from azkube.provider.lookup import azure_cluster_of
from azkube.provider.masking import masked
from azkube.provider.power import vm_of
from azkube.provider.work import stored_ledger
from azkube.runtime.objects import Objects

_LINES_AT_THE_END = 25
_LONGEST_LINE = 400
_ON_WINDOWS = (
    "azkube: Windows writes little here. On the machine, the rest is in "
    r"C:\Program Files\Cloudbase Solutions\Cloudbase-Init\log and C:\var\log\kubelet"
)
# cloud-init prints the host's public keys last, which would crowd out what went wrong.
_HOST_KEYS = ("SSH HOST KEY", "(RSA)", "(ECDSA)", "(ED25519)", "ssh-rsa ", "ssh-ed25519 ", "ecdsa-")


async def boot_log(access: AzureAccess, machine: Machine, objects: Objects) -> str:
    what = f"cannot read the boot log of {machine.ref}"
    cluster = objects.cluster_of(machine)
    azure_cluster = azure_cluster_of(cluster, objects) if cluster else None
    vm = _vm_of(machine, objects)
    if azure_cluster is None or vm is None:
        raise UserError(what, cause="it has no VM yet", fix="`azkube describe` shows why")
    azure = access.for_cluster(azure_cluster, objects)
    try:
        body = await azure.client.get(vm)
        if body is None:
            raise UserError(what, cause="its VM no longer exists, and the log went with it")
        boot = (body["properties"].get("diagnosticsProfile") or {}).get("bootDiagnostics") or {}
        if not boot.get("enabled"):
            raise UserError(
                what,
                cause="boot diagnostics are off for its VM",
                fix="set diagnostics.boot.storageAccountType to Managed in its machine template "
                "or pool, and apply; the machines that replace it have a log",
            )
        log = masked(await serial_log(azure, vm), _secrets(objects))
        is_windows = "windowsConfiguration" in (body["properties"].get("osProfile") or {})
        return f"{log.rstrip()}\n{_ON_WINDOWS}\n" if is_windows else log
    except ArmError as error:
        raise UserError(what, cause=str(error), fix=error.fix) from error


async def boot_log_end(access: AzureAccess, machine: Machine, objects: Objects) -> str:
    lines = (await boot_log(access, machine, objects)).splitlines()
    told = [line for line in lines if line.strip() and not any(key in line for key in _HOST_KEYS)]
    # What a guest logs after cloud-init has ended says nothing of why it did not join.
    last = max((i for i, line in enumerate(told) if "cloud-init[" in line), default=len(told))
    return "\n".join(f"| {line[:_LONGEST_LINE]}" for line in told[: last + 1][-_LINES_AT_THE_END:])


def _vm_of(machine: Machine, objects: Objects) -> ResourceId | None:
    if vm := vm_of(machine):
        return vm
    # A VM whose creation or extension failed has a log, but no providerID.
    own = objects.peek(AzureMachine, machine.namespace, machine.spec.infrastructure_ref.name)
    return next(filter(kinds.is_machine, stored_ledger(own).entries), None) if own else None


def _secrets(objects: Objects) -> Iterator[str]:
    """Those that people gave us. The keys and tokens that we make are known by their shape."""
    for secret in Objects(objects.cache).list(Secret):
        for value in secret.data.values() if secret.type != labels.SECRET_TYPE else ():
            yield value
            with suppress(ValueError):
                yield base64.b64decode(value).decode()
