"""Asking registries, by the OCI distribution API and with no credential, whether an image exists.

Only a 404 from every place where a machine would look means that an image is missing.
"""

import asyncio
import json
import re
import ssl
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import aiohttp
from yarl import URL

from azkube.workload.registry_mirrors import Endpoint
from azkube.workload.registry_names import Image, is_link_local, is_loopback, neighbourhoods

_MANIFESTS = ", ".join(
    f"application/vnd.{name}+json"
    for name in (
        "oci.image.index.v1",
        "oci.image.manifest.v1",
        "docker.distribution.manifest.list.v2",
        "docker.distribution.manifest.v2",
    )
)
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=5, sock_read=10)
_PATIENCE = 20
_LONGEST_PAUSE = 3
_MOST_TRIES, _MOST_REDIRECTS, _MOST_PAGES, _MOST_BYTES = 3, 5, 30, 16 << 20


class NoAnswer(Exception):
    """Says why, in words that hold no token and no password."""


class OutOfReach(NoAnswer):
    """Nothing was sent."""


@dataclass(frozen=True)
class Missing:
    tags: list[str] | None
    """Those that the repository has. None if it shows none, as when it does not exist."""
    doubt: str = ""
    """Why another place, which a machine would try as well, gave no answer."""


@dataclass(frozen=True)
class _Reply:
    url: URL
    status: int
    headers: Mapping[str, str]
    body: bytes
    next_page: URL | None

    def json(self) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            if self.status == 200 and isinstance(data := json.loads(self.body), dict):
                return data
        return {}


class Registries:
    def __init__(self, reaches: Callable[[str], bool]) -> None:
        """`reaches` tells whether a URL may be asked at all."""
        self._reaches = reaches
        self._tokens: dict[tuple[str, str], str] = {}
        """By the place that asked for it, which alone is sent it, and the repository."""
        self._turns = asyncio.Semaphore(12)

    async def __aenter__(self) -> Self:
        # Not `trust_env`, which would also send registries what ~/.netrc holds.
        self._session = aiohttp.ClientSession(timeout=_TIMEOUT, headers={"User-Agent": "azkube"})
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def look_up(self, image: Image, endpoints: Sequence[Endpoint]) -> Missing | None:
        """None if it exists. Raises NoAnswer if no endpoint tells."""
        lacking, failures = [], []
        async with self._turns:
            for endpoint in endpoints:
                try:
                    if await self._has(endpoint, image):
                        return None
                    lacking.append(endpoint)
                except NoAnswer as failure:
                    failures.append(failure)
            if not lacking:
                raise next((f for f in failures if not isinstance(f, OutOfReach)), failures[0])
            lists = [tags for each in lacking if (tags := await self.tags(each, image))]
        every = [tag for tags in lists for tag in tags]
        return Missing(every or None, str(failures[0]) if failures else "")

    async def tags(self, endpoint: Endpoint, image: Image) -> list[str]:
        """As many as can be had in time."""
        tags: list[str] = []

        async def read(path: str | URL) -> URL | None:
            reply = await self._ask("GET", endpoint, image, path)
            if isinstance(page := reply.json().get("tags"), list):
                tags.extend(map(str, page))
            onward = reply.next_page
            return onward if onward and _place(onward) == _place(reply.url) else None

        with suppress(NoAnswer, TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                url = await read("tags/list")
                # Quay holds thousands of pages for Calico, so the tag's neighbours come first.
                for start in neighbourhoods(image.reference) if url else ():
                    await read(f"tags/list?last={start}")
                for _ in range(_MOST_PAGES):
                    url = url and await read(url)
        return list(dict.fromkeys(tags))

    async def page(self, url: str) -> bytes:
        """Any small file, such as a chart repository's index. Empty if it cannot be had."""
        with suppress(NoAnswer, TimeoutError, ValueError):
            async with asyncio.timeout(_PATIENCE):
                reply = await self._follow("GET", URL(url), {}, verifies=True)
                return reply.body if reply.status == 200 else b""
        return b""

    async def _has(self, endpoint: Endpoint, image: Image) -> bool:
        path, host = f"manifests/{image.reference}", endpoint.base.split("/")[2]
        try:
            async with asyncio.timeout(_PATIENCE):
                # Docker Hub counts a GET as a pull, but some registries answer no HEAD properly.
                reply = await self._ask("HEAD", endpoint, image, path)
                if reply.status not in (200, 429):
                    reply = await self._ask("GET", endpoint, image, path)
        except TimeoutError:
            raise NoAnswer(f"{host} did not answer in time") from None
        if "html" in reply.headers.get("Content-Type", "") and reply.status in (200, 404):
            raise NoAnswer(f"{host} answered with a web page, not as a registry")
        if reply.status in (200, 404):
            return reply.status == 200
        if reply.status in (401, 403):
            raise NoAnswer(f"{host} wants a sign-in: the repository is private or does not exist")
        if reply.status == 429:
            raise NoAnswer(f"{host} limits the rate of requests")
        raise NoAnswer(f"{host} answered with status {reply.status}")

    async def _ask(self, method: str, endpoint: Endpoint, image: Image, path: str | URL) -> _Reply:
        repository = f"{endpoint.base}/{image.repository}"
        try:
            url = path if isinstance(path, URL) else URL(f"{repository}/{path}")
        except ValueError:
            raise NoAnswer("its registry's address is not valid") from None
        if endpoint.is_mirror:
            url = url.update_query(ns=image.host)  # One mirror may serve many registries.
        has_signed_in, headers = False, {"Accept": f"{_MANIFESTS}, */*"}
        for tries in range(1, _MOST_TRIES + 1):
            reply = await self._follow(method, url, headers, endpoint.verifies, repository)
            if tries == _MOST_TRIES:
                break
            if reply.status == 401 and not has_signed_in:
                has_signed_in = True
                if token := await self._token(reply, image, endpoint.verifies):
                    self._tokens[_place(reply.url), repository] = token
                    continue
            elif reply.status in (429, 502, 503, 504):
                pause = reply.headers.get("Retry-After", "1")
                if re.fullmatch("[0-9]{1,9}", pause) and int(pause) <= _LONGEST_PAUSE:
                    await asyncio.sleep(int(pause))
                    continue
            break
        return reply

    async def _token(self, refusal: _Reply, image: Image, verifies: bool) -> str:
        """An anonymous one, or nothing."""
        scheme, _, rest = refusal.headers.get("WWW-Authenticate", "").partition(" ")
        pairs = re.findall(r'(\w+)=(?:"([^"]*)"|([^\s,]*))', rest)
        challenge = {name.lower(): quoted or bare for name, quoted, bare in pairs}
        if scheme.lower() != "bearer" or "realm" not in challenge:
            return ""
        query = {"scope": f"repository:{image.repository}:pull"}
        query |= {name: challenge[name] for name in ("scope", "service") if challenge.get(name)}
        try:
            url = refusal.url.join(URL(challenge["realm"])).update_query(query)
        except ValueError:
            return ""
        answer = (await self._follow("GET", url, {}, verifies)).json()
        token = str(answer.get("token") or answer.get("access_token") or "")
        return token if token.isascii() and token.isprintable() else ""

    async def _follow(
        self, method: str, url: URL, headers: dict[str, str], verifies: bool, repository: str = ""
    ) -> _Reply:
        for _ in range(_MOST_REDIRECTS + 1):
            reply = await self._send(method, url, headers, verifies, repository)
            if reply.status not in (301, 302, 303, 307, 308) or "Location" not in reply.headers:
                return reply
            with suppress(ValueError):
                url = reply.url.join(URL(reply.headers["Location"]))
        raise NoAnswer(f"{url.host} redirects without end")

    async def _send(
        self, method: str, url: URL, headers: dict[str, str], verifies: bool, repository: str
    ) -> _Reply:
        # A registry chooses where its redirects lead, and a cloud's metadata is link-local.
        if not self._reaches(str(url)) or is_link_local(str(url)):
            raise OutOfReach(f"{url.host} is not asked from here")
        try:
            token = self._tokens.get((_place(url), repository))
            async with self._session.request(
                method,
                url,
                headers=headers | ({"Authorization": f"Bearer {token}"} if token else {}),
                allow_redirects=False,
                proxy=_proxy_for(url),
                ssl=self._tls if verifies else False,
            ) as response:
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > _MOST_BYTES:
                        raise NoAnswer(f"the answer of {url.host} is too long")
                link = response.links.get("next")
                onward = URL(link["url"]) if link else None
                return _Reply(url, response.status, response.headers, bytes(body), onward)
        except aiohttp.ClientConnectorCertificateError:
            raise NoAnswer(f"the certificate of {url.host} is not trusted") from None
        except aiohttp.ClientSSLError:
            if url.scheme == "https" and is_loopback(str(url)):  # As containerd allows.
                plain = url.with_scheme("http")
                return await self._send(method, plain, headers, verifies, repository)
            raise NoAnswer(f"TLS with {url.host} failed") from None
        except (aiohttp.ClientError, OSError, ValueError):
            # Not aiohttp's own words, which may quote a proxy's password.
            way = " through the proxy" if _proxy_for(url) else ""
            raise NoAnswer(f"{url.host} cannot be reached{way}") from None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """Trusts what SSL_CERT_FILE and SSL_CERT_DIR name, as helm does."""
        return ssl.create_default_context()


def _place(url: URL) -> str:
    return f"{url.scheme}://{url.raw_authority}"


def _proxy_for(url: URL) -> str | None:
    if is_loopback(str(url)) or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    proxy = urllib.request.getproxies().get(url.scheme)
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")
