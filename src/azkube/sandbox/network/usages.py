"""How many of each Network resource a subscription has in a location, and how many it may have."""

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.types import Write
from azkube.sandbox.catalog.catalog import Catalog
from azkube.sandbox.catalog.lookups import known_location
from azkube.sandbox.network.bodies import refusal

# By usage name, which is the resource type's but for case: what Azure calls it, and the limit.
_USAGES = {
    "VirtualNetworks": ("Virtual Networks", 1000),
    "NetworkSecurityGroups": ("Network Security Groups", 5000),
    "PublicIPAddresses": ("Public IP Addresses", 1000),
    "NatGateways": ("Nat Gateways", 1000),
    "NetworkInterfaces": ("Network Interfaces", 65536),
    "LoadBalancers": ("Load Balancers", 1000),
    "RouteTables": ("Route Tables", 200),
}


def list_usages(cloud: Cloud, call: Call, subscription: str, location: str) -> Reply:
    place = known_location(location, call).name
    usages = [
        {
            "id": f"{call.path}/{name}",
            "name": {"value": name, "localizedValue": text},
            "currentValue": _count(cloud, subscription, place, name),
            "limit": _limit(cloud, place, name),
            "unit": "Count",
            "isAdjustable": True,
        }
        for name, (text, _) in _USAGES.items()
    ]
    return Reply(200, {"value": usages})


def check_address_quota(cloud: Cloud, write: Write) -> None:
    """Of these limits, public addresses are the one that a cluster runs into."""
    limit = _limit(cloud, write.location, "PublicIPAddresses")
    if _count(cloud, write.id.subscription, write.location, "PublicIPAddresses") >= limit:
        raise refusal(
            "PublicIPCountLimitReached",
            f"Cannot create more than {limit} public IP addresses for this subscription in this "
            "region.",
        )


def _limit(cloud: Cloud, location: str, name: str) -> int:
    return Catalog(cloud.settings).quota(location, name, _USAGES[name][1])


def _count(cloud: Cloud, subscription: str, location: str, name: str) -> int:
    records = cloud.state.of_type(f"Microsoft.Network/{name}", subscription)
    return sum(record.location == location for record in records)
