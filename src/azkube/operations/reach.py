"""Telling early that a private cluster's API is out of reach of whoever reconciles it."""

import time
from collections.abc import Sequence
from dataclasses import replace

from azkube.api import labels
from azkube.api.errors import UserError
from azkube.api.paths import dig
from azkube.check.findings import Finding
from azkube.operations.references import Bodies
from azkube.operations.tree import Branch
from azkube.runtime.clock import Timing
from azkube.store.protocol import Key
from azkube.workload import errors

_RULE = "private-api-endpoint"


def weighed_by_proxy(findings: list[Finding], proxy: str | None) -> list[Finding]:
    """The check's note on a private endpoint is answered by a proxy, and else is a warning."""
    return [
        replace(each, severity="warning") if each.rule == _RULE else each
        for each in findings
        if each.rule != _RULE or not proxy
    ]


class Reach:
    """Reads what the controllers report, so it holds for a manager's attempts too."""

    def __init__(self, bodies: Bodies, timing: Timing) -> None:
        self._bodies = bodies
        self._timing = timing
        self._since: dict[tuple[Key, float], float] = {}

    def require(self, trees: Sequence[Branch]) -> None:
        now, since = time.monotonic(), {}
        for tree in filter(self._is_private, trees):
            for branch in tree.walk():
                if limit := self._patience(tree.key, branch.message):
                    since[tree.key, limit] = self._since.get((tree.key, limit), now)
                    if now - since[tree.key, limit] > limit:
                        raise _out_of_reach(tree.key, branch.message)
        self._since = since

    def _is_private(self, tree: Branch) -> bool:
        def has(*path: str) -> bool:
            return any(dig(self._bodies.get(branch.key, {}), *path) for branch in tree.walk())

        if has("spec", "apiServerAccessProfile", "enablePrivateCluster"):
            # AKS's API is needed only for drains, and one with a timeout goes on without it.
            return not has("spec", "template", "spec", "deletion", "nodeDrainTimeoutSeconds")
        return has("metadata", "annotations", labels.INTERNAL_ENDPOINT)

    def _patience(self, cluster: Key, message: str) -> float | None:
        if errors.UNREACHABLE not in message:
            return None
        if errors.NO_SUCH_NAME in message or errors.NO_PROXY in message:
            return self._timing.after_failure
        # Silence is also how a first machine that is still booting looks, but not for this long.
        status = self._bodies.get(cluster, {}).get("status", {})
        has_run = dig(status, "initialization", "controlPlaneInitialized")
        if has_run or errors.PROXY_SAID not in message:
            return self._timing.join_limit * 2 / 3
        return None


def _out_of_reach(cluster: Key, message: str) -> UserError:
    return UserError(
        f"cannot reach the private API endpoint of Cluster {cluster.name}",
        cause=message,
        state="the work done so far is stored, and nothing has been undone",
        fix=(
            "run the same command from a host in the cluster's network or in one peered with it, "
            "or add --workload-proxy URL, an HTTP proxy on such a host; "
            "if a manager runs, it is the manager that needs this"
        ),
        reason="PrivateEndpointUnreachable",
    )
