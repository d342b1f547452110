"""Which objects to reconcile when one changes, worked out from what their last reconcile read.

A change concerns the object itself, its owners, whoever listed it, and whoever got it by name. The
last group is spared changes of status other than the contract's flags: every machine reads its
Cluster, whose counters move with every machine.
"""

from collections import defaultdict

from azkube.api.labels import PAUSED
from azkube.runtime.cache import Change, cluster_key
from azkube.runtime.indexes import indexes_of
from azkube.runtime.objects import Listing, Read, SpecsOf
from azkube.store.protocol import Json, Key

_CONTRACT_STATUS = ("initialization", "ready", "dataSecretName", "failureDomains", "version")
_OF_NODE = ("NodeHealthy", "NodeReady")
_SPEC_METADATA = ("uid", "generation", "labels", "ownerReferences", "deletionTimestamp")


class Triggers:
    def __init__(self) -> None:
        self._readers: defaultdict[Read, set[Key]] = defaultdict(set)
        self._reads: defaultdict[Key, set[Read]] = defaultdict(set)

    def note(self, reader: Key, read: Read) -> None:
        self._readers[read].add(reader)
        self._reads[reader].add(read)

    def forget(self, reader: Key) -> None:
        for read in self._reads.pop(reader, ()):
            self._readers[read].discard(reader)
            if not self._readers[read]:
                del self._readers[read]

    def lists(self, reader: Key, kind: str) -> bool:
        reads = (r.read if isinstance(r, SpecsOf) else r for r in self._reads.get(reader, ()))
        return any(isinstance(read, Listing) and read.kind == kind for read in reads)

    def concerned(self, change: Change) -> set[Key]:
        key = change.key
        keys = {key}
        changes_spec = _spec(change.old) != _spec(change.new)
        if changes_spec:
            keys.update(self._readers.get(SpecsOf(key), ()))
        for body in filter(None, (change.old, change.new)):
            for owner in body["metadata"].get("ownerReferences", []):
                keys.add(Key(owner["kind"], key.namespace, owner["name"]))
            listings: list[Read] = [Listing(key.kind, at, None) for at in (None, key.namespace)]
            if cluster := cluster_key(body):
                listings.append(Listing(key.kind, *cluster))
            listings += indexes_of(body)
            for listing in listings:
                keys.update(self._readers.get(listing, ()))
                if changes_spec:
                    keys.update(self._readers.get(SpecsOf(listing), ()))
        if key in self._readers and _contract(change.old) != _contract(change.new):
            keys.update(self._readers[key])
        if change.author is not None:
            keys.discard(change.author)
        return keys


def _spec(body: Json | None) -> list[object] | None:
    return None if body is None else [body["metadata"].get(field) for field in _SPEC_METADATA]


def _contract(body: Json | None) -> Json | None:
    if body is None:
        return None
    status = body.get("status", {})
    conditions = status.get("conditions", [])
    return {
        **body,
        "metadata": {**body["metadata"], "resourceVersion": None},
        "status": [status.get(field) for field in _CONTRACT_STATUS],
        # A provider looks at a VM's power state when its Machine's Node gives cause.
        "node": [each.get("reason") for each in conditions if each["type"] in _OF_NODE],
    }


def interrupts(change: Change) -> bool:
    """Whether a reconcile under way has become the wrong thing to do."""
    return change.new is None or (
        change.old is not None
        and (_deleting(change.new), asks_for_pause(change.new))
        != (_deleting(change.old), asks_for_pause(change.old))
    )


def _deleting(body: Json) -> bool:
    return "deletionTimestamp" in body["metadata"]


def asks_for_pause(body: Json | None) -> bool:
    return body is not None and (
        PAUSED in body["metadata"].get("annotations", {})
        or (body["kind"] == "Cluster" and bool(body.get("spec", {}).get("paused")))
    )
