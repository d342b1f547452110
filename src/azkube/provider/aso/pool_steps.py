"""What an embedded agent pool is to become, given what Azure holds. Shared by plan and apply."""

from dataclasses import dataclass, replace

from azkube.api import pools
from azkube.api.azure.aso import AzureASOManagedMachinePool
from azkube.api.machine_pool import MachinePool
from azkube.arm.client import url_of
from azkube.arm.ids import ResourceId
from azkube.arm.resource import FieldChange, Json, Resource
from azkube.arm.session import Azure
from azkube.provider.aks import adoption, stand_ins, versions
from azkube.provider.aks.carried import carried
from azkube.provider.aks.pool_moves import Pools
from azkube.provider.aso.desired import paths, pool_resource
from azkube.provider.aso.embedded import POOL, Embedded, embedded
from azkube.provider.aso.scope import AsoScope
from azkube.provider.work import stored_ledger

INHERITED = "azkube.io/inherited-fields"
"""What a pool took from its predecessor. The ledger has these as if the manifest stated them."""

_SCALING = ("enableAutoScaling", "minCount", "maxCount")
# An embedded pool has no defaults, so it may leave these to Azure as well.
_ALSO_INHERITED = """type mode osType vmSize vnetSubnetID scaleSetPriority spotMaxPrice
    scaleDownMode kubeletDiskType enableNodePublicIP nodePublicIPPrefixID nodeLabels nodeTaints
    tags""".split()  # noqa: SIM905


@dataclass(frozen=True)
class EmbeddedPool:
    scope: AsoScope
    holder: AzureASOManagedMachinePool
    group: MachinePool

    @property
    def source(self) -> Embedded:
        return embedded(self.holder, POOL)[0]

    @property
    def id(self) -> ResourceId:
        return self.scope.translator.id_of(self.source)

    @property
    def stand_in_id(self) -> ResourceId:
        return stand_ins.stand_in_of(self.id)

    def steps(self, live: Pools) -> list[Resource]:
        """Each is made in turn, and what came before it is then drained and deleted."""
        live = self._lasting(live)
        if self.id not in live:
            return [self._new(self.id, live)]
        held = live[self.id]["properties"]
        if not (held.get("enableAutoScaling") or self._is_scaled_by_others()):
            adoption.require_written_count(self.group, self.holder, live[self.id])
        if not self.outgrown(live):
            return [self._in_place(live[self.id])]
        new = self._new(self.stand_in_id, live)
        bridge = stand_ins.as_bridge(new, live[self.id], live.get(self.stand_in_id))
        return [bridge, self._new(self.id, live)]

    def outgrown(self, live: Pools) -> list[FieldChange]:
        """Empty for a pool that must never be deleted, whose edit is then refused."""
        if self.id not in live or self.source.is_detached:
            return []
        return stand_ins.outgrown(self._wanted(), live[self.id]["properties"])

    def inherited(self, live: Pools) -> list[str]:
        """The value of the annotation INHERITED, from before the first step on."""
        live = self._lasting(live)
        if self.id in live and not self.outgrown(live):
            return [key for key in self._recorded() if key not in self._wanted()]
        return list(self._inheritance(live))

    def _lasting(self, live: Pools) -> Pools:
        own, stand_in = live.get(self.id), live.get(self.stand_in_id)
        if own and stand_ins.is_past_saving(own, stand_in) and not self.outgrown(live):
            return {id: body for id, body in live.items() if id != self.id}
        return live

    def _wanted(self) -> Json:
        properties = pool_resource(self.scope, self.holder, self.group, None).body["properties"]
        return {key: value for key, value in properties.items() if value is not None}

    def _recorded(self) -> list[str]:
        return self.holder.metadata.annotations.get(INHERITED, "").split()

    def _stated_before(self, id: ResourceId) -> Json:
        entry = stored_ledger(self.holder).entries.get(id)
        stated: Json = {}
        for body in filter(None, (entry.applied, entry.intent) if entry else ()):
            stated |= {key: value for key, value in body.get("properties", {}).items() if value}
        return {key: value for key, value in stated.items() if key not in self._recorded()}

    def _scales_unasked(self, id: ResourceId, held: Json) -> bool:
        """Whether its autoscaler is on, and the manifest neither says so nor ever did."""
        stated = self._wanted() | self._stated_before(id)
        return bool(held.get("enableAutoScaling")) and "enableAutoScaling" not in stated

    def _is_scaled_by_others(self) -> bool:
        annotations = self.group.metadata.annotations
        return pools.is_autoscaled(annotations) and annotations[pools.REPLICAS_MANAGED_BY] != "aks"

    def _in_place(self, live: Json) -> Resource:
        resource, held = (
            pool_resource(self.scope, self.holder, self.group, live),
            live["properties"],
        )
        wanted = self._wanted()
        kept = [key for key in self._recorded() if key not in (*wanted, *_SCALING)]
        if self._scales_unasked(self.id, held):
            kept += ["count", *(key for key in _SCALING if key not in wanted)]
        elif held.get("enableAutoScaling") and "enableAutoScaling" not in wanted:
            resource.body["properties"]["enableAutoScaling"] = False
        if self._is_scaled_by_others():
            kept.append("count")
        return replace(resource, create_only=(*resource.create_only, *paths(*kept)))

    def _predecessor(self, live: Pools) -> tuple[ResourceId, Json]:
        id = self.id if self.id in live else self.stand_in_id
        return id, live.get(id, {}).get("properties", {})

    def _inheritance(self, live: Pools) -> Json:
        id, old = self._predecessor(live)
        stated = self._wanted() | self._stated_before(id)
        keys = [*stand_ins.INHERITED, *_ALSO_INHERITED]
        keys += _SCALING if self._scales_unasked(id, old) else ()
        return {key: old[key] for key in keys if old.get(key) is not None and key not in stated}

    def _new(self, id: ResourceId, live: Pools) -> Resource:
        resource = pool_resource(self.scope, self.holder, self.group, None)
        wanted, (source, old) = resource.body["properties"], self._predecessor(live)
        wanted |= self._inheritance(live)
        if "count" in old and (wanted.get("enableAutoScaling") or self._is_scaled_by_others()):
            least, most = wanted.get("minCount") or 0, wanted.get("maxCount") or old["count"]
            wanted["count"] = min(max(old["count"], least), most)
        known = (wanted["orchestratorVersion"] or "", versions.running(old))
        wanted["orchestratorVersion"] = max(known, key=versions.numbers) or None
        entry = stored_ledger(self.holder).entries.get(source)
        return replace(resource, id=id, carried=carried(wanted, old, entry))


async def live_pools(azure: Azure, scope: AsoScope, holder: AzureASOManagedMachinePool) -> Pools:
    """In the pool's own version of the API, since what it inherits is sent in that."""
    id, query = scope.cluster_id, {"api-version": str(embedded(holder, POOL)[0].api_version)}
    listed = await azure.client.pages(url_of(f"{id.path}/agentPools", id.type, query))
    return {scope.pool_id(each["name"]): each for each in listed}
