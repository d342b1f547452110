"""Bastion hosts. They are stored and checked, and carry no session."""

import uuid

from azkube.sandbox.arm.calls import Call
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import same
from azkube.sandbox.arm.errors import Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Write
from azkube.sandbox.network.addresses import ranges
from azkube.sandbox.network.base import NetworkResource, answers
from azkube.sandbox.network.bodies import (
    check_name,
    children,
    choice,
    member,
    refusal,
    with_defaults,
    without,
)
from azkube.sandbox.network.public_addresses import check_free
from azkube.sandbox.network.references import copy_of, link, users

CONFIGURATIONS = "bastionHostIpConfigurations"
_SKUS = ("Basic", "Standard", "Premium")
_SUBNET = "AzureBastionSubnet"
_SMALLEST_SUBNET = 27


class Bastions(NetworkResource):
    name = "Microsoft.Network/bastionHosts"
    create, update, delete = answers(seconds=300, retry_after=10)

    def build(self, cloud: Cloud, write: Write) -> None:
        """Unlike its kin, it has no `resourceGuid`."""
        check_name(write.id.name)
        _check_sku(write)
        properties = write.properties
        without(properties, "dnsName")
        if write.old and "dnsName" in write.old.properties:
            properties["dnsName"] = write.old.properties["dnsName"]
        with_defaults(properties, scaleUnits=2)
        if len(children(write, "ipConfigurations")) != 1:
            message = f"Bastion host {write.id} must have exactly one IP configuration."
            raise refusal("BastionHostMustHaveOneIpConfiguration", message)
        item = properties["ipConfigurations"][0]
        id = write.id.child(CONFIGURATIONS, item["name"])
        item.update(id=id.text, type=f"{self.name}/{CONFIGURATIONS}")
        terms = item["properties"]
        terms.update(provisioningState="Succeeded", privateIPAllocationMethod="Dynamic")
        _check_subnet(cloud, write, link(cloud, write, terms, "subnet", "virtualNetworks/subnets"))
        address = link(cloud, write, terms, "publicIPAddress", "publicIPAddresses")
        if address is None or address["sku"]["name"] == "Basic":
            message = f"Bastion host {write.id} needs a Standard, static public IP address."
            raise refusal("BastionHostMustUseStandardPublicIp", message)
        check_free(cloud, address, id, {})
        properties["publicUri"] = address["id"]

    def finish(self, cloud: Cloud, record: Record, action: str) -> None:
        record.properties.setdefault("dnsName", f"bst-{uuid.uuid4()}.bastion.azure.test")

    def view(self, cloud: Cloud, record: Record, call: Call) -> Json:
        body = copy_of(record.body)
        listed = body["properties"]["ipConfigurations"]
        body["properties"]["ipConfigurations"] = [each | {"etag": body["etag"]} for each in listed]
        return body


def _check_sku(write: Write) -> None:
    before = write.old.body["sku"]["name"] if write.old else _SKUS[0]
    sku = choice(member(write.body, "sku", dict), "name", _SKUS, before)
    if _SKUS.index(sku) < _SKUS.index(before):
        message = f"The SKU of bastion host {write.id} cannot go from {before} down to {sku}."
        raise refusal("BastionSkuDowngradeNotAllowed", message)
    if sku == "Basic" and write.properties.get("enableTunneling"):
        message = f"Tunneling is not available to {write.id}, whose SKU is Basic."
        raise refusal("BastionFeatureNotSupportedForSku", message)


def _check_subnet(cloud: Cloud, write: Write, subnet: Json | None) -> None:
    if subnet is None or not same(subnet["name"], _SUBNET):
        message = f"Bastion host {write.id} can only be created in a subnet named {_SUBNET}."
        raise refusal("InvalidSubnetNameForBastionHost", message)
    if any(n.version == 4 and n.prefixlen > _SMALLEST_SUBNET for n in ranges(subnet["properties"])):
        message = f"Subnet {subnet['id']} must be at least a /{_SMALLEST_SUBNET}."
        raise refusal("BastionHostSubnetSizeTooSmall", message)
    for user in users(cloud, subnet["id"], CONFIGURATIONS):
        if Id.of(user).root != write.id:
            message = f"The network of {write.id} already has the bastion host {Id.of(user).root}."
            raise refusal("OnlyOneBastionHostAllowedInVnet", message)
