"""The verbs on resources: from a parsed request to a store operation and its reply."""

import json
from dataclasses import dataclass
from typing import Any

import yaml
from aiohttp import web

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.kube import kinds, patches, protobuf, selectors
from azkube.sandbox.guest.kube.eviction import check_eviction
from azkube.sandbox.guest.kube.kinds import Kind
from azkube.sandbox.guest.kube.status import ApiError, no_such_path, success
from azkube.sandbox.guest.kube.store import Store, check_preconditions
from azkube.sandbox.guest.kube.tables import table
from azkube.sandbox.nested import dig

_APPLY = "application/apply-patch+yaml"
_LARGEST_BODY = 3 * 2**20


@dataclass(frozen=True)
class Call:
    request: web.BaseRequest
    store: Store
    kind: Kind
    namespace: str
    name: str
    subresource: str

    @property
    def verb(self) -> str:
        method = self.request.method
        if method == "GET" and self.request.query.get("watch", "").lower() in ("true", "1"):
            return "watch"
        if self.name:
            verbs = {"GET": "get", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
            return "create" if method == "POST" else verbs.get(method, "")
        return {"GET": "list", "POST": "create", "DELETE": "deletecollection"}.get(method, "")

    @property
    def dry_run(self) -> bool:
        return "dryRun" in self.request.query

    def selects(self, obj: Json) -> bool:
        metadata = obj["metadata"]
        query = self.request.query
        wanted = selectors.from_query(
            query.get("labelSelector", ""), query.get("fieldSelector", "")
        )
        return (
            self.namespace in ("", metadata.get("namespace"))
            and self.name in ("", metadata["name"])
            and wanted(obj)
        )

    def selected(self) -> list[Json]:
        return [obj for obj in self.store.all(self.kind, self.namespace) if self.selects(obj)]

    def current(self) -> Json:
        return self.store.get(self.kind, self.name, self.namespace)

    def shown(self, obj: Json) -> Json:
        """One object in the version and the form that the caller asked for."""
        if self.subresource == "scale":
            return _scale(obj)
        if self.wants_table:
            return table(self.kind, [obj], obj["metadata"].get("resourceVersion", ""))
        return {**obj, "apiVersion": self.kind.api_version}

    @property
    def wants_table(self) -> bool:
        return "as=Table" in self.request.headers.get("Accept", "")


async def answer(call: Call) -> web.Response:
    body = await _body(call.request)
    part = call.subresource
    edits = (
        not part
        or (part == "status" and call.kind.has_status)
        or (part == "scale" and call.kind == kinds.DEPLOYMENT)
    )
    match call.verb:
        case "create" if part == "eviction" and call.kind == kinds.POD:
            check_eviction(call.store, call.current())
            _delete(call, call.current(), body.get("deleteOptions") or {})
            return web.json_response(success(201), status=201)
        case _ if not edits:
            raise no_such_path()
        case "get":
            return web.json_response(call.shown(call.current()))
        case "list":
            return web.json_response(_list(call, call.selected()))
        case "create" if not call.name:
            return _create(call, body)
        case "update":
            return _update(call, body)
        case "patch":
            return _patch(call, body)
        case "delete" if not part:
            return web.json_response(call.shown(_delete(call, call.current(), body)))
        case "deletecollection":
            deleted = [_delete(call, obj, body) for obj in call.selected()]
            return web.json_response(_list(call, deleted))
    raise ApiError(405, "the server does not allow this method on the requested resource")


async def _body(request: web.BaseRequest) -> Any:
    data = await request.clone(client_max_size=_LARGEST_BODY).read()
    try:
        if not data:
            return {}
        if request.content_type == protobuf.CONTENT_TYPE:
            return protobuf.decode(data)
        if request.content_type.endswith("yaml") and not data.lstrip().startswith(b"{"):
            return json.loads(json.dumps(yaml.safe_load(data), default=str))
        return json.loads(data)
    except (ValueError, LookupError, yaml.YAMLError) as error:
        raise ApiError(400, f"the body is not valid {request.content_type}") from error


def _list(call: Call, objects: list[Json]) -> Json:
    revision = str(call.store.revision)
    if call.wants_table:
        return table(call.kind, objects, revision)
    return {
        "kind": f"{call.kind.name}List",
        "apiVersion": call.kind.api_version,
        "metadata": {"resourceVersion": revision},
        "items": [call.shown(obj) for obj in objects],
    }


def _addressed(call: Call, body: Any) -> Json:
    """The body with the URL's namespace, once it is known to agree with the URL."""
    if not isinstance(body, dict) or not isinstance(body.get("metadata"), dict):
        raise ApiError(400, "the body must be an object with metadata")
    if body.get("kind", call.kind.name) != call.kind.name:
        raise ApiError(400, f"{body['kind']} cannot be handled as a {call.kind.name}")
    metadata = dict(body["metadata"])
    namespace = metadata.pop("namespace", None)
    if call.name and metadata.get("name") != call.name:
        raise ApiError(400, "the name of the object does not match the name on the URL")
    if call.kind.namespaced:
        if not call.namespace or namespace not in (None, "", call.namespace):
            raise ApiError(400, "the namespace of the object does not match the one on the URL")
        metadata["namespace"] = call.namespace
    return {**body, "metadata": metadata}


def _create(call: Call, body: Any) -> web.Response:
    created = call.store.create(call.kind, _addressed(call, body), dry_run=call.dry_run)
    return web.json_response(call.shown(created), status=201)


def _update(call: Call, body: Any) -> web.Response:
    if call.subresource == "scale":
        check_preconditions(call.kind, call.current(), body.get("metadata") or {})
        replicas = dig(body, "spec", "replicas") or 0
        body = patches.merge(call.current(), {"spec": {"replicas": replicas}})
    updated = call.store.update(
        call.kind, _addressed(call, body), status=call.subresource == "status", dry_run=call.dry_run
    )
    return web.json_response(call.shown(updated))


def _patch(call: Call, patch: Any) -> web.Response:
    style = call.request.content_type
    if style == _APPLY:
        return _apply(call, _addressed(call, patch))
    current = call.shown(call.current()) if call.subresource == "scale" else call.current()
    if style == "application/json-patch+json":
        return _update(call, patches.json_patch(current, patch))
    if style == "application/merge-patch+json":
        return _update(call, patches.merge(current, patch))
    if style == "application/strategic-merge-patch+json" and call.kind in kinds.BUILT_IN:
        return _update(call, patches.strategic(current, patch))
    raise ApiError(415, f"the body of the request was in an unknown format: {style}")


def _apply(call: Call, wanted: Json) -> web.Response:
    manager = call.request.query.get("fieldManager")
    if not manager:
        raise ApiError(422, "fieldManager: Required value: is required for apply patch")
    if call.subresource or call.store.find(call.kind, call.name, call.namespace):
        return _update(call, patches.apply(call.current(), wanted, manager))
    return _create(call, patches.apply({}, wanted, manager))


def _delete(call: Call, obj: Json, options: Json) -> Json:
    check_preconditions(call.kind, obj, options.get("preconditions") or {})
    if call.dry_run or options.get("dryRun"):
        return obj
    grace = options.get("gracePeriodSeconds", call.request.query.get("gracePeriodSeconds"))
    forced = call.kind == kinds.POD and str(grace) == "0"
    return call.store.delete(call.kind, obj, graceful=not forced)


def _scale(deployment: Json) -> Json:
    kept = ("name", "namespace", "uid", "resourceVersion")
    return {
        "kind": "Scale",
        "apiVersion": "autoscaling/v1",
        "metadata": {key: deployment["metadata"][key] for key in kept},
        "spec": {"replicas": deployment["spec"]["replicas"]},
        "status": {"replicas": dig(deployment, "status", "replicas") or 0},
    }
