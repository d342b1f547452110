"""Image names as a container runtime reads them, and the tags nearest to one. Pure."""

import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from urllib.parse import urlsplit

DOCKER_HUB = "docker.io"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_HOST = re.compile(r"(?:[a-zA-Z0-9][a-zA-Z0-9.-]*|\[[0-9a-fA-F:]+\])(?::[0-9]{1,5})?")
_TAG = r"\w[\w.-]{0,127}"
_REST = re.compile(
    rf"({_PART}(?:/{_PART})*)(?::({_TAG}))?(?:@(sha256:[0-9a-f]{{64}}|sha512:[0-9a-f]{{128}}))?",
    re.ASCII,
)
_VERSION = re.compile(r"v?([0-9]+)(?:\.([0-9]+))?(?:\.([0-9]+))?([-_+].*)?")


@dataclass(frozen=True)
class Image:
    host: str
    repository: str
    reference: str
    """The digest if there is one, since a runtime then ignores the tag."""

    @property
    def is_digest(self) -> bool:
        return ":" in self.reference


def parse_image(text: str) -> Image | None:
    """None for what a kubelet calls InvalidImageName."""
    host, slash, rest = text.partition("/")
    if not (slash and (re.search("[.:A-Z]", host) or host == "localhost")):
        host, rest = DOCKER_HUB, text
    match = _REST.fullmatch(rest) if len(text) < 1000 else None
    if not (match and _HOST.fullmatch(host)):
        return None
    host, repository = canonical_host(host), match[1]
    if host == DOCKER_HUB and "/" not in repository:
        repository = f"library/{repository}"
    return Image(host, repository, match[3] or match[2] or "latest")


def canonical_host(host: str) -> str:
    return DOCKER_HUB if host.lower() == "index.docker.io" else host.lower()


def _address(url: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        host = urlsplit(url).hostname or ""
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(url: str) -> bool:
    address = _address(url)
    return address is not None and address.is_loopback


def is_link_local(url: str) -> bool:
    address = _address(url)
    return address is not None and address.is_link_local


def neighbourhoods(tag: str) -> list[str]:
    """Where, in a registry's alphabetical list, this version's line and those beside it begin."""
    if not (match := re.match(r"(v?[0-9]+\.)([0-9]+)", tag)):
        return []
    line = int(match[2])
    return [f"{match[1]}{each}." for each in (line, line - 1, line + 1) if each >= 0]


def nearest_tags(wanted: str, tags: Iterable[str], count: int = 3) -> list[str]:
    """Versions by their distance, those of the same variant first; other tags by likeness."""
    ours = _VERSION.fullmatch(wanted)

    def distance(tag: str) -> tuple[float, ...]:
        theirs = _VERSION.fullmatch(tag)
        if not (ours and theirs):
            return (2, -SequenceMatcher(None, wanted, tag).ratio())
        mine, other = ([int(m[i] or 0) for i in (1, 2, 3)] for m in (ours, theirs))
        step = next((i for i in range(3) if mine[i] != other[i]), 3)
        gap = abs(mine[step] - other[step]) if step < 3 else 0
        # Of an earlier line its last release is nearest, and of a later line its first.
        within = [-each if other < mine else each for each in other[step + 1 :]]
        return (ours[4] != theirs[4], -step, gap, other < mine, *within)

    # Signatures and attestations are stored as tags, too.
    names = {tag for tag in tags if re.fullmatch(r"[\w.+-]{1,128}", tag)} - {wanted}
    return sorted(sorted(t for t in names if not t.startswith("sha256-")), key=distance)[:count]
