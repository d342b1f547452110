"""Where an image is asked for: its registry, or the mirrors of the person or the machines. Pure."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from azkube.api.errors import UserError
from azkube.workload.registry_names import DOCKER_HUB, Image, canonical_host

VARIABLE = "AZKUBE_REGISTRY_MIRRORS"
_ANY = "_default"
_HOSTS_FILE = re.compile(r".*/certs\.d/([^/]+)/hosts\.toml")
_URL = re.compile(r"https?://[^/@\s?#]+(/[^\s?#]*)?")


@dataclass(frozen=True)
class Endpoint:
    base: str
    """What comes before a repository's name, such as `https://quay.io/v2`."""
    is_mirror: bool = True
    verifies: bool = True
    resolves_tags: bool = True


@dataclass(frozen=True)
class _Hosts:
    mirrors: list[Endpoint] = field(default_factory=list)
    servers: list[Endpoint] = field(default_factory=list)
    """What takes the place of the registry itself, as the last resort."""


class Mirrors:
    def __init__(self, own: Mapping[str, Endpoint], files: list[tuple[str, str]]) -> None:
        """`files` are the paths and contents of what the machines are given."""
        import tomllib

        self._own = own
        self._hosts: dict[str, _Hosts] = {}
        for path, text in files:
            # What containerd cannot read either declares no mirror.
            with suppress(ValueError, TypeError, AttributeError, RecursionError):
                if match := _HOSTS_FILE.fullmatch(path):
                    self._read_hosts(match[1], tomllib.loads(text))
                elif "containerd" in path and path.endswith(".toml"):
                    self._read_config(tomllib.loads(text))

    def endpoints(self, image: Image) -> list[Endpoint]:
        """In the order in which containerd tries them."""
        if own := self._own.get(image.host):
            return [own]
        hosts = self._hosts.get(image.host) or self._hosts.get(_ANY) or _Hosts()
        usable = (each for each in hosts.mirrors if each.resolves_tags or image.is_digest)
        return list(dict.fromkeys([*usable, *(hosts.servers or [origin(image.host)])]))

    def _of(self, host: str) -> _Hosts:
        # A folder may spell `host:5000` as `host_5000_`.
        name = canonical_host(re.sub(r"_([0-9]+)_$", r":\1", host))
        return self._hosts.setdefault(_ANY if name == "*" else name, _Hosts())

    def _read_hosts(self, host: str, settings: dict[str, Any]) -> None:
        hosts = self._of(host)
        for url, options in settings.get("host", {}).items():
            hosts.mirrors.extend(_endpoint(url, options))
        hosts.servers.extend(_endpoint(settings.get("server", ""), settings))

    def _read_config(self, settings: dict[str, Any]) -> None:
        for plugin in settings.get("plugins", {}).values():
            for host, mirror in plugin.get("registry", {}).get("mirrors", {}).items():
                for url in mirror.get("endpoint", ()):
                    has_path = bool(url.partition("://")[2].strip("/").count("/"))
                    self._of(host).mirrors.extend(_endpoint(url, {"override_path": has_path}))


def origin(host: str) -> Endpoint:
    name = "registry-1.docker.io" if host == DOCKER_HUB else host
    return Endpoint(f"https://{name}/v2", is_mirror=False)


def _endpoint(url: str, options: Mapping[str, Any]) -> Iterator[Endpoint]:
    base = (url if "://" in url else f"https://{url}").rstrip("/")
    if base == f"https://{DOCKER_HUB}":
        yield origin(DOCKER_HUB)
    elif _URL.fullmatch(base):
        yield Endpoint(
            base if options.get("override_path") or base.endswith("/v2") else f"{base}/v2",
            verifies=not options.get("skip_verify"),
            resolves_tags="resolve" in options.get("capabilities", ["resolve"]),
        )


def own_mirrors(variables: Mapping[str, str]) -> dict[str, Endpoint]:
    """A path in a mirror's URL comes before each repository's name, as in a proxy project."""
    mirrors = {}
    for number, entry in enumerate(variables.get(VARIABLE, "").split(","), start=1):
        host, _, url = (part.strip() for part in entry.partition("="))
        if not (host or url):
            continue
        if not (re.fullmatch(r"[\w.:\[\]-]+", host) and (match := _URL.fullmatch(url))):
            # The entry is not repeated: it may hold a password.
            raise UserError(
                f"entry {number} of {VARIABLE} is not HOST=URL",
                state="nothing was changed",
                fix="write it as docker.io=https://mirror.example, with no user or password",
            )
        path = match[1] or ""
        prefix = re.sub(r"^/v2(?=/|$)", "", path).rstrip("/")
        mirrors[canonical_host(host)] = Endpoint(f"{url.removesuffix(path)}/v2{prefix}")
    return mirrors
