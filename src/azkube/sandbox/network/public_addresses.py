"""Public IP addresses and prefixes.

They come from ranges that the internet does not route, and their names end in `.test`, so nothing
that the sandbox hands out can lead to somebody's real machine.
"""

import re
from ipaddress import ip_network

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig
from azkube.sandbox.arm.errors import Json
from azkube.sandbox.arm.ids import Id, is_within
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Write
from azkube.sandbox.catalog.lookups import known_location
from azkube.sandbox.network.base import NetworkResource, answers, sku, zones
from azkube.sandbox.network.bodies import (
    choice,
    idle_timeout,
    member,
    number,
    refusal,
    with_defaults,
    without,
)
from azkube.sandbox.network.references import configurations_using, copy_of, link, users
from azkube.sandbox.network.usages import check_address_quota

_POOLS = {"IPv4": ip_network("198.18.0.0/15"), "IPv6": ip_network("2001:db8::/96")}
_LABEL = "^[a-z][a-z0-9-]{1,61}[a-z0-9]$"
_NAMES = "dns-names"  # Fully qualified name: the public IP that has it.
_COUNTERS = "public-address-counters"


class PublicAddresses(NetworkResource):
    name = "Microsoft.Network/publicIPAddresses"
    create, update, delete = answers(seconds=3, retry_after=1)

    def shape(self, cloud: Cloud, write: Write) -> None:
        properties = write.properties
        without(properties, "ipAddress", "ipConfiguration", "natGateway")
        if write.old is None:
            check_address_quota(cloud, write)
        basic = sku(write, ("Basic", "Standard", "StandardV2")) == "Basic"
        method = choice(properties, "publicIPAllocationMethod", ("Static", "Dynamic"), "Dynamic")
        if not basic and method != "Static":
            raise refusal(
                "StandardAndStandardV2SkuPublicIPAddressesMustBeStatic",
                f"Standard sku publicIp {write.id} must have AllocationMethod set to Static.",
            )
        if basic and write.body["sku"]["tier"] == "Global":
            raise refusal(
                "GlobalPublicIPAddressNotSupportedForBasicPublicIpAddress",
                "Global publicIP addresses are only supported for standard SKU public IP "
                f"addresses. Public IP address {write.id} is not standard SKU.",
            )
        zones(write, write.body, write.old.body if write.old else None)
        choice(properties, "publicIPAddressVersion", tuple(_POOLS), "IPv4")
        idle_timeout(properties, write.id, "PublicIpIdleTimeoutIsOutOfRange", 30)
        with_defaults(properties, ipTags=[])
        if not basic:
            with_defaults(properties, ddosSettings={"protectionMode": "VirtualNetworkInherited"})
        link(cloud, write, properties, "publicIPPrefix", "publicIPPrefixes")
        _shape_name(cloud, write)
        if method == "Static" and write.old and "ipAddress" in write.old.properties:
            properties["ipAddress"] = write.old.properties["ipAddress"]

    def written(self, cloud: Cloud, record: Record, old: Record | None) -> None:
        if old:
            self.deleted(cloud, old)
        if name := dig(record.properties, "dnsSettings.fqdn"):
            cloud.state.put(_NAMES, name, record.id.key)

    def finish(self, cloud: Cloud, record: Record, action: str) -> None:
        """The reply to a create has no address yet: a client has to read it afterwards."""
        if "address" not in record.hidden:
            record.hidden["address"] = _take(cloud, record.properties["publicIPAddressVersion"], 1)
        if record.properties["publicIPAllocationMethod"] == "Static":
            record.properties["ipAddress"] = record.hidden["address"]
        cloud.state.save(record)

    def check_delete(self, cloud: Cloud, record: Record) -> None:
        if held := cloud.state.users(record.id):
            raise refusal(
                "PublicIPAddressCannotBeDeleted",
                f"Public IP address {record.id} can not be deleted since it is still allocated to "
                f"resource {held[0]}. In order to delete the public IP, disassociate/detach the "
                "Public IP address from the resource.  To learn how to do this, "
                "see aka.ms/deletepublicip.",
            )

    def deleted(self, cloud: Cloud, record: Record) -> None:
        if name := dig(record.properties, "dnsSettings.fqdn"):
            cloud.state.drop(_NAMES, name)

    def view(self, cloud: Cloud, record: Record, call: Call) -> Json:
        body = copy_of(record.body)
        for gateway in users(cloud, record.id, "natGateways"):
            body["properties"]["natGateway"] = {"id": gateway}
        for user in configurations_using(cloud, record.id):
            body["properties"]["ipConfiguration"] = {"id": user}
            # A dynamic address exists only while a machine is behind it.
            if users(cloud, Id.of(user).parent, "virtualMachines") and "address" in record.hidden:
                body["properties"]["ipAddress"] = record.hidden["address"]
        return body


class PublicPrefixes(NetworkResource):
    name = "Microsoft.Network/publicIPPrefixes"
    create, update, delete = answers(seconds=3, retry_after=1)

    def shape(self, cloud: Cloud, write: Write) -> None:
        sku(write, ("Standard", "StandardV2"))
        zones(write, write.body, write.old.body if write.old else None)
        version = choice(write.properties, "publicIPAddressVersion", tuple(_POOLS), "IPv4")
        if not 1 <= _POOLS[version].max_prefixlen - number(write.properties, "prefixLength") <= 4:
            raise refusal(
                "PublicIpPrefixLengthOutOfRange",
                f"Public IP prefix {write.id} must hold between 2 and 16 addresses.",
            )
        with_defaults(write.properties, ipTags=[])
        without(write.properties, "ipPrefix", "natGateway", "publicIPAddresses")
        if write.old and "ipPrefix" in write.old.properties:
            write.properties["ipPrefix"] = write.old.properties["ipPrefix"]

    def finish(self, cloud: Cloud, record: Record, action: str) -> None:
        if "ipPrefix" not in record.properties:
            version, length = (
                record.properties[k] for k in ("publicIPAddressVersion", "prefixLength")
            )
            first = _take(cloud, version, 2 ** (_POOLS[version].max_prefixlen - length))
            record.properties["ipPrefix"] = f"{first}/{length}"
            cloud.state.save(record)

    def check_delete(self, cloud: Cloud, record: Record) -> None:
        if held := cloud.state.users(record.id):
            raise refusal(
                "InUsePublicIpPrefixCannotBeDeleted",
                f"Public IP prefix {record.id} is in use by {held[0]} and cannot be deleted.",
            )


def check_free(cloud: Cloud, address: Json, user: Id, claimed: dict[str, Id]) -> None:
    """An address serves one user. `claimed` holds those taken earlier in the same request."""
    others = [u for u in cloud.state.users(address["id"]) if not is_within(u, user.root.text)]
    if claimed.setdefault(address["id"], user) != user:
        others.append(claimed[address["id"]].text)
    if others:
        raise refusal(
            "PublicIPAddressInUse",
            f"Resource {user} is referencing public IP address {address['id']} that is already "
            f"allocated to resource {others[0]}.",
        )


def _take(cloud: Cloud, version: str, count: int) -> str:
    """The first of `count` fresh addresses, aligned as a prefix must be."""
    pool = _POOLS[version]
    first = -(-cloud.state.table(_COUNTERS).get(version, 4) // count) * count
    cloud.state.put(_COUNTERS, version, first + count)
    return str(pool[first % pool.num_addresses])


def _shape_name(cloud: Cloud, write: Write) -> None:
    settings = member(write.properties, "dnsSettings", dict)
    label = settings.get("domainNameLabel")
    if not label:
        del write.properties["dnsSettings"]
        return
    if not re.fullmatch(_LABEL, str(label)):
        raise refusal(
            "InvalidDomainNameLabel",
            f"The domain name label {label} is invalid. It must conform to the following regular "
            f"expression: {_LABEL}.",
        )
    zone = write.location
    if "domainNameLabelScope" in settings:
        zone = f"{write.properties['resourceGuid'].replace('-', '')[:16]}.{zone}.sysgen"
    # Whatever name the request gave, Azure derives its own.
    name = settings["fqdn"] = f"{label}.{zone}.cloudapp.azure.test"
    if cloud.state.table(_NAMES).get(name, write.id.key) != write.id.key:
        raise refusal("DnsRecordInUse", f"DNS record {name} is already used by another public IP.")


def check_name(cloud: Cloud, call: Call, subscription: str, location: str) -> Reply:
    label = {key.lower(): value for key, value in call.query.items()}.get("domainnamelabel", "")
    name = f"{label}.{known_location(location, call).name}.cloudapp.azure.test"
    return Reply(200, {"available": name not in cloud.state.table(_NAMES)})
