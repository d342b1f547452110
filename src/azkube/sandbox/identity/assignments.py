"""Role assignments, role definitions, and a caller's own permissions."""

import re
import time

from azkube.sandbox.arm import access
from azkube.sandbox.arm.calls import Call, Reply, Route
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import same, timestamp
from azkube.sandbox.arm.errors import ArmError, Json, not_simulated
from azkube.sandbox.arm.ids import GUID, Id, is_within
from azkube.sandbox.arm.paging import page, page_of_records
from azkube.sandbox.arm.roles import BUILT_IN, Role, find_role
from azkube.sandbox.arm.router import require_group
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Answer, ResourceType, Write

_PROVIDER = "/providers/Microsoft.Authorization"
ROLE_ASSIGNMENTS = "Microsoft.Authorization/roleAssignments"
_OPTIONAL = ("condition", "conditionVersion", "description", "delegatedManagedIdentityResourceId")
_PRINCIPAL_FILTER = re.compile(r"principalId eq '([^']*)'|assignedTo\('([^']*)'\)", re.IGNORECASE)
_ASSIGNMENT_FILTER = re.compile(
    rf"(atScope\(\)( and |$))?({_PRINCIPAL_FILTER.pattern})?( and atScope\(\))?", re.IGNORECASE
)
_DEFINITION_FILTER = re.compile(
    r"roleName eq '([^']*)'|type eq '(BuiltInRole|CustomRole)'|atScopeAndBelow\(\)|", re.IGNORECASE
)


class RoleAssignments(ResourceType):
    name = ROLE_ASSIGNMENTS
    tracked = False
    has_state = False
    update = Answer(201)
    delete_returns_body = True

    def build(self, cloud: Cloud, write: Write) -> None:
        given, scope = write.properties, write.id.scope
        if not GUID.fullmatch(write.id.name):
            message = f"The role assignment ID '{write.id.name}' is not valid."
            message += " The role assignment ID must be a GUID."
            raise ArmError(400, "InvalidRoleAssignmentId", message)
        require_scope(cloud, scope)
        principal = _principal(cloud, write)
        role = _role(given.get("roleDefinitionId", ""), 400)
        _check_unique(cloud, write, principal, role)
        now, caller = timestamp(time.time()), write.call.caller.object_id
        before = write.old.properties if write.old else {}
        write.body.clear()
        write.body["properties"] = {
            "roleDefinitionId": _definition_id(write.id.subscription, role),
            "principalId": principal,
            "principalType": given.get("principalType", "ServicePrincipal"),
            "scope": scope,
            **{name: given.get(name) for name in _OPTIONAL},
            "createdOn": before.get("createdOn", now),
            "createdBy": before.get("createdBy", caller),
            "updatedOn": now,
            "updatedBy": caller,
        }

    def written(self, cloud: Cloud, record: Record, old: Record | None) -> None:
        principal = record.properties["principalId"]
        grant = {"role": record.properties["roleDefinitionId"], "scope": record.id.scope}
        held = cloud.state.table(access.GRANTS).get(principal, {})
        cloud.state.put(access.GRANTS, principal, {**held, record.id.key: grant})

    def deleted(self, cloud: Cloud, record: Record) -> None:
        principal = record.properties["principalId"]
        held = dict(cloud.state.table(access.GRANTS)[principal])
        del held[record.id.key]
        cloud.state.put(access.GRANTS, principal, held)

    def not_found(self, id: Id) -> ArmError:
        message = f"The role assignment '{id.name}' is not found."
        return ArmError(404, "RoleAssignmentNotFound", message)


def _principal(cloud: Cloud, write: Write) -> str:
    principal: str = write.properties.get("principalId", "").lower()
    if not GUID.fullmatch(principal):
        message = f"The Principal ID '{principal}' is not valid. Principal ID must be a GUID."
        raise ArmError(400, "InvalidPrincipalId", message)
    # A principal that the sandbox did not make is taken to exist, like any client id.
    known = cloud.state.table(access.MANAGED).get(principal, {"known": 0})["known"]
    if "principalType" not in write.properties and (known is None or known > time.time()):
        raise principal_not_found(principal, write.call.caller.tenant)
    return principal


def principal_not_found(principal: str, tenant: str) -> ArmError:
    return ArmError(
        400,
        "PrincipalNotFound",
        f"Principal {principal.replace('-', '')} does not exist in the directory "
        f"{tenant}. Check that you have the correct principal ID. If you are "
        "creating this principal and then immediately assigning a role, this error might be "
        "related to a replication delay. In this case, set the role assignment principalType "
        "property to a value, such as ServicePrincipal, User, or Group.  "
        "See https://aka.ms/docs-principaltype",
    )


def _check_unique(cloud: Cloud, write: Write, principal: str, role: Role) -> None:
    twins = [
        key
        for key, grant in cloud.state.table(access.GRANTS).get(principal, {}).items()
        if find_role(grant["role"]) == role and same(grant["scope"], write.id.scope)
    ]
    if write.old and write.id.key not in twins:
        message = (
            "Tenant ID, application ID, principal ID, and scope are not allowed to be updated."
        )
        raise ArmError(400, "RoleAssignmentUpdateNotPermitted", message)
    if twins and not write.old:
        raise ArmError(409, "RoleAssignmentExists", "The role assignment already exists.")


def _role(id: str, status: int) -> Role:
    guid = id.rpartition("/")[2]
    role = find_role(guid) if GUID.fullmatch(guid) else None
    if role is None:
        message = f"The specified role definition with ID '{guid}' does not exist."
        raise ArmError(status, "RoleDefinitionDoesNotExist", message)
    return role


def require_scope(cloud: Cloud, scope: str) -> None:
    id = Id.parse(scope)
    if id is None:
        if re.fullmatch("/subscriptions/[^/]+", scope, re.IGNORECASE):
            return
        raise not_simulated(f"the scope {scope}")
    if id.group:
        require_group(cloud, id)
    if id.type.lower() not in cloud.types:
        raise not_simulated(f"the resource type {id.type}")
    if cloud.state.item(id) is None:
        raise cloud.type_of(id).not_found(id)


def _definition_id(subscription: str, role: Role) -> str:
    scope = f"/subscriptions/{subscription}" if subscription else ""
    return f"{scope}{_PROVIDER}/roleDefinitions/{role.id}"


def _permission(role: Role) -> Json:
    return {
        "actions": list(role.actions),
        "notActions": list(role.not_actions),
        "dataActions": [],
        "notDataActions": [],
    }


def _definition(call: Call, role: Role) -> Json:
    return {
        "id": _definition_id(call.subscription, role),
        "name": role.id,
        "type": "Microsoft.Authorization/roleDefinitions",
        "properties": {
            "roleName": role.name,
            "type": "BuiltInRole",
            "assignableScopes": ["/"],
            "permissions": [_permission(role)],
        },
    }


def _list_assignments(cloud: Cloud, call: Call, scope: str) -> Reply:
    access.check(cloud, call, f"{ROLE_ASSIGNMENTS}/read", scope)
    require_scope(cloud, scope)
    query = call.query.get("$filter", "")
    if not _ASSIGNMENT_FILTER.fullmatch(query):
        raise not_simulated(f"the filter {query}")
    below = "atscope()" not in query.lower()
    principal = _PRINCIPAL_FILTER.search(query)
    records = [
        record
        for record in cloud.state.of_type(ROLE_ASSIGNMENTS, call.subscription)
        if is_within(scope, record.id.scope) or (below and is_within(record.id.scope, scope))
        if not principal or same(record.properties["principalId"], principal[1] or principal[2])
    ]
    return page_of_records(cloud, call, records, lambda record: record.body)


def _list_definitions(cloud: Cloud, call: Call, scope: str = "") -> Reply:
    query = call.query.get("$filter", "")
    match = _DEFINITION_FILTER.fullmatch(query)
    if match is None:
        raise not_simulated(f"the filter {query}")
    name, kind = match.groups()
    roles = [role for role in BUILT_IN if name is None or same(role.name, name)]
    if not roles:  # Azure has hundreds more, so this may well be one.
        raise not_simulated(f"the role '{name}', only {', '.join(r.name for r in BUILT_IN)}")
    if same(kind, "CustomRole"):
        roles = []
    return page(cloud, call, [_definition(call, role) for role in roles])


def _get_definition(cloud: Cloud, call: Call, id: str, scope: str = "") -> Reply:
    return Reply(200, _definition(call, _role(id, 404)))


def _list_permissions(cloud: Cloud, call: Call, scope: str) -> Reply:
    require_scope(cloud, scope)
    held = access.grants(cloud, call.caller.object_id)
    return page(cloud, call, [_permission(role) for role, at in held if is_within(scope, at)])


ROUTES = [
    Route("GET", "{scope*}" + _PROVIDER + "/roleAssignments", _list_assignments),
    Route("GET", "{scope*}" + _PROVIDER + "/permissions", _list_permissions),
    Route("GET", "{scope*}" + _PROVIDER + "/roleDefinitions", _list_definitions),
    Route("GET", "{scope*}" + _PROVIDER + "/roleDefinitions/{id}", _get_definition),
    Route("GET", _PROVIDER + "/roleDefinitions", _list_definitions),
    Route("GET", _PROVIDER + "/roleDefinitions/{id}", _get_definition),
]
