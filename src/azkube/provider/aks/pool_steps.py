"""What a node pool is to become, given what Azure holds. Pure, and shared by plan and apply."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from azkube.api import pools
from azkube.api.azure.managed_pool import AzureManagedMachinePool
from azkube.api.machine_pool import MachinePool
from azkube.api.refusal import Refusal, raise_any
from azkube.arm.ids import ResourceId
from azkube.arm.resource import FieldChange, Json, Resource
from azkube.provider.aks import adoption, stand_ins, versions
from azkube.provider.aks.carried import carried
from azkube.provider.aks.pool_body import pool_name, pool_properties
from azkube.provider.aks.scope import AksScope
from azkube.provider.work import stored_ledger

STATED = "azkube.io/fixed-fields"
"""The pool's name, then its manifest's fixed fields. The ledger mixes in the inherited ones."""

_VERSION = "orchestratorVersion"
_FIXED = """osType osDiskType osDiskSizeGB kubeletDiskType availabilityZones scaleSetPriority
    spotMaxPrice maxPods enableNodePublicIP nodePublicIPPrefixID enableEncryptionAtHost
    enableUltraSSD enableFIPS kubeletConfig linuxOSConfig""".split()  # noqa: SIM905
_SPELLINGS = {
    "vmSize": "sku",
    "vnetSubnetID": "subnetName",
    "nodeTaints": "taints",
    "tags": "additionalTags",
    **dict.fromkeys(("enableAutoScaling", "minCount", "maxCount"), "scaling"),
}
_CLEARED: Json = {"nodeLabels": {}, "nodeTaints": [], "tags": {}}


@dataclass(frozen=True)
class Pool:
    scope: AksScope
    managed: AzureManagedMachinePool
    machine_pool: MachinePool

    @property
    def id(self) -> ResourceId:
        return self.scope.pool_id(pool_name(self.managed))

    @property
    def stand_in_id(self) -> ResourceId:
        return stand_ins.stand_in_of(self.id)

    @property
    def is_autoscaled(self) -> bool:
        by_others = pools.is_autoscaled(self.machine_pool.metadata.annotations)
        return by_others or self.managed.spec.scaling is not None

    @property
    def version(self) -> str:
        return versions.plain(self.machine_pool.spec.template.spec.version)

    def steps(
        self, cluster: Json | None, live: Json | None, stand_in: Json | None
    ) -> list[Resource]:
        """Each is made in turn, and what came before it is then deleted.

        A pool cannot be renamed, so one that must be made anew hands its pods to a stand-in
        and takes them back.
        """
        if live is None or (
            stand_ins.is_past_saving(live, stand_in) and not self.outgrown(cluster, live)
        ):
            return [self._new(self.id, cluster, self.stand_in_id, stand_in)]
        raise_any(self._dropped(cluster), self.managed)
        if not self.is_autoscaled:
            adoption.require_written_count(self.machine_pool, self.managed, live)
        if not self.outgrown(cluster, live):
            raise_any(self._unstated_scaling(live["properties"]), self.managed)
            return [self._in_place(cluster, live["properties"])]
        bridge, final = (
            self._new(id, cluster, self.id, live) for id in (self.stand_in_id, self.id)
        )
        return [stand_ins.as_bridge(bridge, live, stand_in), final]

    def outgrown(self, cluster: Json | None, live: Json) -> list[FieldChange]:
        """The differences that only a new pool can make."""
        return stand_ins.outgrown(self._properties(cluster), live["properties"])

    def stated(self, cluster: Json | None) -> str:
        """The value of the annotation STATED, once the pool is as the manifest has it."""
        wanted = self._properties(cluster)
        keys = [key for key in _FIXED if key in stand_ins.INHERITED and wanted.get(key)]
        return " ".join([self.id.name, *keys]) if keys else ""

    def _dropped(self, cluster: Json | None) -> Iterator[Refusal]:
        name, *keys = self.managed.metadata.annotations.get(STATED, "").split(" ")
        wanted = self._properties(cluster)
        for key in keys if name == self.id.name else ():
            if key not in wanted:
                cause = "it cannot be removed once the pool exists"
                fix = "put it back, or add a pool without it and remove this one"
                yield Refusal(f"spec.{key}", cause, fix)

    def _unstated_scaling(self, held: Json) -> Iterator[Refusal]:
        """A write removes only the bounds that azkube set, and would send others' along."""
        if self.managed.spec.scaling or not held.get("enableAutoScaling"):
            return
        entry = stored_ledger(self.managed).entries.get(self.id)
        earlier = (entry.applied, entry.intent) if entry else ()
        if not any(body and body["properties"].get("enableAutoScaling") for body in earlier):
            bounds = f"{{minSize: {held.get('minCount')}, maxSize: {held.get('maxCount')}}}"
            yield Refusal(
                "spec.scaling",
                "it is not set, and the pool's autoscaler was turned on outside azkube",
                f"apply with `scaling: {bounds}`; removing that afterwards turns it off",
            )

    def _properties(self, cluster: Json | None) -> Json:
        wanted = pool_properties(self.scope, self.managed, self.machine_pool)
        profiles = (cluster or {}).get("properties", {}).get("agentPoolProfiles") or []
        in_aks_network = profiles and not any(each.get("vnetSubnetID") for each in profiles)
        if in_aks_network and not self.managed.spec.subnet_name:
            wanted.pop("vnetSubnetID", None)
        elif theirs := adoption.foreign_subnet(self.scope, self.managed, wanted, profiles):
            wanted["vnetSubnetID"] = theirs
        return wanted

    def _in_place(self, cluster: Json | None, held: Json) -> Resource:
        # AKS reads a missing list of labels or taints as "keep them".
        wanted, kept = _CLEARED | self._properties(cluster), []
        its_own = [t for t in held.get("nodeTaints") or () if t.startswith("kubernetes.azure.com/")]
        wanted["nodeTaints"] = list(dict.fromkeys([*wanted["nodeTaints"], *its_own]))
        if not versions.rises(self.version, versions.running(held)):
            kept.append(_VERSION)
        if self.is_autoscaled:
            kept.append("count")
        if (
            wanted["scaleDownMode"] == "Delete" and "scaleDownMode" not in held
        ) or self._keeps_scale_down_mode(wanted):
            kept.append("scaleDownMode")
        if "vnetSubnetID" not in wanted:
            kept.append("vnetSubnetID")
        return replace(self._resource(self.id, wanted, kept), immutable=_paths(*_FIXED))

    def _new(
        self, id: ResourceId, cluster: Json | None, source: ResourceId, predecessor: Json | None
    ) -> Resource:
        wanted, old = self._properties(cluster), (predecessor or {}).get("properties", {})
        inherited = {
            key: old[key] for key in stand_ins.INHERITED if key in old and key not in wanted
        }
        if self.is_autoscaled and "count" in old:
            least, most = wanted.get("minCount", 0), wanted.get("maxCount", old["count"])
            wanted["count"] = min(max(old["count"], least), most)
        known = [self.version, versions.running(old)]
        if not old and versions.matches(self.scope.plane.spec.version, self.version):
            # It follows the control plane, which AKS may have moved past the manifest.
            known.append(versions.running((cluster or {}).get("properties", {})))
        wanted[_VERSION] = max(known, key=versions.numbers) or None
        entry = stored_ledger(self.managed).entries.get(source)
        others = carried(wanted, old, entry)
        mode = old.get("scaleDownMode", wanted["scaleDownMode"])
        if mode != wanted["scaleDownMode"] and self._keeps_scale_down_mode(wanted):
            others["properties"]["scaleDownMode"] = mode
            del wanted["scaleDownMode"]
        resource = self._resource(id, wanted, [])
        resource.body["properties"] |= inherited
        return replace(resource, carried=others)

    def _keeps_scale_down_mode(self, wanted: Json) -> bool:
        return adoption.keeps_scale_down_mode(self.managed, self.id, wanted)

    def _resource(self, id: ResourceId, wanted: Json, kept: list[str]) -> Resource:
        at, owner = f"{self.managed.ref} spec", f"{self.machine_pool.ref} spec"
        fields = {key: f"{at}.{_SPELLINGS.get(key, key)}" for key in (*wanted, *_FIXED)}
        fields |= {"count": f"{owner}.replicas", _VERSION: f"{owner}.template.spec.version"}
        return Resource(
            id,
            {"properties": wanted},
            create_only=_paths(*kept, *(key for key in stand_ins.INHERITED if key not in wanted)),
            api_version=self.scope.api_version,
            field=at,
            fields={f"properties.{key}": field for key, field in fields.items()},
        )


def _paths(*keys: str) -> tuple[str, ...]:
    return tuple(f"properties.{key}" for key in keys)
