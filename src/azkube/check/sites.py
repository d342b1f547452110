"""What online rules look at: each cluster's place in Azure, and what is to be added there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json, Resource
from azkube.arm.skus import Sku
from azkube.check.machine_specs import Use, VmSpec
from azkube.check.rule import At

if TYPE_CHECKING:
    from azkube.arm.inquiry import Inquiry
    from azkube.provider.desired.scope import Scope

Command = Literal["check", "plan", "apply", "upgrade"]


@dataclass(frozen=True)
class Named:
    """A resource that a field names."""

    id: ResourceId
    at: At


@dataclass(frozen=True)
class SubnetSpec:
    id: ResourceId
    at: At
    ranges: Sequence[str]
    name_field: str = "name"
    must_exist: bool = False


@dataclass(eq=False)
class Site:
    name: str
    at: At
    """The spec of the AzureCluster or AzureManagedControlPlane."""
    inquiry: "Inquiry"
    command: Command
    location: str
    group: ResourceId
    scope: "Scope | None" = None
    """None for AKS."""
    is_changing: bool = True
    """Whether the cluster's own resources are new or edited, rather than only its machines."""
    resources: list[tuple[Resource, At]] = field(default_factory=list)
    """Those of the cluster that azkube has not made yet."""
    vnet: Named | None = None
    subnets: list[SubnetSpec] = field(default_factory=list)
    identities: list[Named] = field(default_factory=list)
    """Those of an AKS cluster. A machine's are its fleet's."""
    cluster: str = ""
    """The name of an AKS cluster's Cluster."""
    versions: list[tuple[Named, str]] = field(default_factory=list)
    """What an AKS cluster, which comes first, and each of its pools ask for."""
    fleets: "list[Fleet]" = field(default_factory=list)
    account_at: At | None = None
    """For embedded objects, which have no field for a credential or a subscription."""

    @property
    def growing(self) -> "list[Fleet]":
        return [fleet for fleet in self.fleets if fleet.is_changing]

    async def sizes(self) -> dict[str, Sku]:
        """Empty if the location is wrong, which one rule tells and the others pass over."""
        return await self.inquiry.sizes(self.location)


@dataclass(eq=False)
class Fleet:
    """The machines of one control plane, deployment or pool, or one Machine."""

    site: Site
    size: str
    at: At
    """Of the size."""
    count: int
    surge: int
    """How many more there are during a rollout."""
    spot_at: At | None
    zones: list[tuple[str, At]]
    """Those asked for by name."""
    addresses: list[tuple[ResourceId, int]]
    """For each interface: its subnet, and how many addresses it takes there."""
    identities: list[Named] = field(default_factory=list)
    built: int = 0
    """How many are stored as running just as the manifest wants them."""
    is_changing: bool = True
    spec: VmSpec | None = None
    use: Use | None = None
    """Both None for AKS."""
    switches: dict[str, At] = field(default_factory=dict)
    """For an AKS pool: each capability that it needs of its size, with the field that asks."""

    async def sku(self) -> Sku | None:
        """None if it cannot be had, which one rule tells and the others pass over."""
        sku = (await self.site.sizes()).get(self.size.lower())
        return None if sku is None or sku.restricted else sku

    async def used_zones(self) -> list[tuple[str, At]]:
        """A control plane takes its cluster's failure domains in turn."""
        scope = self.site.scope
        if self.use is None or self.use.owner.KIND != "KubeadmControlPlane" or scope is None:
            return self.zones
        if scope.spec.extended_location:
            return []
        listed = scope.spec.failure_domains
        offered = {zone for sku in (await self.site.sizes()).values() for zone in sku.zones}
        domains = [z for z in sorted(offered) if z not in listed or listed[z].control_plane]
        if not domains:
            return self.zones
        turns = range(self.built, min(self.count, self.built + len(domains)))
        return [(domains[turn % len(domains)], self.at) for turn in turns]


def sites(found: Sequence[Site]) -> Sequence[Site]:
    return found


def fleets(found: Sequence[Site]) -> Iterator[Fleet]:
    return (fleet for site in found for fleet in site.growing)


def parsed(text: str | None) -> ResourceId | None:
    """None for an id that is malformed, which is for the offline rules to tell."""
    try:
        return ResourceId((text or "").removeprefix("azure://"))
    except ValueError:
        return None


def location_of(body: Json) -> str:
    return str(body["location"]).replace(" ", "").lower()
