"""From a path to what serves it: a route, or the life cycle of a resource type."""

import re
from collections.abc import Iterable
from dataclasses import replace

from azkube.sandbox.arm import access, lifecycle
from azkube.sandbox.arm.calls import Call, Reply, Route
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import same
from azkube.sandbox.arm.errors import ArmError, not_simulated
from azkube.sandbox.arm.ids import GROUP_TYPE, GUID, Id
from azkube.sandbox.arm.polling import polling_routes
from azkube.sandbox.arm.requests import check_options, check_place
from azkube.sandbox.arm.state import Record

_API_VERSION = re.compile(r"\d{4}-\d\d-\d\d(-(preview|alpha|beta|rc|privatepreview))?", re.I)
_PLACEHOLDER = re.compile(r"\\\{(\w+)(\\\*)?\\\}")
_METHODS = {
    "GET": ("read", lifecycle.get),
    "PUT": ("write", lifecycle.put),
    "PATCH": ("write", lifecycle.patch),
    "DELETE": ("delete", lifecycle.delete),
}


class Router:
    def __init__(self, cloud: Cloud, routes: Iterable[Route]) -> None:
        self._cloud = cloud
        self._routes = [(route, _compile(route.pattern)) for route in routes]
        self._routes += [(route, _compile(route.pattern)) for route in polling_routes(cloud)]

    def serve(self, call: Call) -> Reply:
        if call.method == "HEAD":
            return Reply(204, None, self.serve(replace(call, method="GET")).headers)
        if not call.path.startswith(("/v1.0/", "/beta/")):  # Microsoft Graph takes none.
            _check_api_version(call)
        check_options(call)
        _check_subscription(self._cloud, call)
        for route, pattern in self._routes:
            if route.method == call.method and (match := pattern.fullmatch(call.path)):
                return route.handler(self._cloud, call, **match.groupdict())
        return _serve_resource(self._cloud, call)


def _compile(pattern: str) -> re.Pattern[str]:
    def group(match: re.Match[str]) -> str:
        return f"(?P<{match[1]}>{'.+' if match[2] else '[^/]+'})"

    return re.compile(_PLACEHOLDER.sub(group, re.escape(pattern)), re.IGNORECASE)


def _serve_resource(cloud: Cloud, call: Call) -> Reply:
    id, member = Id.parse(call.path), Id.parse(call.path + "/-")
    if named := id or member:
        check_place(named, call)
    if id and id.type.lower() in cloud.types and call.method in _METHODS:
        verb, handler = _METHODS[call.method]
        if id.group or not cloud.type_of(id).tracked:
            admit(cloud, call, id, verb)
            cloud.type_of(id).check_request(id, call)
            return handler(cloud, id, call)
    if member and member.type.lower() in cloud.types and call.method == "GET":
        if member.group:
            admit(cloud, call, member, "read", member.scope)
        return lifecycle.list_members(cloud, member, call)
    path, _, suffix = call.path.rpartition("/")
    owner = Id.parse(path)
    if owner and owner.type.lower() in cloud.types:
        for name, action in cloud.type_of(owner).actions.items():
            if same(name, f"{call.method} {suffix}"):
                verb = "read" if call.method == "GET" else f"{suffix}/action"
                admit(cloud, call, owner, verb)
                return action(cloud, lifecycle.require(cloud, owner), call)
    if named and named.group and named.type != GROUP_TYPE:
        require_group(cloud, named)
    raise not_simulated(f"{call.method} {call.path}")


def admit(cloud: Cloud, call: Call, id: Id, verb: str, scope: str | None = None) -> None:
    """The gateway's checks, in its order: the caller's right, the group, the provider."""
    access.check(cloud, call, access.action_on(cloud.type_of(id).name, verb), scope or id.text)
    if id.group and id.type != GROUP_TYPE:
        group = require_group(cloud, id)
        if verb == "write" and group.provisioning_state == "Deleting":
            raise group_being_deleted(id)
    unregistered = cloud.setting("unregisteredProviders", ())
    if verb == "write" and any(same(id.namespace, name) for name in unregistered):
        raise ArmError(
            409,
            "MissingSubscriptionRegistration",
            f"The subscription is not registered to use namespace '{id.namespace}'. "
            "See https://aka.ms/rps-not-found for how to register subscriptions.",
        )


def require_group(cloud: Cloud, id: Id) -> Record:
    group = cloud.state.get(id.group_id)
    return group or lifecycle.require(cloud, Id.of(id.group_id))


def group_being_deleted(id: Id) -> ArmError:
    return ArmError(
        409,
        "ResourceGroupBeingDeleted",
        f"The resource group '{id.group}' is in deprovisioning state and cannot perform this "
        "operation.",
    )


def _check_api_version(call: Call) -> None:
    if not call.api_version:
        raise ArmError(
            400,
            "MissingApiVersionParameter",
            "The api-version query parameter (?api-version=) is required for all requests.",
        )
    if not _API_VERSION.fullmatch(call.api_version):
        raise ArmError(
            400,
            "InvalidApiVersionParameter",
            f"The api-version '{call.api_version}' is invalid. It must have the form yyyy-MM-dd, "
            "with an optional suffix such as -preview.",
        )


def _check_subscription(cloud: Cloud, call: Call) -> None:
    subscription = call.subscription
    if subscription and not GUID.fullmatch(subscription):
        message = f"The provided subscription identifier '{subscription}' is malformed or invalid."
        raise ArmError(400, "InvalidSubscriptionId", message)
    if any(same(subscription, missing) for missing in cloud.setting("missingSubscriptions", ())):
        message = f"The subscription '{subscription}' could not be found."
        raise ArmError(404, "SubscriptionNotFound", message)
