"""From the objects that a cluster's AzureASOManaged kinds embed to its site."""

from typing import TYPE_CHECKING

from azkube.api.azure.aso import (
    AzureASOManagedCluster,
    AzureASOManagedControlPlane,
    AzureASOManagedMachinePool,
)
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Resource
from azkube.check.clusters import ClusterView, WorkerGroup
from azkube.check.rule import At
from azkube.check.rules.aks.fields import Fields
from azkube.check.sites import Command, Fleet, Named, Site, SubnetSpec, parsed
from azkube.check.survey import surge_of
from azkube.check.survey_aks import DEFAULT_SURGE
from azkube.provider.aso.embedded import CLUSTER, POOL, Embedded, Holder, embedded, refused_fields
from azkube.provider.aso.translation import Translator

if TYPE_CHECKING:
    from azkube.arm.inquiry import Inquiry


def holders_of(view: ClusterView) -> list[Holder]:
    """Empty unless azkube would run them all, since only then is their shape known."""
    parts = (view.infrastructure, view.control_plane, *(w.infrastructure for w in view.workers))
    found = [each for each in parts if isinstance(each, Holder)]
    kinds = {type(each) for each in found}
    is_whole = {AzureASOManagedCluster, AzureASOManagedControlPlane} <= kinds
    return found if is_whole and not any(map(refused_fields, found)) else []


def survey_aso(view: ClusterView, inquiry: "Inquiry", command: Command) -> Site:
    """Raises UserError or ValueError for a name that leads to no id."""
    known = [each for holder in holders_of(view) for each in embedded(holder)]
    translator = Translator(inquiry.azure.subscription, known, lambda _name, _key: "")
    source = next(each for each in known if each.kind == CLUSTER)
    spec, id = _spec(source), translator.id_of(source)
    location = spec.text("location").replace(" ", "").lower()
    if not location:
        raise ValueError("the ManagedCluster has no location")
    site = Site(id.name, spec.place, inquiry, command, location, id.ancestors[0])
    site.cluster = view.cluster.name
    site.account_at = At(source.holder) / "spec.resources" / source.index / "metadata"
    for each in known:
        if each.kind != POOL and not each.is_only_read:
            resource = Resource(translator.id_of(each))
            site.resources.append((resource, _spec(each).place))
    site.identities = [
        Named(identity, each.at("reference.armId"))
        for each in spec.parts("identity.userAssignedIdentities")
        if (identity := parsed(each.text("reference.armId")))
    ]
    plane = source.holder
    if isinstance(plane, AzureASOManagedControlPlane) and plane.spec.version:
        site.versions = [(Named(id, At(plane) / "spec.version"), plane.spec.version)]
    else:
        site.versions = [(Named(id, spec.at("kubernetesVersion")), spec.text("kubernetesVersion"))]
    for workers in view.workers:
        if isinstance(holder := workers.infrastructure, AzureASOManagedMachinePool):
            _add_pool(site, spec, translator, embedded(holder, POOL)[0], workers)
    return site


def _spec(each: Embedded) -> Fields:
    return Fields(At(each.holder) / "spec.resources" / each.index / "spec", each.body["spec"])


def _add_pool(
    site: Site, cluster: Fields, translator: Translator, pool: Embedded, workers: WorkerGroup
) -> None:
    spec, resource = _spec(pool), translator.resource(pool)
    at, version = workers.at / "version", workers.machine.version
    if not version:
        at, version = spec.at("orchestratorVersion"), spec.text("orchestratorVersion")
    site.versions.append((Named(resource.id, at), version))
    if not spec.text("vmSize"):
        return
    count = workers.replicas
    if spec.on("enableAutoScaling"):
        count = max(count, spec.number("minCount") or 0)
    is_spot = spec.text("scaleSetPriority") == "Spot"
    surge = spec.text("upgradeSettings.maxSurge") or DEFAULT_SURGE
    asked = {
        "EphemeralOSDiskSupported": spec.text("osDiskType") == "Ephemeral" and "osDiskType",
        "EncryptionAtHostSupported": spec.on("enableEncryptionAtHost") and "enableEncryptionAtHost",
        "UltraSSDAvailable": spec.on("enableUltraSSD") and "enableUltraSSD",
    }
    fleet = Fleet(
        site,
        spec.text("vmSize"),
        spec.at("vmSize"),
        count,
        surge=0 if is_spot else surge_of(surge, count),
        spot_at=spec.at("scaleSetPriority") if is_spot else None,
        zones=[(zone, at) for at, zone in spec.texts("availabilityZones")],
        addresses=[],
        switches={name: spec.at(path) for name, path in asked.items() if isinstance(path, str)},
    )
    site.fleets.append(fleet)
    subnet = resource.body.get("properties", {}).get("vnetSubnetID")
    if isinstance(subnet, str) and _add_subnet(site, ResourceId(subnet), spec):
        # Without an overlay or a subnet of their own, Azure CNI's pods take the nodes' addresses.
        is_flat = cluster.text("networkProfile.networkPlugin") == "azure" and not (
            cluster.text("networkProfile.networkPluginMode") or spec.has("podSubnetReference")
        )
        pods = (spec.number("maxPods") or 30) if is_flat else 0
        fleet.addresses.append((ResourceId(subnet), 1 + pods))


def _add_subnet(site: Site, id: ResourceId, pool: Fields) -> bool:
    """Only one that the manifest does not make, in the one network that a site has."""
    is_made = any(resource.id == id for resource, _ in site.resources)
    if is_made or id.parent is None or (site.vnet and site.vnet.id != id.parent):
        return False
    site.vnet = site.vnet or Named(id.parent, pool.at("vnetSubnetReference"))
    if all(each.id != id for each in site.subnets):
        site.subnets.append(SubnetSpec(id, pool.place, [], "vnetSubnetReference"))
    return True
