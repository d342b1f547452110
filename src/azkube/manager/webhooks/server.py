"""The HTTPS server that an API server calls, and the reviews that it answers."""

import asyncio
import base64
import json
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import NoReturn

from aiohttp import web
from yarl import URL

from azkube.api.base import Json
from azkube.api.errors import TransientError, UserError
from azkube.api.round_trip import convert
from azkube.manager.install.names import SYSTEM_NAMESPACE, WEBHOOK_PORT
from azkube.manager.webhooks.trust import ROUND_SECONDS, Trust
from azkube.runtime.clock import Clock
from azkube.store.kubernetes.api import KubeApi

Say = Callable[[str, str], None]
_LARGEST_REVIEW = 256 * 2**20
"""A list of objects is converted in one request."""
_TURN = 20
log = logging.getLogger(__name__)


@asynccontextmanager
async def serve(
    api: KubeApi,
    *,
    listen: tuple[str | None, int] = (None, WEBHOOK_PORT),
    url: str | None = None,
    namespace: str = SYSTEM_NAMESPACE,
    provider_only: bool = False,
    say: Say = lambda _level, _text: None,
    clock: Clock | None = None,
) -> AsyncIterator[int]:
    """Answer until left, and give the port. With port 0, `url` takes the one that was free."""
    clock = clock or Clock()
    trust = Trust(api, namespace, clock)
    app = web.Application(client_max_size=_LARGEST_REVIEW)
    reviews = _Reviews(api, provider_only, say)
    app.router.add_post("/convert", reviews.handler(_convert))
    app.router.add_post("/default", reviews.handler(_default))
    app.router.add_post("/validate", reviews.handler(reviews.validate))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *listen, ssl_context=trust.tls).start()
        except OSError as error:
            raise UserError(
                f"cannot serve the webhooks on port {listen[1]}",
                cause=os.strerror(error.errno or 0) if (error.errno or 0) > 0 else str(error),
                fix="choose another address, or stop what listens there",
            ) from error
        port: int = runner.addresses[0][1]
        trust.url = url if listen[1] or not url else str(URL(url).with_port(port))
        await trust.tend()
        tending = asyncio.create_task(_keep_tending(trust, clock, say))
        try:
            yield port
        finally:
            tending.cancel()
            await asyncio.wait([tending])
            with suppress(UserError, TransientError, TimeoutError):
                await asyncio.wait_for(trust.resign(), 2)
    finally:
        await runner.cleanup()


async def _keep_tending(trust: Trust, clock: Clock, say: Say) -> NoReturn:
    told = ""
    while True:
        await clock.sleep(ROUND_SECONDS)
        try:
            await trust.tend()
            told = ""
        except (UserError, TransientError, OSError) as error:
            if str(error) != told:
                told = str(error)
                say("warning", f"cannot keep the webhooks' certificate current: {told}")


class _Reviews:
    def __init__(self, api: KubeApi, provider_only: bool, say: Say) -> None:
        self._api = api
        self._provider_only = provider_only
        self._say = say

    def handler(
        self, answer: Callable[[Json], Awaitable[Json]]
    ) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(call: web.Request) -> web.Response:
            try:
                review = await call.json()
                header = {key: review[key] for key in ("apiVersion", "kind")}
                uid = review["request"]["uid"]
            except (ValueError, LookupError, TypeError, RecursionError):
                raise web.HTTPBadRequest(text="this is no review from an API server") from None
            try:
                response = await answer(review["request"])
            except (UserError, TransientError) as error:
                response = _failure(f"azkube cannot judge this just now: {error}")
            except Exception as error:
                log.debug("answering %s", call.path, exc_info=True)
                # The exception's own text is left out: it may quote a secret.
                text = f"azkube met a fault of its own ({type(error).__name__} in {call.path})"
                self._say("error", text)
                response = _failure(f"{text}; please report it")
            return web.json_response(header | {"response": response | {"uid": uid}})

        return handle

    async def validate(self, request: Json) -> Json:
        from azkube.manager.webhooks.validation import review

        return await review(request, self._api, provider_only=self._provider_only)


def _failure(message: str) -> Json:
    """Both sorts of review find their own keys in it."""
    status = {"status": "Failure", "code": 500, "message": message}
    return {"allowed": False, "status": status, "result": status}


async def _default(request: Json) -> Json:
    from azkube.manager.webhooks.defaulting import default_patch

    if not (patch := default_patch(request)):
        return {"allowed": True}
    encoded = base64.b64encode(json.dumps(patch).encode()).decode()
    return {"allowed": True, "patchType": "JSONPatch", "patch": encoded}


async def _convert(request: Json) -> Json:
    converted = []
    for index, body in enumerate(request["objects"], 1):
        try:
            converted.append(convert(body, request["desiredAPIVersion"]))
        except ValueError as error:
            return _failure(str(error))
        if index % _TURN == 0:
            await asyncio.sleep(0)  # A long list must not keep a Lease from being renewed.
    return {"convertedObjects": converted, "result": {"status": "Success"}}
