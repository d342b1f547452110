"""Managed identities: the user-assigned resource, and the `identity` of other resources."""

import json
import uuid

from azkube.sandbox.arm import access
from azkube.sandbox.arm.calls import Call
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig
from azkube.sandbox.arm.errors import ArmError, Json, invalid_parameter
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Answer, ResourceType, Write

USER_ASSIGNED = "Microsoft.ManagedIdentity/userAssignedIdentities"
_REPLICATION_SECONDS = 30
_IDENTITY_TYPES = {
    "none": "None",
    "systemassigned": "SystemAssigned",
    "userassigned": "UserAssigned",
    "systemassigned,userassigned": "SystemAssigned, UserAssigned",
}


class _Immediate(ResourceType):
    has_state = False

    def view(self, cloud: Cloud, record: Record, call: Call) -> Json:
        return {**record.body, "id": record.id.text.replace("/resourceGroups/", "/resourcegroups/")}

    def reply(self, view: Json, answer: Answer, headers: dict[str, str]) -> Json:
        if answer.status == 201:
            headers["Location"] = view["id"]  # Though there is nothing to poll.
        return view


class UserAssignedIdentities(_Immediate):
    name = USER_ASSIGNED
    patch = "tags"

    def build(self, cloud: Cloud, write: Write) -> None:
        write.body.setdefault("tags", {})
        new = {
            "tenantId": write.call.caller.tenant,
            "principalId": str(uuid.uuid4()),
            "clientId": str(uuid.uuid4()),
        }
        write.body["properties"] = dict(write.old.properties) if write.old else new

    def written(self, cloud: Cloud, record: Record, old: Record | None) -> None:
        principal = record.properties["principalId"]
        enrol(cloud, principal)
        cloud.state.put(access.CLIENTS, record.properties["clientId"], principal)

    def deleted(self, cloud: Cloud, record: Record) -> None:
        retire(cloud, record.properties["principalId"])


class FederatedCredentials(_Immediate):
    name = f"{USER_ASSIGNED}/federatedIdentityCredentials"
    tracked = False
    fields = frozenset({"issuer", "subject", "audiences"})

    def build(self, cloud: Cloud, write: Write) -> None:
        if not all(write.properties.get(name) for name in self.fields):
            message = "Federated Identity Credential from HTTP body has empty properties"
            raise ArmError(400, "BadRequest", message)

    def not_found(self, id: Id) -> ArmError:
        return ArmError(404, "NotFound", f"Resource '{id}' was not found.")


def enrol(cloud: Cloud, principal: str) -> None:
    """A new principal takes a while to reach the directory that role assignments consult."""
    if principal not in cloud.state.table(access.MANAGED):
        known = cloud.after(cloud.setting("principalLag", _REPLICATION_SECONDS))
        cloud.state.put(access.MANAGED, principal, {"known": known})


def retire(cloud: Cloud, principal: str) -> None:
    """Its role assignments stay behind, as they do on Azure."""
    cloud.state.put(access.MANAGED, principal, {"known": None})


def build_identity(cloud: Cloud, write: Write) -> None:
    """Check a resource's `identity` and fill in its principals. Left out, it stays as it was."""
    old = write.old.body.get("identity", {}) if write.old else {}
    given = write.body.pop("identity", None)
    if given is None:
        write.body.update({"identity": dict(old)} if old else {})
        return
    kind = _IDENTITY_TYPES.get(str(given.get("type")).lower().replace(" ", ""))
    if kind is None:
        raise invalid_parameter(
            "identity",
            f"The value '{given.get('type')}' of parameter 'identity' is not allowed. Allowed "
            "values are: SystemAssigned, UserAssigned, None.",
        )
    identity: Json = {"type": kind}
    if "SystemAssigned" in kind:
        identity["principalId"] = old.get("principalId") or str(uuid.uuid4())
        identity["tenantId"] = write.call.caller.tenant
    # `az vm identity remove` patches the type alone, to drop the system's and keep the others.
    kept = old.get("userAssignedIdentities", {}) if write.call.method == "PATCH" else {}
    ids = given.get("userAssignedIdentities", kept)
    if "UserAssigned" in kind:
        if not ids:
            raise ArmError(
                400,
                "MissingIdentityIds",
                "The identity ids must not be null or empty for 'UserAssigned' identity type.",
            )
        identity["userAssignedIdentities"] = {id: _assigned(cloud, write.id, id) for id in ids}
    elif ids and write.call.method == "PUT":
        raise ArmError(
            400,
            "InvalidIdentityValues",
            "The identity ids are only supported for 'UserAssigned' identity type.",
        )
    if kind != "None":
        write.body["identity"] = identity


def settle_identity(cloud: Cloud, new: Record | None, old: Record | None) -> None:
    """Enrol or retire the system-assigned principal of a resource that was written or deleted."""
    now, before = (dig(record and record.body, "identity.principalId") for record in (new, old))
    if now:
        enrol(cloud, now)
    if before and before != now:
        retire(cloud, before)


def _assigned(cloud: Cloud, user: Id, id: str) -> Json:
    identity = cloud.state.get(id)
    if identity is None or identity.id.type != USER_ASSIGNED:
        cause = {"code": "BadRequest", "message": f"Resource '{id}' was not found."}
        raise ArmError(
            400,
            "FailedIdentityOperation",
            f"Identity operation for resource '{user}' failed with error 'Failed to perform "
            "resource identity operation. Status: 'BadRequest'. Response: "
            f"'{json.dumps({'error': cause}, separators=(',', ':'))}'.'.",
        )
    return {key: identity.properties[key] for key in ("principalId", "clientId")}
