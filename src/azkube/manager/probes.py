"""The manager's plain HTTP listeners: health and readiness, and metrics."""

import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.exposition import choose_encoder
from yarl import URL

from azkube.api.errors import UserError
from azkube.manager.metrics import Metrics

Address = tuple[str, int]


@dataclass
class Health:
    unready: str = "starting"
    """Why this replica should be sent no request; empty if it may."""


@dataclass(frozen=True)
class Listeners:
    """Where to listen; None for nowhere."""

    probes: Address | None = None
    metrics: Address | None = None


@asynccontextmanager
async def observable(
    listeners: Listeners, say: Callable[[str], None]
) -> AsyncIterator[tuple[Health, Metrics]]:
    health, metrics = Health(), Metrics()
    async with AsyncExitStack() as held:
        for what, address, routes in (
            ("probes", listeners.probes, _probe_routes(health)),
            ("metrics", listeners.metrics, _metrics_routes(metrics)),
        ):
            if address:
                await held.enter_async_context(_listening(what, address, routes, say))
        yield health, metrics


def _probe_routes(health: Health) -> dict[str, Handler]:
    async def alive(_: web.Request) -> web.Response:
        # Answering shows that the event loop turns. A restart would mend nothing else.
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        why = health.unready
        return web.Response(text=f"{why or 'ok'}\n", status=503 if why else 200)

    return {"/healthz": alive, "/readyz": ready}


def _metrics_routes(metrics: Metrics) -> dict[str, Handler]:
    async def scrape(request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=encode(metrics.registry), headers={"Content-Type": content_type})

    return {"/metrics": scrape}


@asynccontextmanager
async def _listening(
    what: str, address: Address, routes: Mapping[str, Handler], say: Callable[[str], None]
) -> AsyncIterator[None]:
    app = web.Application()
    app.add_routes(web.get(path, handler) for path, handler in routes.items())
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    host, port = address
    try:
        try:
            await web.TCPSite(runner, host or None, port).start()
        except OSError as error:
            raise UserError(
                f"cannot serve {what} on {host}:{port}",
                cause=os.strerror(error.errno or 0) if (error.errno or 0) > 0 else str(error),
                fix=f"give --{what}-address another address; port 0 takes a free one",
            ) from error
        host, port = runner.addresses[0][:2]
        say(f"{what} at {URL.build(scheme='http', host=host, port=port)}")
        yield
    finally:
        await runner.cleanup()
