"""Azure Bastion and its address. Its subnet is made with the others."""

from collections.abc import Sequence
from dataclasses import replace

from azkube.arm.resource import Mode, Resource
from azkube.provider.desired.addresses import public_ip
from azkube.provider.desired.scope import Scope, ref

_PATH = "bastionSpec.azureBastion"


def bastion(scope: Scope, zones: Sequence[str]) -> list[Resource]:
    spec = scope.spec.bastion_spec.azure_bastion
    if spec is None:
        return []
    id, subnet = scope.network_id("bastionHosts", spec.name), scope.subnet(spec.subnet.name)
    address = public_ip(scope, spec.public_ip, zones, f"{_PATH}.publicIP")
    configuration = {
        "subnet": ref(subnet),
        "publicIPAddress": ref(address.id),
        "privateIPAllocationMethod": "Dynamic",
    }
    host = Resource(
        id,
        {
            "location": scope.location,
            "tags": scope.tags(spec.name, "Bastion"),
            "sku": {"name": spec.sku},
            "properties": {
                # Azure does not report it for Basic, which cannot tunnel.
                "enableTunneling": spec.enable_tunneling if spec.sku != "Basic" else None,
                "ipConfigurations": [
                    {"name": f"{spec.name}-bastionIP", "properties": configuration}
                ],
            },
        },
        needs=(subnet, address.id),
        mode=Mode.CREATE_OR_BORROW,
        field=scope.field(_PATH),
        fields=scope.fields(
            {"sku": f"{_PATH}.sku", "properties.enableTunneling": f"{_PATH}.enableTunneling"}
        ),
    )
    return [replace(address, only_if_ours=(id,)), host]
