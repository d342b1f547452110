"""Agent pools. Each is a record of its own, which its cluster also shows as a profile."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from azkube.sandbox.aks import nodes
from azkube.sandbox.aks.actions import POOL_ACTIONS
from azkube.sandbox.aks.base import (
    POOLS,
    AksError,
    check_idle,
    check_running,
    cluster_of,
    pools_of,
    spelt,
)
from azkube.sandbox.aks.pool_rules import autoscale, built_pool, check_system_pool, state_of_change
from azkube.sandbox.arm.calls import Call
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Action, Answer, ResourceType, Write


class AgentPools(ResourceType):
    name = POOLS
    tracked = False
    create = Answer(201, "operation", 150, "Creating")
    update = Answer(200, "operation", 90, "Updating")
    delete = Answer(202, "both", 60)
    actions: ClassVar[Mapping[str, Action]] = POOL_ACTIONS

    def build(self, cloud: Cloud, write: Write) -> None:
        cluster = cluster_of(cloud, write.id)
        check_idle([cluster])
        check_running(cluster)
        old = write.old.properties if write.old else None
        pool = built_pool(cloud, cluster.body, write.id.name, write.properties, old)
        check_system_pool([pool, *_staying_beside(cloud, write.id)])
        write.body = {"properties": pool}

    def answer(self, cloud: Cloud, write: Write, exists: bool) -> Answer:
        if write.old is None:
            return self.create
        return replace(self.update, state=state_of_change(write.properties, write.old.properties))

    def check_busy(self, cloud: Cloud, record: Record, call: Call) -> None:
        check_idle([record])

    def check_delete(self, cloud: Cloud, record: Record) -> None:
        cluster = cluster_of(cloud, record.id)
        check_idle([cluster])
        check_running(cluster)
        check_system_pool(_staying_beside(cloud, record.id))

    def finish(self, cloud: Cloud, record: Record, action: str) -> None:
        autoscale(record.properties)
        nodes.sync(cloud, cluster_of(cloud, record.id))

    def finish_delete(self, cloud: Cloud, record: Record) -> None:
        record.hidden["alone"] = True  # Not with its cluster, which takes all nodes at once.

    def deleted(self, cloud: Cloud, record: Record) -> None:
        if record.hidden.get("alone"):
            nodes.sync(cloud, cluster_of(cloud, record.id))

    def view(self, cloud: Cloud, record: Record, call: Call) -> Json:
        return {**record.body, "id": spelt(record.id)}

    def not_found(self, id: Id) -> ArmError:
        cause = "rpc error: code = NotFound desc = Agent Pool not found"
        error = AksError(
            404,
            "NotFound",
            f"Could not find the agentpool: {id.name} in subscription: {id.subscription}, "
            f"resourceGroup: {id.group}, resourceName: {id.parent.name}.",
            details=[{"code": "Unspecified", "message": cause}],
        )
        error.subcode = "GetAgentPool_NotFound_HCPServerError"
        return error


def _staying_beside(cloud: Cloud, pool: Id) -> list[Json]:
    others = (other for other in pools_of(cloud, cluster_of(cloud, pool)) if other.id != pool)
    return [other.properties for other in others if other.provisioning_state != "Deleting"]
