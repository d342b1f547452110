"""The few facts in which Azure's resource types differ. All else is the same for every type."""

from collections.abc import Iterator

from azkube.arm.errors import ArmError
from azkube.arm.ids import GROUP_TYPE, ResourceId
from azkube.arm.resource import Json

# The longest prefix of a type wins.
_API_VERSIONS = {
    "microsoft.resources": "2021-04-01",
    "microsoft.network": "2025-03-01",
    "microsoft.network/privatednszones": "2024-06-01",
    "microsoft.compute": "2025-04-01",
    "microsoft.compute/disks": "2025-01-02",
    "microsoft.compute/diskencryptionsets": "2025-01-02",
    "microsoft.compute/galleries": "2022-08-03",
    "microsoft.compute/communitygalleries": "2022-08-03",
    "microsoft.compute/skus": "2021-07-01",
    "microsoft.containerservice": "2025-08-01",
    "microsoft.containerservice/fleets": "2025-03-01",
    "microsoft.kubernetesconfiguration": "2023-05-01",
    "microsoft.features/providers/features": "2021-07-01",
    "microsoft.managedidentity": "2023-01-31",
    "microsoft.authorization": "2022-04-01",
    "microsoft.authorization/locks": "2016-09-01",
}
_MACHINES = ("microsoft.compute/virtualmachines", "microsoft.compute/virtualmachinescalesets")
_TAGGED_CHILDREN = (
    "microsoft.compute/virtualmachines/extensions",
    "microsoft.network/privatednszones/virtualnetworklinks",
)
# The fields in which Azure lists what a resource holds or is used by.
_USERS = {
    "virtualnetworks": ("subnets", "virtualNetworkPeerings"),
    "subnets": ("ipConfigurations", "privateEndpoints", "serviceAssociationLinks"),
    "networksecuritygroups": ("subnets", "networkInterfaces"),
    "routetables": ("subnets",),
    "natgateways": ("subnets",),
    "publicipaddresses": ("ipConfiguration", "natGateway"),
    "networkinterfaces": ("virtualMachine",),
    "availabilitysets": ("virtualMachines",),
}
_STAMPS = ("resourceGuid", "vmId", "uniqueId", "principalId")


def api_version(type: str) -> str:
    name = type.lower()
    while name and name not in _API_VERSIONS:
        name = name.rpartition("/")[0]
    if not name:
        raise ArmError(f"azkube cannot work with resources of the type {type}")
    return _API_VERSIONS[name]


def is_known(id: ResourceId) -> bool:
    return id.type.lower().partition("/")[0] in _API_VERSIONS


def takes_tags(id: ResourceId) -> bool:
    name = id.type.lower()
    if id.parent is not None:
        return name in _TAGGED_CHILDREN
    return id.is_a(GROUP_TYPE) or not name.startswith(
        ("microsoft.authorization/", "microsoft.kubernetesconfiguration/", "microsoft.resources/")
    )


def is_machine(id: ResourceId) -> bool:
    """A VM or a scale set: these take a PATCH of any field, and a forced deletion."""
    return id.type.lower() in _MACHINES


def obeys_if_none_match(id: ResourceId) -> bool:
    return is_machine(id) or id.type.lower().startswith(
        ("microsoft.network/privatednszones", "microsoft.containerservice/managedclusters")
    )


def state(body: Json) -> str:
    """The provisioning state, in lower case. A type that has none is always done."""
    return str(_properties(body).get("provisioningState") or "succeeded").lower()


def has_failed(body: Json) -> bool:
    return state(body) in ("failed", "canceled")


def is_busy(body: Json) -> bool:
    return state(body) != "succeeded" and not has_failed(body)


def stamp(body: Json) -> str | None:
    """What tells this resource from an earlier or later one of the same name."""
    properties = _properties(body)
    return next((str(properties[key]) for key in _STAMPS if properties.get(key)), None)


def users(id: ResourceId, body: Json) -> Iterator[ResourceId]:
    """What would be lost with this resource, or stops its deletion."""
    if id.is_a("Microsoft.Compute/disks") and body.get("managedBy"):
        yield ResourceId(body["managedBy"])
    for key in _USERS.get(_last(id), ()):
        found = _properties(body).get(key) or []
        for each in found if isinstance(found, list) else [found]:
            yield ResourceId(each["id"])


def endpoint_of(id: ResourceId, body: Json) -> ResourceId | None:
    """The private endpoint with which Azure makes and deletes this network interface."""
    if not id.is_a("Microsoft.Network/networkInterfaces"):
        return None
    owner = (_properties(body).get("privateEndpoint") or {}).get("id") or body.get("managedBy")
    return ResourceId(owner) if owner else None


def _properties(body: Json) -> Json:
    return body.get("properties") or {}


def _last(id: ResourceId) -> str:
    return id.type.lower().rpartition("/")[2]
