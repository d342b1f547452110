"""Everything that an AzureManagedControlPlane asks for, given the cluster as Azure has it. Pure."""

from collections.abc import Iterator, Sequence

from azkube.api.azure.aso_patches import CLUSTER_PATCHES
from azkube.api.azure.managed_profiles import AutoscalerProfile, Extension, FleetMember
from azkube.api.paths import dig_dotted as dig
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json, Mode, Resource
from azkube.provider.aks import versions
from azkube.provider.aks.adoption import mere_defaults
from azkube.provider.aks.cluster_body import cluster_body
from azkube.provider.aks.patches import patched
from azkube.provider.aks.scope import AksScope
from azkube.provider.desired.private_endpoints import private_endpoints
from azkube.provider.desired.scope import ROLE_TAG
from azkube.provider.work import stored_ledger

_NETWORK = "properties.networkProfile"
_ACCESS = "properties.apiServerAccessProfile"
# Each path of the body, with the field of the spec behind it.
_IMMUTABLE = {
    "properties.dnsPrefix": "dnsPrefix",
    "properties.nodeResourceGroup": "nodeResourceGroupName",
    "properties.linuxProfile": "sshPublicKey",
    "properties.identityProfile": "kubeletUserAssignedIdentity",
    f"{_NETWORK}.networkPlugin": "networkPlugin",
    f"{_NETWORK}.networkPolicy": "networkPolicy",
    f"{_NETWORK}.networkDataplane": "networkDataplane",
    f"{_NETWORK}.outboundType": "outboundType",
    f"{_NETWORK}.loadBalancerSku": "loadBalancerSKU",
    f"{_NETWORK}.dnsServiceIP": "dnsServiceIP",
    f"{_ACCESS}.enablePrivateCluster": "apiServerAccessProfile.enablePrivateCluster",
    f"{_ACCESS}.privateDNSZone": "apiServerAccessProfile.privateDNSZone",
}
_ONCE_ON = {
    "properties.oidcIssuerProfile.enabled": "oidcIssuerProfile.enabled",
    "properties.aadProfile.managed": "aadProfile",
    f"{_NETWORK}.networkPluginMode": "networkPluginMode",
}
_OFF: dict[tuple[str, ...], object] = {
    ("disableLocalAccounts",): False,
    ("apiServerAccessProfile", "authorizedIPRanges"): [],
    ("autoUpgradeProfile", "upgradeChannel"): "none",
    ("securityProfile", "azureKeyVaultKms", "enabled"): False,
    ("securityProfile", "defender", "securityMonitoring", "enabled"): False,
    ("securityProfile", "imageCleaner", "enabled"): False,
    ("securityProfile", "workloadIdentity", "enabled"): False,
}
_KMS_ACCESS = "securityProfile.azureKeyVaultKms.keyVaultNetworkAccess"
_BEHIND = {
    **_IMMUTABLE,
    **_ONCE_ON,
    "sku.tier": "sku.tier",
    "identity": "identity.type",
    f"properties.{_KMS_ACCESS}": _KMS_ACCESS,
    **{
        f"properties.autoScalerProfile.{name.replace('_', '-')}": f"autoscalerProfile.{field.alias}"
        for name, field in AutoscalerProfile.model_fields.items()
    },
}
_RANGES = {f"{_NETWORK}.podCidr": "pods", f"{_NETWORK}.serviceCidr": "services"}


def aks_resources(scope: AksScope, live: Json | None, pools: Sequence[Json] = ()) -> list[Resource]:
    """`pools` are the profiles that a new cluster starts with."""
    network = list(_network(scope)) if _uses_network(scope, live) else []
    groups = {scope.group: "resourceGroupName"}
    if network:
        groups.setdefault(scope.network_group, "virtualNetwork.resourceGroup")
    spec, endpoints = scope.plane.spec, scope.managed_subnet.private_endpoints
    return [
        *(_group(scope, id, path) for id, path in groups.items()),
        *network,
        *private_endpoints(scope, endpoints, scope.subnet_id(), "virtualNetwork.subnet"),
        _cluster(scope, live, list(pools), tuple(each.id for each in network)),
        *(_extension(scope, each, index) for index, each in enumerate(spec.extensions)),
        *([_member(scope, spec.fleets_member)] if spec.fleets_member else []),
    ]


def api_host(live: Json) -> str | None:
    properties = live["properties"]
    access = properties.get("apiServerAccessProfile") or {}
    hidden = access.get("enablePrivateCluster") and not access.get("enablePrivateClusterPublicFQDN")
    host: str | None = properties.get("privateFQDN" if hidden else "fqdn")
    return host


def _uses_network(scope: AksScope, live: Json | None) -> bool:
    """A cluster that was built elsewhere may be in a network that AKS keeps for it."""
    if live is None or scope.subnet_id() in stored_ledger(scope.plane).entries:
        return True
    if scope.managed_subnet.private_endpoints:
        return True
    pools = live["properties"].get("agentPoolProfiles") or ()
    return any(scope.subnet_id() == each.get("vnetSubnetID") for each in pools)


def _group(scope: AksScope, id: ResourceId, path: str) -> Resource:
    body = {"location": scope.location, "tags": scope.tags(id.name, "common")}
    return Resource(
        id, body, mode=Mode.CREATE_OR_BORROW, field=scope.field(path), fields=scope.fields()
    )


def _network(scope: AksScope) -> Iterator[Resource]:
    vnet, subnet = scope.managed_vnet, scope.managed_subnet
    yield Resource(
        scope.vnet,
        {
            "location": scope.location,
            "tags": scope.tags(vnet.name, "common"),
            "properties": {"addressSpace": {"addressPrefixes": [vnet.cidr_block]}},
        },
        mode=Mode.CREATE_OR_BORROW,
        field=scope.field("virtualNetwork"),
        fields=scope.fields({"properties.addressSpace": "virtualNetwork.cidrBlock"}),
    )
    endpoints = [each.to_json() for each in subnet.service_endpoints]
    yield Resource(
        scope.subnet_id(),
        {"properties": {"addressPrefix": subnet.cidr_block, "serviceEndpoints": endpoints or None}},
        mode=Mode.CREATE_OR_BORROW,
        immutable=("properties.addressPrefix",),
        field=scope.field("virtualNetwork.subnet"),
        fields={"properties.addressPrefix": scope.field("virtualNetwork.subnet.cidrBlock")},
    )


def _cluster(
    scope: AksScope, live: Json | None, pools: list[Json], needs: tuple[ResourceId, ...]
) -> Resource:
    body = cluster_body(scope, pools)
    _turn_off_dropped(scope, body["properties"])
    patches = scope.plane.spec.aso_managed_cluster_patches
    body, set_by_patches = (patched(each, CLUSTER_PATCHES, patches) for each in (body, {}))
    defaults = mere_defaults(scope.plane, scope.cluster_id, body, _BEHIND)
    left = [
        path
        for path in (*_left_to_azure(scope, live), *defaults)
        if dig(set_by_patches, path) is None
    ]
    ranges = {
        path: f"{scope.cluster.ref} spec.clusterNetwork.{key}.cidrBlocks"
        for path, key in _RANGES.items()
    }
    named = {**_IMMUTABLE, **_ONCE_ON, "properties.kubernetesVersion": "version", "sku": "sku"}
    return Resource(
        scope.cluster_id,
        body,
        needs=needs,
        immutable=(*_IMMUTABLE, *_RANGES, *(path for path in _ONCE_ON if dig(live, path))),
        create_only=tuple(left),
        api_version=scope.api_version,
        recreate=False,
        field=f"{scope.plane.ref} spec",
        fields=scope.fields(named) | ranges,
    )


def _turn_off_dropped(scope: AksScope, properties: Json) -> None:
    """AKS keeps what a request leaves out, so what the manifest has dropped is set to off."""
    entry = stored_ledger(scope.plane).entries.get(scope.cluster_id)
    earlier = ((entry and entry.applied) or {}).get("properties", {})
    addons = {
        ("addonProfiles", name, "enabled"): False for name in earlier.get("addonProfiles", ())
    }
    for (*holders, key), off in (_OFF | addons).items():
        was, now = earlier, properties
        for holder in holders:
            was = was.get(holder, {})
        if key not in was:
            continue
        for holder in holders:
            now[holder] = now.get(holder) or {}
            now = now[holder]
        if now.get(key) is None:
            now[key] = off


def _left_to_azure(scope: AksScope, live: Json | None) -> Iterator[str]:
    """What a new cluster is given, and one that exists keeps as it has it."""
    spec = scope.plane.spec
    yield from ("tags.Name", f"tags.{ROLE_TAG}", "sku.name", "properties.enableRBAC")
    yield from ("properties.agentPoolProfiles", "properties.servicePrincipalProfile")
    yield "properties.linuxProfile" + (".adminUsername" if spec.ssh_public_key else "")
    if dig(live, "sku.tier") == "Premium" and spec.sku and spec.sku.tier == "Standard":
        yield "sku.tier"  # The field has no higher value.
    if spec.identity is None:
        yield "identity"
    if spec.dns_service_ip is None:
        yield f"{_NETWORK}.dnsServiceIP"
    if dig(live, "properties.aadProfile"):
        yield "properties.aadProfile.enableAzureRBAC"
    if live is None or not versions.rises(spec.version, versions.running(live["properties"])):
        yield "properties.kubernetesVersion"


def _extension(scope: AksScope, extension: Extension, index: int) -> Resource:
    plan = extension.plan.to_json() if extension.plan else {}
    assigned = extension.aks_assigned_identity_type
    id = scope.cluster_id.resource("Microsoft.KubernetesConfiguration/extensions", extension.name)
    key = "autoUpgradeMinorVersion"
    upgrades = {"properties": {key: extension.auto_upgrade_minor_version}}
    fields = {f"properties.{key}": f"extensions.{index}.{key}"}
    defaults = mere_defaults(scope.plane, id, upgrades, fields)
    return Resource(
        id,
        {
            "identity": {"type": extension.identity} if extension.identity else None,
            "plan": {key: value for key, value in plan.items() if value} or None,
            "properties": {
                "extensionType": extension.extension_type,
                "aksAssignedIdentity": {"type": assigned} if assigned else None,
                "autoUpgradeMinorVersion": extension.auto_upgrade_minor_version,
                "configurationSettings": extension.configuration_settings or None,
                "releaseTrain": extension.release_train,
                "version": extension.version,
                "scope": _extension_scope(extension),
            },
        },
        needs=(scope.cluster_id,),
        immutable=("plan", "properties.extensionType", "properties.scope"),
        create_only=("identity", "properties.aksAssignedIdentity", *defaults),
        field=scope.field(f"extensions[{index}]"),
    )


def _extension_scope(extension: Extension) -> Json | None:
    if extension.scope is None:
        return None
    if extension.scope.scope_type == "Cluster":
        return {"cluster": {"releaseNamespace": extension.scope.release_namespace or None}}
    return {"namespace": {"targetNamespace": extension.scope.target_namespace or None}}


def _member(scope: AksScope, member: FleetMember) -> Resource:
    group = scope.group_named(member.manager_resource_group)
    fleet = group.resource("Microsoft.ContainerService/fleets", member.manager_name)
    return Resource(
        fleet.child("members", member.name or scope.name),
        {"properties": {"clusterResourceId": scope.cluster_id, "group": member.group}},
        needs=(scope.cluster_id,),
        # A member has no tags, so one that an adopted cluster already has cannot be told as ours.
        mode=Mode.CREATE_OR_BORROW if scope.owner.adopt else Mode.OWNED,
        field=scope.field("fleetsMember"),
    )
