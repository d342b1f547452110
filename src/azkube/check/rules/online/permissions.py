"""Whether the credential may do what the cluster needs, by Azure's list of its permissions."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass

from azkube.arm.ids import GROUP_TYPE, ResourceId
from azkube.arm.resource import Mode, Resource
from azkube.check.findings import Severity
from azkube.check.online import online_rule
from azkube.check.rule import At, Fault
from azkube.check.sites import Fleet, Site, parsed, sites

_ASSIGNMENTS = "Microsoft.Authorization/roleAssignments"
_IDENTITIES = "Microsoft.ManagedIdentity/userAssignedIdentities"
_JOIN_SUBNET = "Microsoft.Network/virtualNetworks/subnets/join/action"
_MACHINES = "Microsoft.Compute/virtualMachines"


@dataclass(frozen=True)
class _Writes:
    lacking: dict[str, ResourceId]
    """Each action that is needed and not allowed, with the first scope that needs it."""
    is_read_only: bool
    """Whether nothing that is needed is allowed."""


@online_rule("missing-permission", on=sites)
async def missing_permission(site: Site) -> AsyncIterator[Fault]:
    """The credential may not create a resource, join a subnet or attach an identity.

    Roles on the subscription, the group and the resource count, with their wildcards and
    `notActions`. Deny assignments, conditions and policies are not seen. It is a warning for
    `plan`, and for `check` with a credential that may create nothing: another will apply.
    """
    writes = await _writes(site)
    severity = _severity(site, writes)
    if writes.lacking:
        scopes = ", ".join(dict.fromkeys(writes.lacking.values()))
        yield Fault(
            site.account_at or site.at / "identityRef",
            f"the credential may not perform {', '.join(writes.lacking)}",
            f"before applying, give it Contributor on {scopes}",
            severity,
        )
        return
    for action, id, at, role in _links(site):
        if not await site.inquiry.may(action, id) and await _is_there_by_then(site, id):
            cause = f"the credential may not perform {action} on {id}"
            yield Fault(at, cause, f"give it the role {role} there", severity)


@online_rule("cannot-assign-roles", on=sites)
async def cannot_assign_roles(site: Site) -> AsyncIterator[Fault]:
    """An identity is to be given a role, and the credential may not assign roles.

    Contributor is not enough. A system-assigned identity needs a role for each machine, and one
    that azkube creates for a control plane needs one for the cloud provider. It is a warning for
    `plan`.
    """
    told = []
    for scope, at in [*await _grants_of_cluster(site), *_grants_of_machines(site)]:
        if at in told or await site.inquiry.may(f"{_ASSIGNMENTS}/write", scope):
            continue
        writes = await _writes(site)
        if not writes.is_read_only:
            told.append(at)
            yield Fault(
                at,
                f"this identity needs a role on {scope}, and the credential may not perform "
                f"{_ASSIGNMENTS}/write there",
                "give the credential Owner or Role Based Access Control Administrator there, or "
                "name a user-assigned identity that exists and already has its roles",
                _severity(site, writes),
            )


def _severity(site: Site, writes: _Writes) -> Severity:
    is_onlooker = site.command == "plan" or (site.command == "check" and writes.is_read_only)
    return "warning" if is_onlooker else "error"


async def _writes(site: Site) -> _Writes:
    lacking: dict[str, ResourceId] = {}
    may_write = False
    wanted = [(_action(r.id.type), r.id.ancestors[0], r) for r, _ in site.resources if _is_made(r)]
    of_machines = [(_action(t), site.group, None) for f in site.growing for t in _types(f)]
    for action, scope, resource in (*wanted, *of_machines):
        if await site.inquiry.may(action, scope):
            may_write = True
        elif resource is None or await _will_be_created(site, resource):
            lacking.setdefault(action, await _existing(site, scope))
    return _Writes(lacking, bool(lacking) and not may_write)


def _is_made(resource: Resource) -> bool:
    return resource.mode is not Mode.REFERENCE and not resource.id.is_a(_ASSIGNMENTS)


def _action(type: str) -> str:
    return f"{type.replace(GROUP_TYPE, 'Microsoft.Resources/subscriptions/resourceGroups')}/write"


def _types(fleet: Fleet) -> Iterator[str]:
    if fleet.spec is None:
        return
    machine = fleet.spec.machine
    if machine is None:
        yield "Microsoft.Compute/virtualMachineScaleSets"
        return
    yield from (_MACHINES, "Microsoft.Network/networkInterfaces")
    if machine.allocate_public_ip:
        yield "Microsoft.Network/publicIPAddresses"
    if machine.vm_extensions:
        yield f"{_MACHINES}/extensions"


async def _will_be_created(site: Site, resource: Resource) -> bool:
    """What exists is borrowed, and so is all that would only serve it."""
    if await site.inquiry.get(resource.id):
        return False
    served = [await site.inquiry.get(id) for id in resource.only_if_ours]
    return not served or None in served


async def _existing(site: Site, scope: ResourceId) -> ResourceId:
    """A role can be given only on something that exists."""
    for id in (scope, *scope.ancestors):
        if id.group and await site.inquiry.get(id):
            return id
    return ResourceId.of_subscription(scope.subscription)


async def _is_there_by_then(site: Site, id: ResourceId) -> bool:
    """That something is missing is for another rule to tell."""
    is_to_be_made = any(resource.id == id for resource, _ in site.resources)
    return is_to_be_made or await site.inquiry.get(id) is not None


def _links(site: Site) -> Iterator[tuple[str, ResourceId, At, str]]:
    used = {id for fleet in site.growing for id, _ in fleet.addresses}
    for subnet in site.subnets:
        if subnet.id in used:
            yield _JOIN_SUBNET, subnet.id, subnet.at, "Network Contributor"
    for named in (*site.identities, *(each for f in site.growing for each in f.identities)):
        if named.id.is_a(_IDENTITIES):
            yield f"{_IDENTITIES}/assign/action", named.id, named.at, "Managed Identity Operator"


async def _grants_of_cluster(site: Site) -> list[tuple[ResourceId, At]]:
    """Once its identity exists, somebody else may have made the grant, which then suffices."""
    return [
        (resource.id.ancestors[0], at)
        for resource, at in site.resources
        if resource.id.is_a(_ASSIGNMENTS)
        and None in [await site.inquiry.get(id) for id in resource.only_if_ours]
    ]


def _grants_of_machines(site: Site) -> Iterator[tuple[ResourceId, At]]:
    for spec in (fleet.spec for fleet in site.growing):
        if spec and spec.outer.identity == "SystemAssigned":
            scope = parsed(spec.outer.system_assigned_identity_role.scope)
            yield scope or site.inquiry.subscription, spec.outer_at / "identity"
