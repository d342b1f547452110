"""Public IP addresses, and the DNS label of the API server's."""

from collections.abc import Sequence

from azkube.api.azure.network import PublicIp
from azkube.api.labels import TAKEN_OVER, fnv1a
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json, Mode, Resource
from azkube.provider.desired.scope import Scope


def address_id(scope: Scope, name: str) -> ResourceId:
    return scope.network_id("publicIPAddresses", name)


def public_ip(
    scope: Scope, spec: PublicIp, zones: Sequence[str], path: str, default_label: str = ""
) -> Resource:
    """An address of the cluster's network. One that exists under this name is borrowed."""
    label = spec.dns_name.partition(".")[0].lower() or default_label
    body = address_body(scope, scope.tags(spec.name), zones)
    body["properties"] |= {
        "dnsSettings": {"domainNameLabel": label} if label else None,
        "ipTags": [{"ipTagType": tag.type, "tag": tag.tag} for tag in spec.ip_tags] or None,
    }
    return Resource(
        address_id(scope, spec.name),
        body,
        mode=Mode.CREATE_OR_BORROW,
        # A region can gain zones, and an address can never change its own.
        create_only=("zones",),
        immutable=("sku", "properties.ipTags"),
        field=scope.field(path),
        fields=scope.fields(
            {
                "properties.dnsSettings.domainNameLabel": f"{path}.dnsName",
                "properties.ipTags": f"{path}.ipTags",
            }
        ),
    )


def address_body(scope: Scope, tags: dict[str, str], zones: Sequence[str]) -> Json:
    return {
        **scope.place,
        "tags": tags,
        "sku": {"name": "Standard"},
        "zones": sorted(zones) or None,
        "properties": {"publicIPAllocationMethod": "Static", "publicIPAddressVersion": "IPv4"},
    }


def api_dns_label(scope: Scope, address: str) -> str:
    """Labels are unique among all of a region's customers, hence the hash."""
    label, _, zone = (scope.spec.control_plane_endpoint.host or "").lower().partition(".")
    is_taken_over = TAKEN_OVER in scope.cluster.metadata.annotations
    if is_taken_over and zone.startswith(f"{scope.location}.cloudapp."):
        return label  # Earlier releases of CAPZ hashed other words, and every node has this name.
    digest = fnv1a(f"{scope.subscription}/{scope.spec.resource_group}/{address}")
    return f"{scope.name}-{digest:x}".lower()
