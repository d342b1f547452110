"""Paths, queries and replies of the Kubernetes API, and what a failed connection means."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import aiohttp

from azkube.kube import errors
from azkube.kube.errors import Refused, Unreachable

Json = dict[str, Any]
Selector = str | Mapping[str, str] | None

_CERTIFICATE_NOT_YET_VALID = 9  # OpenSSL's code.


def root_of(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def selector_query(parameter: str, selector: Selector) -> dict[str, str]:
    if isinstance(selector, Mapping):
        selector = ",".join(f"{key}={value}" for key, value in selector.items())
    return {parameter: selector} if selector else {}


def parse_reply(text: str) -> Json | None:
    with suppress(ValueError):
        if isinstance(reply := json.loads(text), dict):
            return reply
    return None


def connection_failure(server: str, error: Exception) -> Exception:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        problem = error.certificate_error
        cause = getattr(problem, "verify_message", str(problem))
        if getattr(problem, "verify_code", None) == _CERTIFICATE_NOT_YET_VALID:
            return Unreachable(f"{server}: {cause}; is this machine's clock behind?")
        return Refused(
            f"The server at {server} did not prove that it is this cluster",
            cause=cause,
            fix="check that the name leads to this cluster, and that no proxy inspects its TLS",
            reason="UntrustedServer",
        )
    if isinstance(error, aiohttp.ClientHttpProxyError):
        if error.status == 407:
            return Refused(
                f"The proxy refused a connection to {server}",
                cause=f"{error.status} {error.message}",
                fix="put a user and password that it accepts in proxy-url or HTTPS_PROXY",
                reason="ProxyRefused",
            )
        return Unreachable(
            f"{server} {errors.UNREACHABLE} {errors.PROXY_SAID} {error.status} {error.message}"
        )
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return Unreachable(f"{server} {errors.UNREACHABLE} {errors.NO_PROXY}: {error}")
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return Unreachable(f"{server} {errors.UNREACHABLE} {errors.NO_SUCH_NAME}: {error}")
    if isinstance(error, TimeoutError):
        return Unreachable(f"{server} {errors.UNREACHABLE} no answer in time")
    detail = error.message if isinstance(error, aiohttp.ClientResponseError) else error
    return Unreachable(f"{server} {errors.UNREACHABLE} {detail}")
