"""Who may do what.

A managed identity holds only the roles assigned to it. So does a client whose `roles` are
configured, along with those. Every other client is Owner of everything.
"""

import time
import uuid
from collections.abc import Iterator

from azkube.sandbox.arm.calls import Call
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.ids import GROUP_TYPE, Id, is_within
from azkube.sandbox.arm.roles import OWNER, Role, find_role
from azkube.sandbox.arm.state import Record, references

MANAGED = "managedPrincipals"  # By principal id: when the directory will know it.
CLIENTS = "managedClients"  # By client id: the principal id.
GRANTS = "grants"  # By principal id: each assignment's id, with its role, scope and start.

# The right needed on a resource in order to refer to it, where that is not "join/action".
_LINK_RIGHTS = {
    "microsoft.compute/availabilitysets": "write",
    "microsoft.compute/disks": "write",
    "microsoft.managedidentity/userassignedidentities": "assign/action",
}


def principal_of(cloud: Cloud, client_id: str) -> str:
    managed: str | None = cloud.state.table(CLIENTS).get(client_id.lower())
    return managed or str(uuid.uuid5(uuid.NAMESPACE_OID, client_id.lower()))


def grants(cloud: Cloud, principal: str) -> list[tuple[Role, str]]:
    """Each role that a principal holds, with its scope."""
    principal = principal.lower()
    configured = [
        client["roles"]
        for client_id, client in cloud.setting("principals", {}).items()
        if "roles" in client and principal_of(cloud, client_id) == principal
    ]
    if not configured and principal not in cloud.state.table(MANAGED):
        return [(OWNER, "/")]
    entries = [entry for roles in configured for entry in roles]
    assigned = cloud.state.table(GRANTS).get(principal, {}).values()
    entries += (grant for grant in assigned if grant.get("from", 0) <= time.time())
    return [(_role(entry), entry.get("scope", "/")) for entry in entries]


def _role(entry: Json) -> Role:
    return find_role(entry.get("role", "")) or Role(
        "Custom", "", entry.get("actions", ()), entry.get("notActions", ())
    )


def may(cloud: Cloud, principal: str, action: str, scope: str) -> bool:
    return _allowed(grants(cloud, principal), action, scope)


def _allowed(held: list[tuple[Role, str]], action: str, scope: str) -> bool:
    return any(is_within(scope, at) and role.allows(action) for role, at in held)


def action_on(kind: str, verb: str) -> str:
    if kind == GROUP_TYPE:
        kind = "Microsoft.Resources/subscriptions/resourcegroups"
    return f"{kind}/{verb}"


def check(cloud: Cloud, call: Call, action: str, scope: str) -> None:
    if not may(cloud, call.caller.object_id, action, scope):
        raise ArmError(
            403,
            "AuthorizationFailed",
            f"{_client(call)} does not have authorization to perform action '{action}' over scope "
            f"'{scope}' or the scope is invalid. If access was recently granted, please refresh "
            "your credentials.",
        )


def readable(cloud: Cloud, call: Call, records: list[Record]) -> list[Record]:
    """A list across a subscription leaves out what the caller may not read."""
    held = grants(cloud, call.caller.object_id)
    if (OWNER, "/") in held:
        return records
    return [r for r in records if _allowed(held, action_on(r.id.type, "read"), r.id.text)]


def check_links(cloud: Cloud, call: Call, id: Id, body: Json) -> None:
    held = grants(cloud, call.caller.object_id)
    if (OWNER, "/") in held:
        return
    for target in _links(id, body):
        stored = cloud.state.item(target)
        kind = cloud.types.get(target.type.lower())
        if stored is None or kind is None:
            continue
        action = f"{kind.name}/{_LINK_RIGHTS.get(target.type.lower(), 'join/action')}"
        if not _allowed(held, action, target.text):
            raise ArmError(
                403,
                "LinkedAuthorizationFailed",
                f"{_client(call)} has permission to perform action '{id.type}/write' on scope "
                f"'{id}'; however, it does not have permission to perform action '{action}' on "
                f"the linked scope(s) '{stored['id']}' or the linked scope(s) are invalid.",
            )


def _links(id: Id, body: Json) -> Iterator[Id]:
    texts = [target for target, _ in references(body.get("properties"), id.text, id.root.key + "/")]
    texts += dig(body, "identity.userAssignedIdentities", ())
    return (target for text in texts if (target := Id.parse(text)))


def _client(call: Call) -> str:
    return f"The client '{call.caller.client_id}' with object id '{call.caller.object_id}'"
