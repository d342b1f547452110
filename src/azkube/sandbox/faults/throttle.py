"""429 for a call whose bucket is empty, in the words of whoever keeps that bucket."""

import json
import math
import time
from collections.abc import Mapping
from typing import Any

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import timestamp
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.faults.base import Fault
from azkube.sandbox.faults.buckets import (
    ARM,
    Buckets,
    Limit,
    arm_limits,
    provider_limits,
    remaining_headers,
)


class Throttle(Fault):
    name = "throttle"
    summary = "429 when one of Azure's published token buckets is empty"

    def __init__(self, cloud: Cloud, options: Mapping[str, Any]) -> None:
        super().__init__(cloud, options)
        self._buckets = Buckets(cloud)

    def before(self, call: Call) -> Reply | None:
        if not self.matches(self.key(call)):
            return None
        levels: dict[Limit, int] = {}
        # ARM counts a call that the provider behind it then refuses.
        for limits in (arm_limits(call), provider_limits(self.cloud, call)):
            levels |= {limit: self._buckets.left(limit) for limit in limits}
            if empty := [limit for limit in limits if not levels[limit]]:
                limit = max(empty, key=self._buckets.wait)
                # Rounded up, so that a client that waits this long finds a token.
                seconds = max(1, math.ceil(self._buckets.wait(limit)))
                headers = remaining_headers(levels) | {"Retry-After": str(seconds)}
                return Reply(429, _refusal(call, limit, seconds), headers)
            levels |= {limit: self._buckets.take(limit) for limit in limits}
        self.cloud.faults.headers |= remaining_headers(levels)
        return None


def _refusal(call: Call, limit: Limit, seconds: int) -> Json:
    if limit.owner == ARM:
        operation = f"{call.method}/{'/'.join(call.path.upper().split('/')[1::2])}"
        message = (
            f"Number of requests for subscription '{call.subscription}' and operation "
            f"'{operation}' exceeded the backend storage limit. Please try again after "
            f"'{seconds}' seconds."
        )
        return ArmError(429, "SubscriptionRequestsThrottled", message).reply_body()
    if limit.owner == "microsoft.compute":
        return _compute_refusal(limit, seconds)
    if limit.owner == "microsoft.containerservice":
        message = (
            f"The {limit.name} request limit has been exceeded for SubscriptionID="
            f"'{call.subscription}', please retry again in {seconds} seconds."
        )
        return {"code": "Throttled", "details": None, "message": message, "subcode": ""}
    cause = {
        "code": "RetryableErrorDueToTooManyCalls",
        "message": f"Subscription {call.subscription} was used to perform too many calls within "
        f"last 5 minutes. The number of calls exceeds Microsoft.Network throttling limit. The "
        f"call can be retried in {seconds} seconds.",
    }
    message = "A retryable error occurred."
    return ArmError(429, "RetryableError", message, details=[cause]).reply_body()


def _compute_refusal(limit: Limit, seconds: int) -> Json:
    measured = {
        "operationGroup": limit.name,
        "startTime": timestamp(time.time()),
        "endTime": timestamp(time.time() + seconds),
        "allowedRequestCount": limit.size,
        "measuredRequestCount": limit.size + 1,
    }
    text = json.dumps(measured, separators=(",", ":"))
    error = ArmError(
        429,
        "OperationNotAllowed",
        "The server rejected the request because too many requests have been received for this "
        "subscription.",
        details=[{"code": "TooManyRequests", "message": text, "target": limit.name}],
    ).to_json()
    return {"error": error | {"innererror": {"internalErrorCode": "TooManyRequestsReceived"}}}
