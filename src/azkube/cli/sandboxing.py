"""The sandbox as commands use it, with its errors in the usual form."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from azkube.api.errors import UserError
from azkube.cli.options import Options
from azkube.cli.places import home, sandbox_folder
from azkube.sandbox.control import Info, Sandbox
from azkube.sandbox.errors import SandboxError


@contextmanager
def sandbox() -> Iterator[Sandbox]:
    try:
        yield Sandbox(sandbox_folder())
    except SandboxError as error:
        raise UserError(error.what, fix=error.fix) from error


def running_sandbox() -> Info:
    with sandbox() as simulator:
        return simulator.start()


def runs_real_kubernetes() -> bool:
    with sandbox() as simulator:
        return bool(simulator.programs())


def kubernetes_programs(options: Options) -> dict[str, Path]:
    """Those of real Kubernetes, fetched if they are missing and the person agrees."""
    import asyncio

    from azkube.cli.terminal import Terminal
    from azkube.workload import programs

    found = programs.find_kubernetes(home())
    if missing := ", ".join(name for name in programs.KUBERNETES if name not in found):
        terminal = Terminal(options)
        # Only some charts need helm, so its lack alone is no reason to ask.
        lacks_helm = programs.find_helm(home()) is None
        what = f"Kubernetes {programs.KUBERNETES_VERSION} with etcd" + " and helm" * lacks_helm
        terminal.confirm(
            f"Real Kubernetes needs {missing}, not found on PATH. "
            f"Fetch {what} from conda-forge into {home()}?",
            otherwise=f"put {missing} on PATH",
        )
        terminal.note(f"fetching {what}")
        asyncio.run(programs.fetch_kubernetes(home()))
        if lacks_helm:
            asyncio.run(programs.fetch_helm(home()))
        found = programs.find_kubernetes(home())
    return found


def workload_proxy(options: Options) -> str | None:
    """The proxy through which a cluster's own API is reached, if any."""
    if options.sandbox and not options.workload_proxy:
        return running_sandbox().proxy_url
    source = "--workload-proxy" if options.workload_proxy else "AZKUBE_WORKLOAD_PROXY"
    proxy = options.workload_proxy or os.environ.get(source)
    if proxy and not _is_proxy_url(proxy):
        # The value is not repeated: it may hold a password.
        raise UserError(
            f"{source} is not the URL of an HTTP proxy",
            fix="write it as http://HOST:PORT, or leave it out",
        )
    return proxy or None


def _is_proxy_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False
