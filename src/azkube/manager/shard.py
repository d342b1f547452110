"""The part of a fleet that one manager, with its replicas, looks after."""

import hashlib
from dataclasses import dataclass
from typing import Self

from azkube.manager.install.names import MANAGER
from azkube.store.protocol import Json

WATCH_FILTER = "cluster.x-k8s.io/watch-filter"
_ANNOTATIONS = ("azkube.io/namespace", "azkube.io/watch-filter", "azkube.io/controllers")


@dataclass(frozen=True)
class Shard:
    """An empty field stands for all."""

    namespace: str = ""
    watch_filter: str = ""
    half: str = ""
    """`core` or `provider`, if the other half of the controllers runs elsewhere."""

    @classmethod
    def of(cls, lease: Json) -> Self:
        notes = lease["metadata"].get("annotations", {})
        return cls(*(notes.get(name, "") for name in _ANNOTATIONS))

    @property
    def annotations(self) -> dict[str, str]:
        return {name: part for name, part in zip(_ANNOTATIONS, self._parts, strict=True) if part}

    @property
    def lease_name(self) -> str:
        name = f"{MANAGER}-core" if self.half == "core" else MANAGER
        if not (self.namespace or self.watch_filter):
            return name
        digest = hashlib.sha256(f"{self.namespace}/{self.watch_filter}".encode()).hexdigest()
        return f"{name}-{digest[:10]}"

    def overlaps(self, other: "Shard") -> bool:
        pairs = zip(self._parts, other._parts, strict=True)
        return all(not ours or not theirs or ours == theirs for ours, theirs in pairs)

    def has_cluster(self, cluster: Json) -> bool:
        """The Cluster's label decides for all its objects."""
        return not self.watch_filter or _label(cluster) == self.watch_filter

    def has_loose(self, body: Json) -> bool:
        """An object of no cluster, such as an identity, serves every shard unless it names one."""
        return not self.watch_filter or _label(body) in (None, self.watch_filter)

    @property
    def _parts(self) -> tuple[str, str, str]:
        return self.namespace, self.watch_filter, self.half


def _label(body: Json) -> str | None:
    label: str | None = body["metadata"].get("labels", {}).get(WATCH_FILTER)
    return label
