"""The edits that cannot be carried out in place. Pure.

Only what exists in Azure is fixed, so a value that Azure has refused can always be corrected.
"""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from azkube.api import labels
from azkube.api.azure.cluster import AzureCluster
from azkube.api.base import Json
from azkube.api.defaults.azure_cluster import is_derived
from azkube.api.refusal import Refusal
from azkube.arm.ledger import Ledger

if TYPE_CHECKING:
    from azkube.api.azure.machine import AzureMachine
    from azkube.api.azure.machine_pool import AzureMachinePool

_CLUSTER = ("subscriptionID", "resourceGroup", "location", "azureEnvironment", "extendedLocation")
_READY_CLUSTER = (
    *("controlPlaneEnabled", "controlPlaneEndpoint.host", "controlPlaneEndpoint.port"),
    *("networkSpec.vnet.name", "networkSpec.vnet.resourceGroup", "networkSpec.apiServerLB.name"),
    "networkSpec.apiServerLB.availabilityZones",
    "networkSpec.apiServerLB.backendPool.name",
    "networkSpec.apiServerLB.frontendIPs",
    *("networkSpec.apiServerLB.type", "networkSpec.privateDNSZoneName"),
    "networkSpec.privateDNSZoneResourceGroup",
    # Nodes read these once, from the azure.json that they boot with.
    "cloudProviderConfigOverrides",
)
_OUTBOUND = ("name", "availabilityZones", "backendPool.name")
_BASTION = ("name", "subnet.name", "subnet.cidrBlocks", "publicIP.name", "publicIP.ipTags")
_SUBNET = ("role", "cidrBlocks", "securityGroup.name", "routeTable.name")
_GATEWAY = ("natGateway.name", "natGateway.zones", "natGateway.ip.ipTags")
_FILLED_IN = (
    "subscriptionID",
    "controlPlaneEndpoint.host",
    "controlPlaneEndpoint.port",
    "providerID",
)
_MACHINE_IN_PLACE = ("additionalTags", "vmExtensions", "dnsServers", "enableIPForwarding")
_NOT_SHOWN = ("sshPublicKey",)


def cluster_edits(old: AzureCluster, new: AzureCluster) -> list[Refusal]:
    ledger = Ledger(old.metadata.annotations.get(labels.LEDGER))
    before, after = old.spec.to_json(), new.spec.to_json()
    fix = "put the old value back, or create another cluster"
    found = [*fixed_changes(before, after, "spec", _CLUSTER, fix)] if ledger else []
    external = {labels.MANAGED_BY in each.metadata.annotations for each in (old, new)}
    if len(external) > 1 and (ledger or old.is_provisioned):
        cause = "who manages the infrastructure cannot change once the cluster exists"
        found.append(Refusal(f"metadata.annotations.{labels.MANAGED_BY}", cause, fix))
    found += _bastion_edits(old, new, ledger)
    if not old.is_provisioned:
        return found
    found += fixed_changes(before, after, "spec", _READY_CLUSTER, fix)
    network = old.spec.network_spec
    if network.node_outbound_lb:
        paths = tuple(f"networkSpec.nodeOutboundLB.{path}" for path in _OUTBOUND)
        found += fixed_changes(before, after, "spec", paths, fix)
    if network.control_plane_outbound_lb:
        paths = tuple(f"networkSpec.controlPlaneOutboundLB.{path}" for path in _OUTBOUND)
        found += fixed_changes(before, after, "spec", paths, fix)
    found += _outbound_edits(old, new)
    zones = [each.spec.network_spec.private_dns_zone or "System" for each in (old, new)]
    if old.spec.is_private and zones[0] != zones[1]:
        cause = f"it cannot change from {zones[0]} to {zones[1]} once the cluster exists"
        found.append(Refusal("spec.networkSpec.privateDNSZone", cause, fix))
    own = {id.name.lower() for id in ledger.entries if id.type.lower().endswith("/subnets")}
    earlier = {subnet.name: subnet for subnet in network.subnets}
    for index, subnet in enumerate(new.spec.network_spec.subnets):
        if (was := earlier.get(subnet.name)) and subnet.name.lower() in own:
            paths = _SUBNET + (_GATEWAY if was.nat_gateway.name else ())
            at = f"spec.networkSpec.subnets[{index}]"
            found += fixed_changes(was.to_json(), subnet.to_json(), at, paths, fix)
    return found


def _outbound_edits(old: AzureCluster, new: AzureCluster) -> Iterator[Refusal]:
    """Others may admit the cluster by its outbound address, so a listed one never replaces it."""
    before, after = old.spec.network_spec, new.spec.network_spec
    for key, was, now in (
        ("nodeOutboundLB", before.node_outbound_lb, after.node_outbound_lb),
        (
            "controlPlaneOutboundLB",
            before.control_plane_outbound_lb,
            after.control_plane_outbound_lb,
        ),
    ):
        pairs = zip(was.frontend_ips, now.frontend_ips, strict=False) if was and now else ()
        for index, (earlier, later) in enumerate(pairs):
            if not is_derived(later):
                at, paths = (
                    f"spec.networkSpec.{key}.frontendIPs[{index}]",
                    ("name", "publicIP.name"),
                )
                fix = "write the old value, or remove the frontend from the list"
                yield from fixed_changes(earlier.to_json(), later.to_json(), at, paths, fix)


def _bastion_edits(old: AzureCluster, new: AzureCluster, ledger: Ledger) -> Iterator[Refusal]:
    was, now = (each.spec.bastion_spec.azure_bastion for each in (old, new))
    made = (entry for id, entry in ledger.entries.items() if id.type.endswith("/bastionHosts"))
    if was and now and any(entry.applied for entry in made):
        paths = (*_BASTION, "sku") if was.sku == "Standard" else _BASTION
        at, fix = "spec.bastionSpec.azureBastion", "remove the bastion, apply, and add it anew"
        yield from fixed_changes(was.to_json(), now.to_json(), at, paths, fix)


def pool_edits(old: "AzureMachinePool", new: "AzureMachinePool") -> list[Refusal]:
    if old.spec.template.os_disk.is_windows == new.spec.template.os_disk.is_windows:
        return []
    cause = "a scale set keeps the operating system that it was made with"
    return [Refusal("spec.template.osDisk.osType", cause, "add a new pool, and remove this one")]


def machine_edits(old: "AzureMachine", new: "AzureMachine") -> list[Refusal]:
    if not old.spec.provider_id:
        return []
    before, after = old.spec.to_json(), new.spec.to_json()
    fixed = tuple(key for key in before | after if key not in _MACHINE_IN_PLACE)
    fix = "put the old value back, or replace the machine with one of another name"
    return [*fixed_changes(before, after, "spec", fixed, fix)]


def fixed_changes(
    before: Json, after: Json, at: str, paths: tuple[str, ...], fix: str
) -> Iterator[Refusal]:
    for path in paths:
        was, now = _value(before, path), _value(after, path)
        if path in _FILLED_IN and not (was and now):
            continue
        for leaf, old, new in _differences(was, now, f"{at}.{path}"):
            told = "" if path in _NOT_SHOWN else f" from {_shown(old)} to {_shown(new)}"
            yield Refusal(leaf, f"it cannot change{told} once the resource exists", fix)


def _differences(old: Any, new: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{path}.{key}")
    elif _are_object_lists(old, new):
        for index, (was, now) in enumerate(zip(old, new, strict=True)):
            yield from _differences(was, now, f"{path}[{index}]")
    elif json.dumps(old).lower() != json.dumps(new).lower():
        yield path, old, new


def _are_object_lists(old: Any, new: Any) -> bool:
    if not (isinstance(old, list) and isinstance(new, list) and len(old) == len(new)):
        return False
    return all(isinstance(item, dict) for item in old + new)


def _value(body: Any, path: str) -> Any:
    for key in path.split("."):
        body = (body or {}).get(key)
    return body


def _shown(value: Any) -> str:
    return "nothing" if value is None else json.dumps(value)
