"""A request to a running sandbox's own routes, which `web.py` serves."""

import http.client
import json
import ssl
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from azkube.sandbox.errors import SandboxError


def ask(running: Mapping[str, Any], method: str, name: str, body: Any) -> dict[str, Any]:
    """`running` is the description that the sandbox has published."""
    try:
        connection = http.client.HTTPSConnection(
            running["endpoint"].removeprefix("https://"),
            context=ssl.create_default_context(cafile=running["ca_file"]),
            timeout=60,
        )
        with closing(connection):
            headers = {"X-Sandbox-Secret": running["admin_secret"]}
            connection.request(method, f"/sandbox/{name}", json.dumps(body), headers)
            response = connection.getresponse()
            reply: dict[str, Any] = json.load(response)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise SandboxError(
            f"the sandbox does not answer ({error})",
            "run `azkube sandbox stop`, then `azkube sandbox start`",
        ) from error
    if response.status != 200:
        raise SandboxError(reply["error"]["message"], reply.get("fix", "correct it and try again"))
    return reply
