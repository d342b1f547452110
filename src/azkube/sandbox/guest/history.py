"""Every change of a cluster's etcd and of its Nodes' availability, in order.

Polling would miss a state that lasts a millisecond. It is kept in memory only.
"""

from collections import deque

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.kube import kinds
from azkube.sandbox.guest.kube.store import Change
from azkube.sandbox.guest.kube.values import is_ready
from azkube.sandbox.nested import dig

_LONGEST = 10_000


class History:
    def __init__(self) -> None:
        self.events: deque[Json] = deque(maxlen=_LONGEST)
        self._etcd: Json = {}

    def note_etcd(self, members: list[str], running: list[str], leader: str | None) -> None:
        has_quorum = len(running) > len(members) // 2
        state = {"members": members, "running": running, "leader": leader, "quorum": has_quorum}
        if members and state != self._etcd:
            self._etcd = state
            self.events.append({"etcd": state})

    def note_object(self, change: Change) -> None:
        if change.resource == kinds.NODE.resource:
            before, after = _state(change.before), _state(change.after)
            if before != after and (node := change.after or change.before):
                version = dig(node, "status", "nodeInfo", "kubeletVersion")
                name = node["metadata"]["name"]
                self.events.append({"node": name, "state": after, "version": version})


def _state(node: Json | None) -> str:
    if node is None:
        return "gone"
    if dig(node, "spec", "unschedulable"):
        return "cordoned"
    return "ready" if is_ready(node) else "unready"
