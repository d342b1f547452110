"""`create --template`: a template from a file or a URL, with the variables that `az capi` sets."""

import base64
import re
from collections.abc import Mapping

import aiohttp

from azkube.api.errors import UserError
from azkube.api.paths import dig
from azkube.manifest.dump import dump
from azkube.manifest.flavors.settings import MACHINE_TYPE, NAMESPACE
from azkube.manifest.load import Manifest, Source, read_sources
from azkube.manifest.sources import MAX_BYTES
from azkube.operations.account import Account
from azkube.operations.choices import Choices
from azkube.operations.generate import GENERATED, filled
from azkube.store.protocol import Json, Key

_SECRET_NAME = "AZURE_CLUSTER_IDENTITY_SECRET_NAME"
_SECRET_NAMESPACE = "AZURE_CLUSTER_IDENTITY_SECRET_NAMESPACE"
_DEFAULTS = {
    "CONTROL_PLANE_MACHINE_COUNT": "1",
    "WORKER_MACHINE_COUNT": "2",
    "AZURE_CONTROL_PLANE_MACHINE_TYPE": MACHINE_TYPE,
    "AZURE_NODE_MACHINE_TYPE": MACHINE_TYPE,
    "CLUSTER_IDENTITY_NAME": "cluster-identity",
    _SECRET_NAME: "cluster-identity-secret",
    _SECRET_NAMESPACE: NAMESPACE,
}
_GITHUB_PAGE = re.compile(r"^https://github\.com/([^/]+/[^/]+)/blob/")


async def read_template(place: str) -> list[Source]:
    if not re.match(r"https?://", place):
        return read_sources([place])
    name = re.sub(r"(?<=://)[^/]*@|[?#].*", "", place)  # The rest may hold a token.
    try:
        return [Source(name, await _download(place))]
    except aiohttp.ClientResponseError as error:
        cause = f"the server answered {error.status}"
    except UnicodeError:
        cause = "it is not UTF-8 text"
    except OverflowError:
        cause = f"it is larger than {MAX_BYTES // 2**20} MiB"
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        cause = f"the request failed ({type(error).__name__})"
    raise UserError(
        f"cannot read the template {name}", cause=cause, fix="check the address, or give a file"
    )


async def _download(url: str) -> str:
    url = _GITHUB_PAGE.sub(r"https://raw.githubusercontent.com/\1/", url)
    content, limit = bytearray(), aiohttp.ClientTimeout(total=60)
    async with (
        aiohttp.ClientSession(trust_env=True, timeout=limit, raise_for_status=True) as session,
        session.get(url) as response,
    ):
        async for chunk in response.content.iter_any():
            content += chunk
            if len(content) > MAX_BYTES:
                raise OverflowError
    return content.decode("utf-8-sig").replace("\r\n", "\n")


def template_objects(
    sources: list[Source], choices: Choices, account: Account, environment: Mapping[str, str]
) -> tuple[Manifest, list[Json]]:
    known = {
        "AZURE_LOCATION": account.location,
        "AZURE_SUBSCRIPTION_ID": account.subscription,
        "AZURE_TENANT_ID": account.tenant,
        "AZURE_RESOURCE_GROUP": choices.resource_group or choices.name,
    }
    variables = {**_DEFAULTS, **environment, **choices.as_variables()}
    variables |= {name: value for name, value in known.items() if value}
    manifest, items = filled(sources, variables)
    if secret := _client_secret(items, variables):
        return filled([*sources, Source(GENERATED, dump([secret]))], variables)
    return manifest, items


def cluster_in(items: list[Json], choices: Choices) -> Key:
    for item in items:
        if (item.get("kind"), dig(item, "metadata", "name")) == ("Cluster", choices.name):
            return Key("Cluster", dig(item, "metadata", "namespace") or NAMESPACE, choices.name)
    raise UserError(
        f"the template has no Cluster named {choices.name}",
        fix="name its Cluster ${CLUSTER_NAME}, or give the file to `azkube apply -f`",
    )


def _client_secret(items: list[Json], variables: Mapping[str, str]) -> Json | None:
    """Templates for `az capi` name a Secret that it made for them from AZURE_CLIENT_SECRET."""
    name, value = variables[_SECRET_NAME], variables.get("AZURE_CLIENT_SECRET")
    is_named = any(dig(item, "spec", "clientSecret", "name") == name for item in items)
    is_there = any(
        (item.get("kind"), dig(item, "metadata", "name")) == ("Secret", name) for item in items
    )
    if not value or not is_named or is_there:
        return None
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": variables[_SECRET_NAMESPACE]},
        "data": {"clientSecret": base64.b64encode(value.encode()).decode()},
    }
