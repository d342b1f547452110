"""The way of every signed-in request: the faults before it, the router, and the faults after it.

They act here, so that no resource type knows of them.
"""

from collections.abc import Iterable

from azkube.sandbox.arm.calls import Call, Reply, Route
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.errors import ArmError
from azkube.sandbox.arm.router import Router
from azkube.sandbox.faults.buckets import Buckets, arm_limits, remaining_headers
from azkube.sandbox.resources import locks


class Gateway:
    def __init__(self, cloud: Cloud, routes: Iterable[Route]) -> None:
        self._cloud = cloud
        self._router = Router(cloud, routes)
        self._buckets = Buckets(cloud)

    def serve(self, call: Call) -> Reply:
        faults = self._cloud.faults
        # Counted for clients that pace themselves. Only the fault `throttle` refuses.
        own = arm_limits(call)[:1]
        faults.headers = remaining_headers({limit: self._buckets.take(limit) for limit in own})
        try:
            reply = faults.before(call) or self._route(call)
        except ArmError as error:
            reply = error.reply()
        reply.headers = faults.headers | reply.headers
        return reply

    def _route(self, call: Call) -> Reply:
        locks.check(self._cloud, call)
        reply = self._router.serve(call)
        url = reply.headers.get("Azure-AsyncOperation") or reply.headers.get("Location", "")
        operation = self._cloud.operations.find(url.partition("?")[0].rpartition("/")[2])
        if operation and call.method not in ("GET", "HEAD"):
            self._cloud.faults.started(call, operation.id)
        return self._cloud.faults.after(call, reply)
