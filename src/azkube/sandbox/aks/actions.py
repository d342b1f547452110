"""Stopping and starting a managed cluster, aborting its operation, and node image upgrades."""

from functools import partial

from azkube.sandbox.aks.base import check_idle, check_running, cluster_of, pools_of, refusal
from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.lifecycle import begin
from azkube.sandbox.arm.stamps import stamp
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Action, Answer

_POWER = {"stop": ("Stopping", "Stopped"), "start": ("Starting", "Running")}


def _power(action: str, cloud: Cloud, cluster: Record, call: Call) -> Reply:
    pools = pools_of(cloud, cluster)
    check_idle([cluster, *pools])
    state, power = _POWER[action]
    if cluster.properties["powerState"]["code"] == power:
        raise refusal("OperationNotAllowed", f"The managed cluster is already {power.lower()}.")
    for each in (cluster, *pools):
        each.properties["powerState"] = {"code": power}
        stamp(cloud, each, state)
        cloud.state.save(each)
    return begin(cloud, cluster, cluster.id, action, Answer(202, "both", 120), call)


def _abort(cloud: Cloud, cluster: Record, call: Call) -> Reply:
    if not cluster.operation or cluster.provisioning_state == "Deleting":
        raise refusal("OperationNotAllowed", "There is no operation that can be aborted.", 409)
    reply = begin(cloud, cluster, cluster.id, "abort", Answer(202, "both", 30), call)
    reply.body = cloud.type_of(cluster.id).view(cloud, cluster, call)
    return reply


def _upgrade_image(cloud: Cloud, pool: Record, call: Call) -> Reply:
    cluster = cluster_of(cloud, pool.id)
    check_idle([cluster, pool])
    check_running(cluster)
    stamp(cloud, pool, "UpgradingNodeImageVersion")
    reply = begin(cloud, pool, pool.id, "upgradeNodeImageVersion", Answer(202, "both", 150), call)
    reply.body = cloud.type_of(pool.id).view(cloud, pool, call)
    return reply


CLUSTER_ACTIONS: dict[str, Action] = {
    **{f"POST {action}": partial(_power, action) for action in _POWER},
    "POST abort": _abort,
}
POOL_ACTIONS: dict[str, Action] = {"POST upgradeNodeImageVersion": _upgrade_image}
