"""The scale set that an AzureMachinePool asks for, and the revision that its instances are of.

The capacity and the bootstrap data are no part of this model: each is written on its own terms.
"""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

from azkube.api.azure import windows
from azkube.api.azure.machine import AzureMachineSpec
from azkube.api.azure.machine_pool import AzureMachinePool, AzureMachinePoolSpec
from azkube.api.azure.network import Subnet
from azkube.api.errors import UserError
from azkube.api.machine_pool import MachinePool
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json, Resource
from azkube.provider.desired import vm
from azkube.provider.desired.balancers import pool_id
from azkube.provider.desired.blueprint import Blueprint, windows_release
from azkube.provider.desired.images import default_image, image_reference, purchase_plan
from azkube.provider.desired.machine import extension_properties
from azkube.provider.desired.machine_scope import MachineFacts, choose_subnet
from azkube.provider.desired.scope import KUBERNETES_TAG_PREFIX, Scope, ref

REVISION_TAG = "azkube.io_revision"
"""Written in one request with the model, so it always says what the next instance is made from."""
PROFILE = "properties.virtualMachineProfile"
_FIXED = (
    *("properties.orchestrationMode", "properties.platformFaultDomainCount"),
    *("properties.zoneBalance", f"{PROFILE}.priority", f"{PROFILE}.evictionPolicy"),
)


@dataclass(frozen=True)
class PoolScope:
    cluster: Scope
    machine_pool: MachinePool
    azure_pool: AzureMachinePool

    @property
    def spec(self) -> AzureMachinePoolSpec:
        return self.azure_pool.spec

    @cached_property
    def blueprint(self) -> Blueprint:
        return Blueprint.of(self.azure_pool)

    @property
    def id(self) -> ResourceId:
        name = self.azure_pool.name
        if self.spec.template.os_disk.is_windows:
            name = windows.scale_set_name(name)
        return self.cluster.compute_id("virtualMachineScaleSets", name)

    @property
    def is_flexible(self) -> bool:
        return self.spec.orchestration_mode == "Flexible"

    @property
    def zones(self) -> list[str]:
        return sorted(set(self.machine_pool.spec.failure_domains))

    @property
    def subnets(self) -> list[Subnet]:
        """That of each network interface."""
        user, field = self.azure_pool.ref, self.blueprint.field
        return [
            choose_subnet(
                self.cluster,
                each.subnet_name,
                "node",
                user,
                field(f"networkInterfaces[{index}].subnetName"),
            )
            for index, each in enumerate(self.spec.template.network_interfaces)
        ]

    @property
    def image(self) -> Json:
        if self.spec.template.image:
            return image_reference(self.spec.template.image)
        if version := self.machine_pool.spec.template.spec.version:
            return default_image(version, windows_release(self.azure_pool))
        raise UserError(
            f"cannot choose an image for {self.azure_pool.ref}",
            cause="it names no image, and its MachinePool no Kubernetes version",
            field=f"{self.machine_pool.ref} spec.template.spec.version",
            fix="set the version, or name an image",
            reason="InvalidConfiguration",
        )


def provider_id(id: ResourceId) -> str:
    return f"azure://{id.with_lower_case_group()}"


def revision(scope: PoolScope, bootstrap_revision: str) -> str:
    """Of all that only a new instance can take. Nothing that Azure's catalogue says is in it.

    A zone that is added leaves every instance in a zone of the pool's, unless it is the first.
    """
    template = scope.spec.template.to_json()
    for interface, subnet in zip(template["networkInterfaces"], scope.subnets, strict=True):
        interface["subnetName"] = subnet.name
    template["vmSize"] = template["vmSize"].lower()
    template["image"] = scope.image
    if template.get("disableVMBootstrapExtension") is not False:
        template.pop("disableVMBootstrapExtension", None)
    made_of = [template, _plan(scope), bool(scope.zones), bootstrap_revision]
    return hashlib.sha256(json.dumps(made_of, sort_keys=True).encode()).hexdigest()[:12]


def scale_set(scope: PoolScope, facts: MachineFacts, bootstrap_revision: str) -> Resource:
    spec, machine = scope.spec, scope.blueprint.spec
    own_tags = {
        KUBERNETES_TAG_PREFIX + scope.cluster.name: "owned",
        REVISION_TAG: revision(scope, bootstrap_revision),
    }
    ultra = vm.wants_ultra_disks(machine)
    properties = {
        "orchestrationMode": spec.orchestration_mode,
        "singlePlacementGroup": False,
        "platformFaultDomainCount": spec.platform_fault_domain_count,
        "zoneBalance": spec.zone_balance if len(scope.zones) > 1 else None,
        "additionalCapabilities": None if ultra is None else {"ultraSSDEnabled": ultra},
        "virtualMachineProfile": _profile(scope, machine, facts),
    }
    if scope.is_flexible:
        properties["platformFaultDomainCount"] = spec.platform_fault_domain_count or 1
    else:
        # Azure must neither boot spare instances, which would join, nor touch those that run.
        properties |= {"overprovision": False, "upgradePolicy": {"mode": "Manual"}}
    body = {
        **scope.cluster.place,
        "location": spec.location,
        "tags": scope.cluster.tags(scope.id.name, "node", spec.additional_tags | own_tags),
        "zones": scope.zones or None,
        "sku": {"name": machine.vm_size},
        "plan": _plan(scope),
        "identity": vm.identity_body(machine),
        "properties": properties,
    }
    return Resource(
        scope.id, body, immutable=_FIXED, field=scope.blueprint.origin, fields=_fields(scope)
    )


def _plan(scope: PoolScope) -> Json | None:
    return purchase_plan(scope.spec.template.image) if scope.spec.template.image else None


def _profile(scope: PoolScope, machine: AzureMachineSpec, facts: MachineFacts) -> Json:
    storage = vm.storage_profile(machine, scope.id.name, scope.image)
    storage["dataDisks"] = storage["dataDisks"] or []
    for disk in (storage["osDisk"], *storage["dataDisks"]):
        # Azure names each instance's disks, and may answer "'dataDisk.name' is not allowed".
        del disk["name"]
        if scope.is_flexible:
            # Its instances' disks are resources of their own, which would otherwise outlive them.
            disk["deleteOption"] = "Delete"
    extensions = list(extension_properties(scope.cluster, machine, facts).values())
    minutes = scope.spec.template.terminate_notification_timeout
    notice = {"enable": True, "notBeforeTimeout": f"PT{minutes}M"}
    interfaces = [_interface(scope, facts, index) for index in range(len(scope.subnets))]
    return {
        "osProfile": {
            **vm.os_profile(machine, facts),
            "computerNamePrefix": scope.id.name,
            "customData": None,
        },
        "storageProfile": storage,
        "networkProfile": {
            "networkApiVersion": "2020-11-01" if scope.is_flexible else None,
            "networkInterfaceConfigurations": interfaces,
        },
        "diagnosticsProfile": vm.diagnostics_profile(machine),
        "securityProfile": machine.security_profile.to_json() or None,
        "scheduledEventsProfile": {"terminateNotificationProfile": notice} if minutes else None,
        # An empty list, so that dropping our last extension leaves those of others.
        "extensionProfile": {
            "extensions": [{"name": each["type"], "properties": each} for each in extensions]
        },
        **vm.spot_properties(machine),
    }


def _interface(scope: PoolScope, facts: MachineFacts, index: int) -> Json:
    spec, subnet = scope.spec.template.network_interfaces[index], scope.subnets[index]
    in_subnet = {"subnet": ref(scope.cluster.subnet(subnet.name)), "primary": False}
    configurations: dict[str, Json] = {
        f"ipConfig{number}": {**in_subnet, "privateIPAddressVersion": "IPv4"}
        for number in range(spec.private_ip_configs or 1)
    }
    configurations["ipConfig0"]["primary"] = True
    outbound = scope.cluster.network.node_outbound_lb
    if index == 0 and outbound and (facts.subnet_lacks_gateway or not subnet.nat_gateway.name):
        pools = [ref(pool_id(scope.cluster, outbound))]
        configurations["ipConfig0"]["loadBalancerBackendAddressPools"] = pools
    if subnet.has_ipv6:
        configurations["ipConfigv6"] = {**in_subnet, "privateIPAddressVersion": "IPv6"}
    accelerated = spec.accelerated_networking
    properties = {
        "primary": index == 0,
        "enableAcceleratedNetworking": (
            facts.accelerated_networking if accelerated is None else accelerated
        ),
        "enableIPForwarding": True,
        "deleteOption": "Delete" if scope.is_flexible else None,
        "ipConfigurations": [{"name": k, "properties": v} for k, v in configurations.items()],
    }
    return {"name": f"{scope.id.name}-nic-{index}", "properties": properties}


def _fields(scope: PoolScope) -> dict[str, str]:
    field, pool = scope.blueprint.field, scope.machine_pool.ref
    in_profile = vm.PROFILE_FIELDS | {
        "networkProfile.networkInterfaceConfigurations": "networkInterfaces",
        "extensionProfile.extensions": "vmExtensions",
        "scheduledEventsProfile": "terminateNotificationTimeout",
        "priority": "spotVMOptions",
    }
    own = ("orchestrationMode", "platformFaultDomainCount", "zoneBalance")
    image = field("image") if scope.spec.template.image else f"{pool} spec.template.spec.version"
    return {
        **{f"{PROFILE}.{body}": field(path) for body, path in in_profile.items()},
        **{f"properties.{name}": f"{scope.blueprint.origin}.{name}" for name in own},
        f"{PROFILE}.storageProfile.imageReference": image,
        "properties.additionalCapabilities": field("additionalCapabilities"),
        "location": f"{scope.blueprint.origin}.location",
        "sku": field("vmSize"),
        "plan": image,
        "zones": f"{pool} spec.failureDomains",
        "tags": field("additionalTags"),
        "identity": field("identity"),
        "identity.userAssignedIdentities": field("userAssignedIdentities"),
    }
