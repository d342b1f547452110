"""The public addresses from which a managed cluster's load balancer sends."""

import uuid

from azkube.sandbox.aks.nodes_base import group_id, write
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig
from azkube.sandbox.arm.state import Record

_ADDRESSES = "Microsoft.Network/publicIPAddresses"
_TAGS = {"aks-managed-type": "aks-slb-managed-outbound-ip"}


def sync(cloud: Cloud, cluster: Record) -> None:
    balancer = dig(cluster.properties, "networkProfile.loadBalancerProfile")
    if balancer is None:
        return
    own = [
        *dig(balancer, "outboundIPs.publicIPs", ()),
        *dig(balancer, "outboundIPPrefixes.publicIPPrefixes", ()),
    ]
    count = 0 if own else dig(balancer, "managedOutboundIPs.count", 1)
    found = cloud.state.in_scope(group_id(cluster), _ADDRESSES)
    made = [each for each in found if each.body.get("tags") == _TAGS]
    for spare in made[count:]:
        cloud.remove(spare)
    body = {
        "location": cluster.location,
        "tags": _TAGS,
        "sku": {"name": "Standard"},
        "properties": {"publicIPAllocationMethod": "Static"},
    }
    while len(made) < count:
        made.append(write(cloud, group_id(cluster).sibling(_ADDRESSES, str(uuid.uuid4())), body))
    balancer["effectiveOutboundIPs"] = own or [{"id": each.id.text} for each in made[:count]]
