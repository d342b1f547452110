"""One cluster's objects, with Kubernetes' rules for versions, status and finalizers.

A stored object is never changed in place, so readers and watchers share it without copying.
"""

import random
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.kube import kinds
from azkube.sandbox.guest.kube.admission import admit
from azkube.sandbox.guest.kube.kinds import Kind
from azkube.sandbox.guest.kube.status import ApiError, invalid
from azkube.sandbox.guest.kube.values import is_deleting, timestamp
from azkube.sandbox.nested import copied, dig

_HISTORY = 256
_SERVER_FIELDS = ("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp")
_PERMANENT_NAMESPACES = ("default", "kube-system", "kube-public")


@dataclass(frozen=True)
class Change:
    revision: int
    resource: str
    before: Json | None
    after: Json | None


def random_suffix() -> str:
    return "".join(random.choices("bcdfghjklmnpqrstvwxz2456789", k=5))


class Store:
    def __init__(self, save: Callable[[str, Json | None], None]) -> None:
        self.revision = 0
        self.listeners: list[Callable[[Change], None]] = []
        self._save = save
        self._objects: dict[str, dict[tuple[str, str], Json]] = {}
        self._history: deque[Change] = deque(maxlen=_HISTORY)

    def restore(self, key: str, value: Json) -> None:
        """Take back one of the values that were saved."""
        self.revision = max(self.revision, int(value["metadata"]["resourceVersion"]))
        if key != "revision":
            self._objects.setdefault(key.partition("/")[0], {})[_key(value)] = value

    def erase(self) -> None:
        """Forget all that was saved."""
        self._save("revision", None)
        for resource, objects in self._objects.items():
            for key in objects:
                self._save("/".join((resource, *key)), None)

    def served_kinds(self) -> list[Kind]:
        custom = (kind for crd in self.all(kinds.CRD) for kind in kinds.defined_by(crd))
        return [*kinds.BUILT_IN, *custom]

    def find(self, kind: Kind, name: str, namespace: str = "") -> Json | None:
        return self._objects.get(kind.resource, {}).get((namespace, name))

    def get(self, kind: Kind, name: str, namespace: str = "") -> Json:
        found = self.find(kind, name, namespace)
        if found is None:
            details = {"name": name, "group": kind.group, "kind": kind.plural}
            raise ApiError(404, f'{kind.resource} "{name}" not found', details=details)
        return found

    def all(self, kind: Kind, namespace: str = "") -> list[Json]:
        objects = self._objects.get(kind.resource, {})
        return [objects[key] for key in sorted(objects) if namespace in ("", key[0])]

    def changes_since(self, revision: int) -> list[Change]:
        oldest = self.revision - len(self._history)
        if revision < oldest:
            raise ApiError(410, f"too old resource version: {revision} ({oldest})")
        return [change for change in self._history if change.revision > revision]

    def create(self, kind: Kind, body: Json, *, dry_run: bool = False) -> Json:
        obj = {"apiVersion": kind.api_version, "kind": kind.name, **copied(body)}
        metadata = obj["metadata"]
        if not metadata.get("name") and metadata.get("generateName"):
            metadata["name"] = metadata["generateName"] + random_suffix()
        for field in _SERVER_FIELDS:
            metadata.pop(field, None)
        metadata.update(uid=str(uuid.uuid4()), creationTimestamp=timestamp())
        if "spec" in obj:
            metadata["generation"] = 1
        if kind.has_status and kind != kinds.NODE:
            obj.pop("status", None)
        admit(kind, obj)
        namespace, name = _key(obj)
        if kind.namespaced and is_deleting(self.get(kinds.NAMESPACE, namespace)):
            raise ApiError(403, f"namespace {namespace} is being terminated")
        if self.find(kind, name, namespace):
            raise ApiError(409, f'{kind.resource} "{name}" already exists', reason="AlreadyExists")
        return obj if dry_run else self._commit(kind, None, obj)

    def update(
        self, kind: Kind, body: Json, *, status: bool = False, dry_run: bool = False
    ) -> Json:
        """Replace the object but for its status subresource, or that alone."""
        namespace, name = _key(body)
        before = self.get(kind, name, namespace)
        check_preconditions(kind, before, body["metadata"])
        obj: Json = copied(before if status else body)
        obj.update(apiVersion=before["apiVersion"], kind=kind.name)
        if kind.has_status:
            obj.pop("status", None)
            if kept := (body if status else before).get("status"):
                obj["status"] = copied(kept)
        for field in _SERVER_FIELDS:
            obj["metadata"].pop(field, None)
            if field in before["metadata"]:
                obj["metadata"][field] = before["metadata"][field]
        admit(kind, obj)
        _refuse_new_provider_id(kind, before, obj)
        if obj.get("spec") != before.get("spec"):
            obj["metadata"]["generation"] = before["metadata"].get("generation", 0) + 1
        if dry_run or obj == before:
            return obj
        return self._commit(kind, before, obj)

    @contextmanager
    def editing(self, kind: Kind, before: Json) -> Iterator[Json]:
        """For the cluster's own controllers: change a copy, which is stored if it differs."""
        obj = copied(before)
        yield obj
        if obj != before:
            self._commit(kind, before, obj)

    def delete(self, kind: Kind, obj: Json, *, graceful: bool = True) -> Json:
        """Remove an object, or mark it if a finalizer, a kubelet or its contents must go first."""
        name = obj["metadata"]["name"]
        if kind == kinds.NAMESPACE and name in _PERMANENT_NAMESPACES:
            message = f'namespaces "{name}" is forbidden: this namespace may not be deleted'
            raise ApiError(403, message)
        on_a_node = kind == kinds.POD and bool(obj["spec"].get("nodeName"))
        waits = graceful and (on_a_node or kind in (kinds.NAMESPACE, kinds.CRD))
        if waits and is_deleting(obj):
            return obj
        marked = copied(obj)
        marked["metadata"].setdefault("deletionTimestamp", timestamp())
        marked["metadata"]["deletionGracePeriodSeconds"] = 30 if waits else 0
        if kind == kinds.NAMESPACE:
            marked["status"] = {"phase": "Terminating"}
        return obj if marked == obj else self._commit(kind, obj, marked)

    def _commit(self, kind: Kind, before: Json | None, obj: Json) -> Json:
        self.revision += 1
        metadata = obj["metadata"]
        metadata["resourceVersion"] = str(self.revision)
        held = metadata.get("finalizers") or metadata.get("deletionGracePeriodSeconds")
        after = None if is_deleting(obj) and not held else obj
        objects = self._objects.setdefault(kind.resource, {})
        if after is None:
            del objects[_key(obj)]
            # No object carries this revision, and it must not be handed out again after a restart.
            self._save("revision", {"metadata": {"resourceVersion": str(self.revision)}})
        else:
            objects[_key(obj)] = after
        self._save("/".join((kind.resource, *_key(obj))), after)
        change = Change(self.revision, kind.resource, before, after)
        self._history.append(change)
        for listener in self.listeners:
            listener(change)
        return obj


def check_preconditions(kind: Kind, current: Json, expected: Json) -> None:
    metadata = current["metadata"]
    if any(
        expected.get(key) not in (None, "", metadata[key]) for key in ("uid", "resourceVersion")
    ):
        raise ApiError(
            409,
            f'Operation cannot be fulfilled on {kind.resource} "{metadata["name"]}": the object '
            "has been modified; please apply your changes to the latest version and try again",
        )


def _refuse_new_provider_id(kind: Kind, before: Json, after: Json) -> None:
    held = dig(before, "spec", "providerID")
    if kind == kinds.NODE and held and held != dig(after, "spec", "providerID"):
        problem = 'Forbidden: node updates may not change providerID except from "" to valid'
        raise invalid(kind.name, before["metadata"]["name"], "spec.providerID", problem)


def _key(obj: Json) -> tuple[str, str]:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
