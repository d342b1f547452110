"""One object of an installation against what a cluster holds, and the write that follows."""

import copy
from dataclasses import dataclass
from typing import Any, Literal

from azkube.api.base import Json
from azkube.manager.install.names import is_ours
from azkube.store.kubernetes.api import Conflict, KubeApi

CRD = "CustomResourceDefinition"
_FIELD_MANAGER = "azkube-install"
_TRIES = 5
_SHARED_LISTS = {"containers", "env", "volumes", "volumeMounts"}
"""Server-side apply leaves others' entries in these."""
_MOVED_BY_CLUSTERCTL = "clusterctl.cluster.x-k8s.io"


@dataclass(frozen=True)
class Change:
    action: Literal["create", "update", "replace", "delete"]
    """`replace` is an update of another project's CRD."""
    body: Json

    @property
    def kind(self) -> str:
        return str(self.body["kind"])

    @property
    def name(self) -> str:
        return "/".join(filter(None, reversed(_place(self.body))))


def change_for(wanted: Json, held: Json | None) -> Change | None:
    if held is None:
        return Change("create", wanted)
    if wanted["kind"] == "Namespace":  # It may be one that others use.
        return None
    if wanted["kind"] == CRD and not is_ours(held):
        return Change("replace", wanted)
    return None if _holds(held, wanted) else Change("update", wanted)


def _holds(held: Any, wanted: Any, field: str = "") -> bool:
    """What the server, a manager or a person has added is no difference."""
    if isinstance(wanted, dict) and isinstance(held, dict):
        return all(_holds(held.get(key), value, key) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(held, list):
        if field in _SHARED_LISTS:
            names = {each["name"] for each in wanted}
            held = [each for each in held if each["name"] in names]
        return len(held) == len(wanted) and all(map(_holds, held, wanted))
    return bool(held == wanted)


async def read(api: KubeApi, body: Json) -> Json | None:
    return await api.get(*_resource(body), *_place(body))


async def make(api: KubeApi, change: Change) -> None:
    body, resource = change.body, _resource(change.body)
    if change.action == "delete":
        await api.delete(*resource, *_place(body))
    elif change.kind == "ConfigMap":
        await _mark(api, change)
    elif change.kind != CRD and not change.kind.endswith("WebhookConfiguration"):
        await api.apply(*resource, body, manager=_FIELD_MANAGER)
    elif change.action == "create":  # It fails if another project has made one meanwhile.
        await api.create(*resource, body)
    else:
        await _overwrite(api, body)


async def _mark(api: KubeApi, change: Change) -> None:
    body, resource = change.body, _resource(change.body)
    held = await read(api, body) if change.action == "update" else None
    if held and held.get("data") == body["data"]:
        await api.apply(*resource, body, manager=_FIELD_MANAGER)
        return
    if held:  # It is immutable.
        await api.delete(*resource, *_place(body), preconditions={"uid": held["metadata"]["uid"]})
    await api.create(*resource, body)


async def _overwrite(api: KubeApi, wanted: Json) -> None:
    """Not server-side apply, which would leave a URL beside our Service, or the reverse."""
    for tries in range(1, _TRIES + 1):
        held = await read(api, wanted)
        if held is None:
            await api.create(*_resource(wanted), wanted)
            return
        try:
            await api.replace(*_resource(wanted), _over(held, wanted))
        except Conflict:
            if tries == _TRIES:
                raise
        else:
            return


def _over(held: Json, wanted: Json) -> Json:
    body, metadata = copy.deepcopy(wanted), held["metadata"]
    labels = metadata.get("labels") or {}
    if wanted["kind"] == CRD and not is_ours(held):
        # With its labels and owners, removing the other project would delete every object.
        labels = {key: value for key, value in labels.items() if key == _MOVED_BY_CLUSTERCTL}
        metadata = {key: metadata[key] for key in ("name", "uid", "resourceVersion")}
    elif bundle := next((each["caBundle"] for each in _clients(held) if "caBundle" in each), None):
        for client in _clients(body):
            client["caBundle"] = bundle
    body["metadata"] = metadata | {"labels": labels | wanted["metadata"]["labels"]}
    return body


def _clients(body: Json) -> list[Json]:
    conversion = body.get("spec", {}).get("conversion", {}).get("webhook")
    return [each["clientConfig"] for each in [conversion, *body.get("webhooks", [])] if each]


def _resource(body: Json) -> tuple[str, str]:
    return body["apiVersion"], body["kind"].lower() + "s"


def _place(body: Json) -> tuple[str, str | None]:
    return body["metadata"]["name"], body["metadata"].get("namespace")
