"""Managed identities, and the roles that they are given."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from azkube.arm.ids import ResourceId
from azkube.arm.resource import Later, Mode, Resource
from azkube.provider.desired.scope import Scope

if TYPE_CHECKING:
    from azkube.provider.desired.blueprint import Blueprint

IDENTITY_TYPE = "Microsoft.ManagedIdentity/userAssignedIdentities"
CONTRIBUTOR = "b24988ac-6180-42a0-ab88-20f7382dd24c"
NETWORK_CONTRIBUTOR = "4d97b98b-1d4f-4787-a291-c67834d212e7"


def identity_id(provider_id: str) -> ResourceId:
    return ResourceId(provider_id.removeprefix("azure://"))


def identity_references(blueprint: "Blueprint") -> list[Resource]:
    """The user-assigned identities of a machine, as things that must exist."""
    return [
        Resource(
            identity_id(each.provider_id),
            mode=Mode.REFERENCE,
            field=blueprint.field(f"userAssignedIdentities[{index}].providerID"),
        )
        for index, each in enumerate(blueprint.spec.user_assigned_identities)
    ]


def is_made_with_cluster(scope: Scope, id: ResourceId) -> bool:
    return id.is_a(IDENTITY_TYPE) and id.scope == scope.group


def cluster_identities(
    scope: Scope, blueprints: "Iterable[Blueprint]", *, borrowed_vnet: bool
) -> list[Resource]:
    """Those that machines place in the cluster's own group, with the control plane's roles."""
    resources: dict[ResourceId, Resource] = {}
    for blueprint in blueprints:
        for index, named in enumerate(identity_references(blueprint)):
            if not is_made_with_cluster(scope, named.id):
                continue
            body = {"location": scope.location, "tags": scope.tags(named.id.name)}
            wanted = [replace(named, body=body, mode=Mode.CREATE_OR_BORROW)]
            # The cloud provider signs in with the first. Any other is there for another purpose.
            if blueprint.control_plane and index == 0:
                wanted += _cloud_provider_roles(scope, named, borrowed_vnet)
            for resource in wanted:
                resources.setdefault(resource.id, resource)
    return list(resources.values())


def system_role(scope: Scope, blueprint: "Blueprint", vm: ResourceId) -> Resource:
    """The role of a system-assigned identity: as upstream, Contributor on the subscription."""
    spec = blueprint.spec.system_assigned_identity_role
    return _assignment(
        ResourceId(spec.scope) if spec.scope else ResourceId.of_subscription(scope.subscription),
        spec.definition_id or CONTRIBUTOR,
        Later(vm, "identity.principalId"),
        blueprint.field("systemAssignedIdentityRole"),
        spec.name or blueprint.spec.role_assignment_name,
    )


def _cloud_provider_roles(
    scope: Scope, identity: Resource, borrowed_vnet: bool
) -> Iterator[Resource]:
    grants: list[tuple[ResourceId | None, str]] = [(scope.group, CONTRIBUTOR)]
    if scope.network_group != scope.group:
        grants.append((scope.vnet, NETWORK_CONTRIBUTOR))
        if not borrowed_vnet:
            from azkube.provider.desired.network import route_table_id, security_group_id

            # It writes the rules of Services and the routes of pods there.
            for subnet in scope.network.subnets_for("node")[:1]:
                grants.append((security_group_id(scope, subnet), NETWORK_CONTRIBUTOR))
                grants.append((route_table_id(scope, subnet), NETWORK_CONTRIBUTOR))
    principal = Later(identity.id, "properties.principalId")
    for target, role in grants:
        if target is not None:
            assignment = _assignment(target, role, principal, identity.field)
            # The rights of an identity that was there before are its owner's business.
            yield replace(assignment, only_if_ours=(identity.id,))


def _assignment(
    target: ResourceId, role: str, principal: Later, field: str, name: str = ""
) -> Resource:
    if "/" not in role:
        subscription = ResourceId.of_subscription(target.subscription)
        role = subscription.resource("Microsoft.Authorization/roleDefinitions", role)
    grant = f"{target}|{role.rpartition('/')[2]}|{principal.id}".lower()
    name = name or str(uuid.uuid5(uuid.NAMESPACE_URL, grant))
    return Resource(
        target.resource("Microsoft.Authorization/roleAssignments", name),
        {
            "properties": {
                "roleDefinitionId": role,
                "principalId": principal,
                # Without it Azure looks the principal up, and a new one is not yet to be found.
                "principalType": "ServicePrincipal",
            }
        },
        needs=(target,),
        # Azure spells the role's id its own way, and the name already stands for the role.
        create_only=("properties.roleDefinitionId",),
        immutable=("properties.principalId",),
        replaceable=True,
        field=field,
    )
