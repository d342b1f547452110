"""A command's report on work that others do."""

from collections.abc import Collection, Sequence

from azkube.api.errors import UserError
from azkube.api.paths import dig
from azkube.operations.state import is_deleting
from azkube.runtime.cache import Cache, ClusterKey
from azkube.runtime.report import Report
from azkube.store.protocol import Json, Key

_UNFINISHED = ("RollingOut", "ScalingUp", "ScalingDown")


def combined(reports: Sequence[Report]) -> Report:
    return Report(
        any(each.busy for each in reports),
        all(each.settled for each in reports),
        {key: error for each in reports for key, error in each.failures.items()},
        frozenset(key for each in reports for key in each.retrying),
        all(each.has_seen_all for each in reports),
    )


def watched_report(
    cache: Cache, clusters: Collection[ClusterKey], failures: dict[Key, UserError]
) -> Report:
    """From status alone, which is all that upstream's controllers tell."""
    bodies = [cache.bodies[key] for each in clusters for key in cache.by_cluster.get(each, ())]
    has_seen_all = not any(map(_is_behind, bodies))
    busy = not has_seen_all or any(map(_is_changing, bodies))
    settled = not busy and not any(map(is_deleting, bodies))
    return Report(busy, settled, failures, has_seen_all=has_seen_all)


def _is_behind(body: Json) -> bool:
    seen = dig(body, "status", "observedGeneration")
    return seen is not None and seen < body["metadata"].get("generation", 0)


def _is_changing(body: Json) -> bool:
    conditions = dig(body, "status", "conditions") or []
    return any(each["type"] in _UNFINISHED and each["status"] == "True" for each in conditions)
