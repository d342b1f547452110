"""Faults between a client and Azure's providers: 5xx, lost answers, expired tokens, odd pages."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.errors import ArmError
from azkube.sandbox.faults.base import Fault, provider
from azkube.sandbox.identity import entra

_OUTAGE_PAGE = (
    "<!DOCTYPE html><html><head><title>AzureResourceManager</title></head><body>"
    "<h2>Our services aren't available right now</h2>"
    "<p>We're working to restore all services as soon as possible. Please check back soon.</p>"
    "</body></html>"
)
_READS = ("GET", "HEAD")


def _outage(status: int) -> Reply:
    return Reply(status, _OUTAGE_PAGE, {"Content-Type": "text/html"})


class ServerErrors(Fault):
    name = "server-error"
    summary = "500, 502, 503 and 504, some as HTML, also on polls and sign-ins"
    default_rate = 0.05
    _late: Reply | None = None

    def signing_in(self, client_id: str) -> Reply | None:
        if not (dice := self.strikes("POST /oauth2/v2.0/token")):
            return None
        return dice.choice((_outage(503), entra.unavailable()))

    def before(self, call: Call) -> Reply | None:
        self._late = None
        if not (dice := self.strikes(call)):
            return None
        status = dice.choice((500, 502, 503, 504))
        if status in (502, 503):
            return _outage(status)
        cause = {"x-ms-failure-cause": "service"}
        if status == 500:
            message = "An error occurred."
            return ArmError(500, "InternalServerError", message, details=[], headers=cause).reply()
        message = (
            f"The gateway did not receive a response from '{provider(call)}' within the "
            "specified time period."
        )
        timeout = ArmError(504, "GatewayTimeout", message, headers=cause).reply()
        if call.method in _READS:
            return timeout
        self._late = timeout  # The gateway gave up, and the provider went on.
        return None

    def after(self, call: Call, reply: Reply) -> Reply | None:
        late, self._late = self._late, None
        return late


class Resets(Fault):
    name = "reset"
    summary = "The connection is reset after a write took effect"
    default_rate = 0.1

    def after(self, call: Call, reply: Reply) -> Reply | None:
        if call.method in _READS or not self.strikes(call):
            return None
        return replace(reply, lost=True)


class ExpiringTokens(Fault):
    name = "token-expiry"
    summary = "An access token expires earlier than its holder was told"
    default_rate = 0.05

    def __init__(self, cloud: Cloud, options: Mapping[str, Any]) -> None:
        super().__init__(cloud, options)
        self._safe_until: dict[str, float] = {}
        self._expired: dict[str, float] = {}

    def before(self, call: Call) -> Reply | None:
        token, now = call.headers.get("authorization", ""), time.time()
        # A new token always works for a while, or signing in again would be no remedy.
        safe_until = self._safe_until.setdefault(token, max(self.cloud.after(60), now + 0.5))
        if self.strikes(call) and now > safe_until:
            self._expired.setdefault(token, now - 1)
        if token in self._expired:
            raise self.cloud.tokens.expired(self._expired[token])
        return None


class Paging(Fault):
    name = "paging"
    summary = "Lists come in short pages, some empty but for a nextLink"
    default_rate = 0.7

    def page_size(self, call: Call, total: int) -> int | None:
        if not (dice := self.strikes(call)):
            return None
        return 0 if dice.random() < 0.3 else dice.randint(1, max(1, total // 2))
