"""Azure's published token buckets, and which of them a call draws on."""

import time
from dataclasses import dataclass

from azkube.sandbox.arm.calls import Call
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import same
from azkube.sandbox.faults.base import polled, provider

ARM = "arm"
_VERBS = {"GET": "reads", "HEAD": "reads", "DELETE": "deletes"}
# Each is a size, and a refill a second.
_ARM = {"reads": (250, 25), "writes": (200, 10), "deletes": (200, 10)}
_ALL_PRINCIPALS = 15
# Each is a refill a minute, for one resource and for the subscription. A bucket holds three.
_COMPUTE = {
    "PutVM": (4, 500),
    "UpdateVM": (4, 500),
    "DeleteVM": (4, 500),
    "LowCostGet": (12, 8000),
    "HighCostGet": (0, 300),
    "GetOperation": (15, 5000),
    "CreateVMScaleSet": (4, 125),
    "VMScaleSetActions": (4, 500),
    "DeleteVMScaleSet": (4, 175),
    "GetVMScaleSet": (12, 800),
    "HighCostGetVMScaleSet": (10, 360),
    "VMScaleSetVMActions": (4, 500),
    "DeleteVMScaleSetVM": (4, 500),
    "GetVMScaleSetVM": (12, 2000),
}


@dataclass(frozen=True, slots=True)
class Limit:
    owner: str  # ARM, or a provider's namespace in lower case.
    name: str
    scope: str
    size: int
    refill: int
    period: int  # Seconds on Azure's clock between two refills.


class Buckets:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._levels: dict[Limit, tuple[int, float]] = {}  # Tokens, and the time of the refill.

    def left(self, limit: Limit) -> int:
        now, period = time.monotonic(), limit.period / self._cloud.speed
        left, then = self._levels.get(limit, (limit.size, now))
        refills = int((now - then) / period)
        left = min(limit.size, left + refills * limit.refill)
        self._levels[limit] = left, then + refills * period
        return left

    def take(self, limit: Limit) -> int:
        left = max(0, self.left(limit) - 1)
        self._levels[limit] = left, self._levels[limit][1]
        return left

    def wait(self, limit: Limit) -> float:
        """Real seconds until the next refill."""
        return self._levels[limit][1] + limit.period / self._cloud.speed - time.monotonic()


def arm_limits(call: Call) -> list[Limit]:
    """The caller's own bucket, and that of all callers together."""
    if not call.subscription:
        return []
    verb = _VERBS.get(call.method, "writes")
    size, refill = _ARM[verb]
    many = _ALL_PRINCIPALS
    return [
        Limit(ARM, verb, f"{call.subscription} {call.caller.object_id}", size, refill, 1),
        Limit(ARM, f"global-{verb}", call.subscription, size * many, refill * many, 1),
    ]


def provider_limits(cloud: Cloud, call: Call) -> list[Limit]:
    owner = provider(call).lower()
    scope, _, rest = call.path.lower().rpartition(f"/providers/{owner}/")
    parts = rest.split("/")
    if owner == "microsoft.compute":
        return _compute(cloud, call, f"{scope}/providers/{owner}", parts)
    if owner == "microsoft.containerservice":
        return [_aks(cloud, call, scope, parts)]
    if owner == "microsoft.network":
        name, size = ("reads", 10_000) if call.method in ("GET", "HEAD") else ("writes", 1000)
        return [Limit(owner, name, call.subscription, size, size, 300)]
    return []


def _compute(cloud: Cloud, call: Call, base: str, parts: list[str]) -> list[Limit]:
    policy, depth = "", 2
    if operation := polled(cloud, call):
        policy = "GetOperation"
    elif parts[0] == "virtualmachines":
        policy = _machine_policy(cloud, call, parts)
    elif parts[0] == "virtualmachinescalesets":
        policy, depth = _scale_set_policy(cloud, call, parts)
    if not policy:
        return []
    resource = operation.resource.lower() if operation else "/".join([base, *parts[:depth]])
    each, together = _COMPUTE[policy]
    scopes = [("SubscriptionMaximum", call.subscription, together)]
    if each and depth:
        scopes.insert(0, ("Resource", resource, each))
    return [
        Limit("microsoft.compute", policy + suffix, scope, 3 * refill, refill, 60)
        for suffix, scope, refill in scopes
    ]


def _machine_policy(cloud: Cloud, call: Call, parts: list[str]) -> str:
    if len(parts) == 1:
        return "HighCostGet"
    if call.method in ("GET", "HEAD") or parts[-1] == "retrievebootdiagnosticsdata":
        return "LowCostGet"
    if len(parts) == 2 and call.method == "PUT" and not cloud.state.get(call.path):
        return "PutVM"
    deletes = len(parts) == 2 and call.method == "DELETE"
    return (
        "DeleteVM" if deletes or parts[2:] in (["deallocate"], ["simulateeviction"]) else "UpdateVM"
    )


def _scale_set_policy(cloud: Cloud, call: Call, parts: list[str]) -> tuple[str, int]:
    """Also how many segments name the resource that is counted: 0 if none is."""
    reads, action = call.method in ("GET", "HEAD"), parts[-1] if call.method == "POST" else ""
    if parts[2:3] == ["virtualmachines"] and len(parts) > 3:
        if reads or action == "retrievebootdiagnosticsdata":
            return "GetVMScaleSetVM", 4
        deletes = call.method == "DELETE" or action in ("poweroff", "deallocate")
        return "DeleteVMScaleSetVM" if deletes else "VMScaleSetVMActions", 4
    if reads and len(parts) == 2:
        return "GetVMScaleSet", 2
    if reads and (len(parts) == 1 or parts[2] == "instanceview"):
        return "HighCostGetVMScaleSet", 2 if len(parts) > 1 else 0
    if reads:
        return "", 0  # No limit is published for a list of instances.
    if len(parts) == 2 and call.method == "PUT" and not cloud.state.get(call.path):
        return "CreateVMScaleSet", 2
    if (len(parts) == 2 and call.method == "DELETE") or action in ("deallocate", "poweroff"):
        return "DeleteVMScaleSet", 0 if action == "poweroff" else 2
    return "VMScaleSetActions", 0 if action else 2


def _aks(cloud: Cloud, call: Call, scope: str, parts: list[str]) -> Limit:
    owner, path = "microsoft.containerservice", call.path.lower()
    if polled(cloud, call):
        return Limit(owner, "GetOperationStatus", call.subscription, 200, 2, 1)
    if parts[0] == "managedclusters":
        if len(parts) == 1:
            size = 500 if same(scope, f"/subscriptions/{call.subscription}") else 60
            return Limit(owner, "ListManagedClusters", scope, size, 1, 1)
        if len(parts) == 2 and call.method == "GET":
            return Limit(owner, "GetManagedCluster", path, 60, 1, 1)
        if len(parts) == 2 and call.method == "PUT":
            return Limit(owner, "PutManagedCluster", path, 20, 1, 60)
        if len(parts) == 4 and parts[2] == "agentpools" and call.method == "PUT":
            return Limit(owner, "PutAgentPool", path, 20, 1, 60)
    # The table gives "all other APIs" one row, which is read as one bucket for each API.
    return Limit(owner, f"{call.method} {'/'.join(parts[::2])}", call.subscription, 60, 1, 1)


def remaining_headers(levels: dict[Limit, int]) -> dict[str, str]:
    headers = {
        f"x-ms-ratelimit-remaining-subscription-{limit.name}": str(left)
        for limit, left in levels.items()
        if limit.owner == ARM
    }
    policies = [
        f"Microsoft.Compute/{limit.name};{left}"
        for limit, left in levels.items()
        if limit.owner == "microsoft.compute"
    ]
    if policies:
        headers["x-ms-ratelimit-remaining-resource"] = ",".join(policies)
    return headers
