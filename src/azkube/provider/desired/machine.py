"""Everything that an AzureMachine asks for, and what its status says once that exists."""

from collections.abc import Mapping

from azkube.api import labels
from azkube.api.azure.machine import AzureMachineSpec, VmExtension
from azkube.api.common import Address
from azkube.arm.clouds import PUBLIC
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json, Mode, Resource
from azkube.provider.desired.identities import identity_references, system_role
from azkube.provider.desired.interfaces import interface_ids, machine_address_id, networking
from azkube.provider.desired.machine_scope import MachineFacts, MachineScope
from azkube.provider.desired.scope import KUBERNETES_TAG_PREFIX, Scope
from azkube.provider.desired.vm import disk_name, vm_body, vm_fields, wants_ultra_disks

_AWAIT_BOOTSTRAP = (
    "tries=0; until [ -f /run/cluster-api/bootstrap-success.complete ]; do "
    'tries=$((tries + 1)); [ "$tries" -lt 60 ] || exit 1; sleep 5; done'
)
_AWAIT_ON_WINDOWS = (
    'powershell.exe -Command "foreach ($try in 1..60) { '
    "if (Test-Path '/run/cluster-api/bootstrap-success.complete') { exit 0 }; "
    'Start-Sleep -Seconds 5 }; exit 1"'
)


def machine_resources(scope: MachineScope, facts: MachineFacts) -> list[Resource]:
    identities = identity_references(scope.blueprint)
    sets = _availability_set(scope, facts)
    vm = Resource(
        scope.vm,
        vm_body(scope, facts, sets[0].id if sets else None),
        needs=(*interface_ids(scope), *(each.id for each in (*sets, *identities))),
        # A machine is replaced, not edited: only its tags change. Others attach volumes to it.
        create_only=("properties", "zones", "plan", "identity", "extendedLocation"),
        write_only=("properties.osProfile.customData",),
        # Under the old name it would meet its old disks, Node and etcd member.
        recreate=not scope.spec.provider_id,
        field=scope.blueprint.origin,
        fields=vm_fields(scope),
    )
    resources = [*identities, *networking(scope, facts), *sets, vm, *_disks(scope)]
    if scope.spec.identity == "SystemAssigned":
        resources.append(system_role(scope.cluster, scope.blueprint, scope.vm))
    return resources + _extensions(scope, facts)


def addresses(scope: MachineScope, bodies: Mapping[ResourceId, Json]) -> list[Address]:
    found = [Address(type="InternalDNS", address=scope.name)]
    for id in interface_ids(scope):
        for configuration in bodies[id]["properties"]["ipConfigurations"]:
            if private := configuration["properties"].get("privateIPAddress"):
                found.append(Address(type="InternalIP", address=private))
    address = machine_address_id(scope)
    if address and (public := bodies[address]["properties"].get("ipAddress")):
        found.append(Address(type="ExternalIP", address=public))
    return found


def _availability_set(scope: MachineScope, facts: MachineFacts) -> list[Resource]:
    spec, cluster, written = scope.spec, scope.cluster, scope.machine.metadata.labels
    family = written.get(labels.DEPLOYMENT_NAME) or written.get(labels.SET_NAME)
    if scope.role == "control-plane":
        family = scope.role
    placed = scope.zone or spec.virtual_machine_scale_set_id or cluster.spec.extended_location
    # An availability set takes no spot machine, none on reserved capacity and no ultra disk.
    unfit = spec.spot_vm_options is not None or bool(spec.capacity_reservation_group_id)
    unfit = unfit or bool(wants_ultra_disks(spec))
    if facts.availability_set_domains is None or not family or placed or unfit:
        return []
    name = f"{cluster.name}_{family}-as"
    body = {
        "location": cluster.location,
        "tags": cluster.tags(name, "common", {KUBERNETES_TAG_PREFIX + cluster.name: "owned"}),
        "sku": {"name": "Aligned"},
        "properties": {"platformFaultDomainCount": facts.availability_set_domains},
    }
    id = cluster.compute_id("availabilitySets", name)
    return [Resource(id, body, create_only=("properties",), field=cluster.field("location"))]


def _disks(scope: MachineScope) -> list[Resource]:
    names = {} if scope.spec.os_disk.diff_disk_settings else {disk_name(scope.name): "osDisk"}
    for index, disk in enumerate(scope.spec.data_disks):
        names[disk_name(scope.name, disk.name_suffix)] = f"dataDisks[{index}]"
    return [
        Resource(
            scope.cluster.compute_id("disks", name),
            mode=Mode.IMPLICIT,
            made_by=scope.vm,
            field=scope.field(path),
        )
        for name, path in names.items()
    ]


def extension_properties(
    cluster: Scope, spec: AzureMachineSpec, facts: MachineFacts
) -> dict[str, Json]:
    """In the order in which they run, by the manifest field that asks for each."""
    wanted = {f"vmExtensions[{index}]": each for index, each in enumerate(spec.vm_extensions)}
    # Its publisher offers it in the public cloud alone.
    offered = (cluster.spec.azure_environment or PUBLIC.name).lower() == PUBLIC.name.lower()
    asked = spec.disable_vm_bootstrap_extension is False and not spec.disable_extension_operations
    if asked and offered:
        windows = spec.os_disk.is_windows
        wanted["disableVMBootstrapExtension"] = VmExtension(
            name=f"CAPZ.{'Windows' if windows else 'Linux'}.Bootstrapping",
            publisher="Microsoft.Azure.ContainerUpstream",
            version="1.1" if facts.arm64 and not windows else "1.0",
            protected_settings={
                "commandToExecute": _AWAIT_ON_WINDOWS if windows else _AWAIT_BOOTSTRAP
            },
        )
    return {
        path: {
            "publisher": extension.publisher,
            "type": extension.name,
            "typeHandlerVersion": extension.version,
            "settings": extension.settings or None,
            "protectedSettings": extension.protected_settings or None,
        }
        for path, extension in wanted.items()
    }


def _extensions(scope: MachineScope, facts: MachineFacts) -> list[Resource]:
    resources: list[Resource] = []
    for path, properties in extension_properties(scope.cluster, scope.spec, facts).items():
        resources.append(
            Resource(
                scope.vm.child("extensions", properties["type"]),
                {"location": scope.cluster.location, "properties": properties},
                needs=tuple(earlier.id for earlier in resources[-1:]),
                write_only=("properties.protectedSettings",),
                immutable=("properties.publisher",),
                replaceable=True,
                field=scope.field(path),
            )
        )
    return resources
