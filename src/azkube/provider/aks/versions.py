"""Versions as AKS takes them: a minor stands for all its patches, and none ever goes down. Pure."""

import re
import shlex
from collections.abc import Iterable

from azkube.arm.resource import Json


def plain(version: str | None) -> str:
    """Without the `v`, as Azure writes it."""
    return (version or "").removeprefix("v")


def numbers(version: str | None) -> tuple[int, ...]:
    """Two for a minor, three for a patch, and none for what is no version."""
    found = re.match(r"v?([0-9]{1,9})\.([0-9]{1,9})(?:\.([0-9]{1,9}))?", version or "")
    return tuple(int(part) for part in found.groups() if part) if found else ()


def matches(wanted: str | None, running: str | None) -> bool:
    ours = numbers(wanted)
    return bool(ours) and numbers(running)[: len(ours)] == ours


def rises(wanted: str | None, running: str | None) -> bool:
    """Whether `wanted` is later than `running`. A minor is no later than any of its patches."""
    return numbers(wanted) > numbers(running)


def running(properties: Json) -> str:
    """The version of a live cluster or pool; during an upgrade, its target."""
    keys = ("currentKubernetesVersion", "currentOrchestratorVersion")
    keys_asked = ("kubernetesVersion", "orchestratorVersion")
    found = (str(properties.get(key) or "") for key in (*keys, *keys_asked))
    return max(found, key=numbers)


def offered(listing: Json, *, long_term: bool = False) -> list[str]:
    """The patches in a region's `kubernetesVersions`, oldest first."""
    found = []
    for minor in listing.get("values") or ():
        plans = (minor.get("capabilities") or {}).get("supportPlan") or ["KubernetesOfficial"]
        if long_term or "KubernetesOfficial" in plans:
            found += list(minor.get("patchVersions") or ())
    return sorted(found, key=numbers)


def is_offered(version: str | None, offer: Iterable[str]) -> bool:
    return any(matches(version, each) for each in offer)


def way_up(cluster: str, upgrades: list[str]) -> str:
    """How to reach a supported version. `upgrades` is AKS's offer to it, which may be empty."""
    command = f"azkube upgrade {shlex.quote(cluster)}"
    if not upgrades:
        return f"run `{command}` to see which versions AKS offers to this cluster"
    return f"move to a supported version with `{command} --to {max(upgrades, key=numbers)}`"
