"""All that azkube makes of one Azure object, worked out by the functions that controllers call."""

import base64
import re

from azkube.api.azure.identity import AzureClusterIdentity
from azkube.api.azure.machine import AzureMachineTemplate
from azkube.api.cluster import Cluster
from azkube.api.common import TemplateMeta
from azkube.api.defaults import with_defaults
from azkube.api.errors import UserError
from azkube.api.kinds import from_json
from azkube.api.kubernetes import Secret
from azkube.core.blueprint import Blueprint, Template
from azkube.core.topology.expansion import expand
from azkube.provider.access import AzureAccess
from azkube.provider.aks.desired import aks_resources
from azkube.provider.aks.pool_body import pool_name, pool_properties
from azkube.provider.aks.scope import AksScope, _place
from azkube.provider.aso.desired import as_written, plane_resources, pool_resource
from azkube.provider.aso.embedded import embedded
from azkube.provider.aso.scope import AsoScope, Parts
from azkube.provider.aso.translation import Translator
from azkube.provider.cluster_identity import _referenced
from azkube.provider.desired.azure_json import NodeCredential, azure_json
from azkube.provider.desired.cluster import _chosen_host, cluster_resources, failure_domains
from azkube.provider.desired.identities import system_role
from azkube.provider.desired.machine import machine_resources
from azkube.provider.desired.machine_scope import MachineScope
from azkube.provider.desired.scale_set import REVISION_TAG, PoolScope, revision, scale_set
from azkube.provider.desired.scope import Scope
from azkube.provider.pools.rollout import Bounds
from azkube.provider.unsupported import refused_fields
from azkube.runtime.clock import Clock
from azkube.runtime.objects import Objects
from tests.flavors.field_samples import PLAIN
from tests.provider.clusters import FACTS, ZONES

AZURE = "infrastructure.cluster.x-k8s.io"
METADATA = {"name": "demo", "namespace": "default"}
CLUSTER = Cluster.from_json({"metadata": METADATA, "spec": {}})
REFERENCE = {"apiGroup": AZURE, "kind": "AzureMachine", "name": "demo"}
NODE = {
    "clusterName": "demo",
    "version": "v1.34.3",
    "infrastructureRef": REFERENCE,
    "bootstrap": {},
}


class Refused(Exception):
    """With the paths that are named, without `spec.` and indexes."""

    def __init__(self, *paths):
        super().__init__(*(re.sub(r"^(\S+ )?spec\.|\[\d+\]", "", path) for path in paths))


def made(kind, spec=None):
    body = {"kind": kind, "metadata": METADATA, "spec": PLAIN[kind] if spec is None else spec}
    return with_defaults(from_json(body))


MACHINE = made("Machine", NODE)
POOL = made(
    "MachinePool",
    {"clusterName": "demo", "failureDomains": [], "replicas": 4, "template": {"spec": NODE}},
)
ZONAL_POOL = POOL.model_copy(deep=True)
ZONAL_POOL.spec.failure_domains = ZONES
SCOPE = Scope(CLUSTER, made("AzureCluster"), "s")


async def outcome(kind, spec):
    """Resources, and whatever else follows from the object. Raises `Refused`."""
    obj = made(kind, spec)
    if refusals := refused_fields(obj):
        raise Refused(*(each.path for each in refusals))
    try:
        if isinstance(obj, AzureClusterIdentity):
            return [], await _credential(obj)
        if kind.endswith("Template"):
            return await _of_template(obj)
        return _OUTCOMES[kind](obj)
    except UserError as error:
        raise Refused(error.field) from error


async def _of_template(template):
    instance = (
        _clone(template) if isinstance(template, AzureMachineTemplate) else _implied(template)
    )
    try:
        resources, rest = await outcome(instance.KIND, instance.to_json().get("spec", {}))
    except Refused as refusal:
        raise Refused(*(f"template.spec.{path}" for path in refusal.args)) from refusal
    if not isinstance(template, AzureMachineTemplate):
        return resources, rest
    return resources, (rest, instance.metadata.labels, instance.metadata.annotations)


def _clone(template):
    part = template.spec.template
    source = Template(f"{AZURE}/v1beta1", "AzureMachine", part.metadata, part.spec.to_json())
    owner = made("MachineSet", {"clusterName": "demo", "selector": {}, "template": {"spec": NODE}})
    return Blueprint(owner, TemplateMeta(), MACHINE.spec, source, None).stamp("demo").infrastructure


def _implied(template):
    """What a topology makes of the template, in a class whose other templates are plain."""
    kinds = {
        "ClusterTemplate": "AzureManagedClusterTemplate",
        "ControlPlaneTemplate": "AzureASOManagedControlPlaneTemplate",
        "MachinePoolTemplate": "AzureASOManagedMachinePoolTemplate",
        "ConfigTemplate": "KubeadmConfigTemplate",
    }
    kinds |= {end: template.KIND for end in kinds if template.KIND.endswith(end)}
    empty = {"template": {"spec": {}}}
    bodies = {each: {"kind": each, "metadata": METADATA, "spec": empty} for each in kinds.values()}
    bodies[template.KIND] = template.to_json()
    for each, body in bodies.items():
        group = "bootstrap.cluster.x-k8s.io/v1beta2" if "Config" in each else f"{AZURE}/v1beta1"
        body["apiVersion"] = group
    network, plane, pool, config = (
        {"templateRef": {"apiVersion": bodies[each]["apiVersion"], "kind": each, "name": "demo"}}
        for each in kinds.values()
    )
    named = {"naming": {"template": "demo"}}
    blueprint = {"infrastructure": network | named, "controlPlane": plane | named}
    topology = {"classRef": {"name": "demo"}, "version": "v1.34.3"}
    if "Pool" in template.KIND:
        pools = [{"class": "pool", "infrastructure": pool, "bootstrap": config}]
        blueprint["workers"] = {"machinePools": pools}
        topology["workers"] = {"machinePools": [{"class": "pool", "name": "pool"}]}
    bodies["ClusterClass"] = {"kind": "ClusterClass", "metadata": METADATA, "spec": blueprint}
    cluster = Cluster.from_json({"metadata": METADATA, "spec": {"topology": topology}})
    implied = expand(cluster, lambda key: bodies.get(key.kind), []).implied.values()
    return next(each.obj for each in implied if f"{each.obj.KIND}Template" == template.KIND)


def _cluster(obj):
    scope = Scope(CLUSTER, obj, obj.spec.subscription_id)
    config = azure_json(scope, NodeCredential("t"), None)
    rest = (config, failure_domains(scope, ZONES), _chosen_host(scope), _referenced(obj))
    return cluster_resources(scope, ZONES), rest


def _machine(obj):
    return machine_resources(MachineScope(SCOPE, MACHINE, obj), FACTS), None


def rolls(specs):
    """Whether an edit from one of these pools to another replaces its instances."""
    scopes = (PoolScope(SCOPE, ZONAL_POOL, made("AzureMachinePool", spec)) for spec in specs)
    return len({revision(scope, "") for scope in scopes}) > 1


def _scale_set(obj):
    scope = PoolScope(SCOPE, ZONAL_POOL, obj)
    resource = scale_set(scope, FACTS, "")
    # The revision follows every field of the template, whether or not Azure hears of the field.
    del resource.body["tags"][REVISION_TAG]
    resources = [resource]
    if obj.spec.identity == "SystemAssigned":
        resources.append(system_role(SCOPE, scope.blueprint, scope.id))
    return resources, Bounds.of(obj.spec.strategy.rolling_update, 4)


def _managed_plane(obj):
    scope = AksScope.of(CLUSTER, obj, obj.spec.subscription_id)
    place = _place(CLUSTER, obj)
    return aks_resources(scope, None), (_referenced(place), place.spec.azure_environment)


def _managed_pool(obj):
    scope = AksScope.of(CLUSTER, made("AzureManagedControlPlane"), "s")
    return [], (pool_name(obj), pool_properties(scope, obj, POOL))


def _aso(obj):
    kinds = (f"AzureASOManaged{each}" for each in ("Cluster", "ControlPlane", "MachinePool"))
    network, plane, pool = (obj if kind == obj.KIND else made(kind) for kind in kinds)
    known = [each for holder in (network, plane, pool) for each in embedded(holder)]
    parts = Parts(network, plane, [(POOL, pool)])
    translator = Translator("s", known, lambda *_: None)
    scope = AsoScope(CLUSTER, SCOPE.azure_cluster, "s", parts, translator, "")
    resources = [*as_written(scope, network), *plane_resources(scope, plane, None)]
    return [], [*resources, pool_resource(scope, pool, POOL, None)]


async def _credential(identity):
    """Whom a cluster signs in as. Nothing is asked of any service until a token is needed."""
    network = made("AzureCluster", PLAIN["AzureCluster"] | {"identityRef": {"name": "demo"}})
    async with (
        Objects.scratch() as objects,
        AzureAccess({}, Clock(), personal_fallback=False) as access,
    ):
        await objects.create(identity)
        for namespace, name in (("default", "a"), ("default", "b"), ("a", "a"), ("b", "a")):
            data = {"clientSecret": base64.b64encode(f"{namespace}/{name}".encode()).decode()}
            metadata = {"namespace": namespace, "name": name}
            await objects.create(Secret.from_json({"metadata": metadata, "data": data}))
        try:
            access.for_cluster(network, objects)
        except UserError as error:
            if error.reason == "NamespaceNotAllowedByIdentity":
                return "not allowed"
            raise
        return list(access._sessions)


_OUTCOMES = {
    "AzureCluster": _cluster,
    "AzureMachine": _machine,
    "AzureMachinePool": _scale_set,
    "AzureMachinePoolMachine": lambda _: ([], None),
    "AzureManagedCluster": lambda _: ([], None),
    "AzureManagedControlPlane": _managed_plane,
    "AzureManagedMachinePool": _managed_pool,
    "AzureASOManagedCluster": _aso,
    "AzureASOManagedControlPlane": _aso,
    "AzureASOManagedMachinePool": _aso,
}
