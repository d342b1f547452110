"""Management locks. They bind every caller, an Owner too, and all that lies beneath their scope."""

import re
from collections.abc import Iterable
from typing import ClassVar

from azkube.sandbox.arm import access
from azkube.sandbox.arm.calls import Call, Reply, Route
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import same
from azkube.sandbox.arm.errors import ArmError, Json, invalid_content
from azkube.sandbox.arm.ids import Id, is_within
from azkube.sandbox.arm.paging import page
from azkube.sandbox.arm.types import ResourceType, Write
from azkube.sandbox.identity.assignments import require_scope

LOCKS = "Microsoft.Authorization/locks"
NO_DELETE, READ_ONLY = "CanNotDelete", "ReadOnly"
_LOCK_PATH = re.compile(rf"/providers/{re.escape(LOCKS)}/[^/]+$", re.IGNORECASE)


class Locks(ResourceType):
    name = LOCKS
    tracked = False
    has_state = False
    fields: ClassVar[frozenset[str]] = frozenset({"level", "notes", "owners"})

    def build(self, cloud: Cloud, write: Write) -> None:
        require_scope(cloud, write.id.scope)
        given = write.properties.get("level")
        level = next((each for each in (NO_DELETE, READ_ONLY) if same(each, given)), None)
        if level is None:
            raise invalid_content(f"The level of a lock must be {NO_DELETE} or {READ_ONLY}")
        write.properties["level"] = level

    def not_found(self, id: Id) -> ArmError:
        return ArmError(404, "LockNotFound", f"The lock '{id.name}' could not be found.")


def is_about_a_lock(call: Call) -> bool:
    return _LOCK_PATH.search(call.path) is not None


def check(cloud: Cloud, call: Call) -> None:
    if call.method not in ("GET", "HEAD"):
        stored = cloud.state.of_type(LOCKS)
        enforce(call, ((lock.id.scope, lock.properties["level"]) for lock in stored))


def enforce(call: Call, locks: Iterable[tuple[str, str]]) -> None:
    """Refuse a change that these scopes and levels forbid. A POST counts, even one that lists."""
    if call.method in ("GET", "HEAD") or is_about_a_lock(call):
        return
    target = call.path.rpartition("/")[0] if call.method == "POST" else call.path
    if call.method == "DELETE":
        # Azure deletes nothing of a group in which anything is locked.
        scopes = [at for at, _ in locks if is_within(target, at) or is_within(at, target)]
    else:
        scopes = [at for at, level in locks if level == READ_ONLY and is_within(target, at)]
    if scopes:
        verb = "delete" if call.method == "DELETE" else "write"
        raise ArmError(
            409,
            "ScopeLocked",
            f"The scope '{target}' cannot perform {verb} operation because following scope(s) are "
            f"locked: '{','.join(dict.fromkeys(scopes))}'. Please remove the lock and try again.",
        )


def _list(cloud: Cloud, call: Call, scope: str) -> Reply:
    access.check(cloud, call, f"{LOCKS}/read", scope)
    require_scope(cloud, scope)
    below = "atscope()" not in call.query.get("$filter", "").lower()
    found: list[Json] = [
        lock.body
        for lock in cloud.state.of_type(LOCKS, call.subscription)
        if is_within(scope, lock.id.scope) or (below and is_within(lock.id.scope, scope))
    ]
    return page(cloud, call, found)


ROUTES = [Route("GET", f"{{scope*}}/providers/{LOCKS}", _list)]
