"""The sizes and capacities that an existing machine or scale set can be given."""

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.paging import page
from azkube.sandbox.arm.state import Record
from azkube.sandbox.catalog.catalog import Catalog
from azkube.sandbox.catalog.size_routes import list_sizes


def machine_sizes(cloud: Cloud, machine: Record, call: Call) -> Reply:
    """There is no hardware to be bound to, so these are all of its location's."""
    return list_sizes(cloud, call, call.subscription, machine.location)


def scale_set_sizes(cloud: Cloud, scale_set: Record, call: Call) -> Reply:
    most = 100 if scale_set.properties.get("singlePlacementGroup") else 1000
    capacity = {"minimum": 0, "maximum": most, "defaultCapacity": 1, "scaleType": "Automatic"}
    skus = [
        {
            "resourceType": scale_set.id.type,
            "sku": {"name": size.name, "tier": "Standard"},
            "capacity": capacity,
        }
        for size in Catalog(cloud.settings).sizes(scale_set.location)
    ]
    return page(cloud, call, skus)
