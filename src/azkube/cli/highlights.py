"""The few fields by which a person judges a new Azure resource. `-o json` has them all."""

from collections.abc import Iterator
from typing import Any

from azkube.arm.resource import Change

_WIDTH = 88
# By the end of a field's path, in the order shown.
_LABELS = {
    "hardwareProfile.vmSize": "size",
    "sku.name": "sku",
    "sku.capacity": "capacity",
    "properties.diskSizeGB": "size in GiB",
    "zones": "zones",
    "properties.priority": "priority",
    "identity.type": "identity",
    "imageReference.id": "image",
    "imageReference.communityGalleryImageId": "image",
    "imageReference.sharedGalleryImageId": "image",
    "imageReference.offer": "image",
    "imageReference.sku": "image sku",
    "imageReference.version": "image version",
    "addressPrefixes": "ranges",
    "addressPrefix": "range",
    "networkSecurityGroup.id": "security group",
    "properties.subnet.id": "subnet",
    "routeTable.id": "routes",
    "natGateway.id": "NAT gateway",
    "publicIpAddresses": "addresses",
    "domainNameLabel": "DNS label",
    "loadBalancingRules": "rules",
    "outboundRules": "outbound rules",
    "properties.frontendPort": "port",
    "remoteVirtualNetwork.id": "to",
    "properties.publisher": "publisher",
    "typeHandlerVersion": "version",
    "roleDefinitionId": "role",
}
_ROLES = {
    "b24988ac-6180-42a0-ab88-20f7382dd24c": "Contributor",
    "4d97b98b-1d4f-4787-a291-c67834d212e7": "Network Contributor",
}


def highlights(change: Change) -> Iterator[str]:
    fields = {each.path: each.after for each in change.fields}
    facts = [
        f"{label} {_text(value)}"
        for ending, label in _LABELS.items()
        for path, value in fields.items()
        if value and f".{path}".endswith(f".{ending}") and not path.startswith("tags.")
    ]
    if change.id.group and change.id.name == change.id.group and "/providers/" not in change.id:
        facts.append(f"location {fields.get('location')}")
    if "properties.roleDefinitionId" in fields:
        facts.append(f"on {change.id.scope}")
    for configuration in fields.get("properties.ipConfigurations", [])[:1]:
        if subnet := configuration["properties"].get("subnet"):
            facts.append(f"subnet {_text(subnet)}")
    yield from _wrapped(facts)
    for rule in fields.get("properties.securityRules", []):
        said = rule["properties"]
        source = _text(said.get("sourceAddressPrefixes") or said.get("sourceAddressPrefix"))
        what = " ".join(str(said.get(key)) for key in ("access", "direction", "protocol"))
        yield f"{rule['name']}: {what} port {said.get('destinationPortRange')} from {source}"


def short(value: Any) -> Any:
    """Without the wrapping and the empty lists that Azure gives the entries of a list."""
    if isinstance(value, list):
        return [short(item) for item in value]
    if not (isinstance(value, dict) and isinstance(value.get("properties"), dict)):
        return value
    return {key: short(item) for key, item in value["properties"].items() if item != []}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_text, value))
    if isinstance(value, dict):
        return _text(value.get("name") or value.get("id"))
    steps = str(value).split("/")
    if steps[0] or len(steps) < 3:
        return str(value)
    # Of an id, the name says enough; an image's version is of no use without the image.
    is_version = steps[-2].lower() == "versions"
    return f"{steps[-3]} {steps[-1]}" if is_version else _ROLES.get(steps[-1], steps[-1])


def _wrapped(facts: list[str]) -> Iterator[str]:
    line = ""
    for fact in facts:
        if line and len(line) + len(fact) > _WIDTH:
            yield line
            line = ""
        line = f"{line}, {fact}" if line else fact
    if line:
        yield line
