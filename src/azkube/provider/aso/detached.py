"""`reconcile-policy: detach-on-delete`: managed while it is embedded, and never deleted."""

import json
from collections.abc import Iterable

from azkube.api.azure.aso import AzureASOManagedCluster
from azkube.arm.ids import ResourceId
from azkube.arm.ledger import Ledger
from azkube.arm.resource import Kept, Mode, Resource
from azkube.provider.aks.stand_ins import claimed
from azkube.provider.aso.embedded import Holder, embedded
from azkube.provider.aso.scope import AsoScope
from azkube.provider.work import stored_ledger

_RECORD = "azkube.io/detached"
"""The policy leaves the manifest together with its object, which is when it counts."""


def detached(scope: AsoScope, holder: Holder) -> set[ResourceId]:
    recorded = map(ResourceId, json.loads(holder.metadata.annotations.get(_RECORD, "[]")))
    stated = {scope.translator.id_of(each): each.is_detached for each in embedded(holder)}
    return {id for id in (*recorded, *stated) if stated.get(id, True)}


def record_detached(scope: AsoScope, holder: Holder) -> None:
    if ids := detached(scope, holder):
        holder.metadata.annotations[_RECORD] = json.dumps(sorted(ids))
    else:
        holder.metadata.annotations.pop(_RECORD, None)


def staying(
    scope: AsoScope, holder: Holder, ids: Iterable[ResourceId], *, cluster_goes: bool = False
) -> list[Kept]:
    """Those of `ids`, which a holder is about to lose, that are not to be deleted."""
    own, plane = detached(scope, holder), scope.parts.plane
    holding = {above for id in own for above in id.ancestors}
    all_stay = cluster_goes and plane is not None and scope.cluster_id in detached(scope, plane)
    is_infrastructure = isinstance(holder, AzureASOManagedCluster)
    successors = {
        id: other
        for group, other in scope.parts.pools
        for each in embedded(other)
        if other.ref != holder.ref and not group.metadata.deletion_timestamp
        for id in claimed(scope.translator.id_of(each), stored_ledger(other))
    }
    kept = []
    for id in sorted(set(ids)):
        if all_stay and id != scope.cluster_id:
            kept.append(Kept(id, "its AKS cluster is detach-on-delete"))
        elif id in successors and not cluster_goes:
            kept.append(Kept(id, f"{successors[id].ref} has taken it over"))
        # Nothing of a cluster outlives it.
        elif id in own and (all_stay or is_infrastructure or not cluster_goes):
            kept.append(Kept(id, "its reconcile-policy is detach-on-delete"))
        elif id in holding and is_infrastructure:
            kept.append(Kept(id, "it holds a resource that is detach-on-delete"))
    return kept


def deletable(scope: AsoScope, holder: Holder, resources: list[Resource]) -> list[Resource]:
    """Those that go when the cluster does."""
    kept = staying(scope, holder, (each.id for each in resources), cluster_goes=True)
    ids = {each.id for each in kept}
    return [each for each in resources if each.id not in ids]


def dropped(scope: AsoScope, holder: Holder, ledger: Ledger) -> list[Kept]:
    """What the holder embeds no longer, and leaves in Azure."""
    wanted = {scope.translator.id_of(each) for each in embedded(holder)}
    return staying(scope, holder, ledger.entries.keys() - wanted)


def let_go(ledger: Ledger, resources: list[Resource], kept: Iterable[Kept]) -> Ledger:
    """What is only to be read is never deleted either, even if we made it."""
    only_read = (each.id for each in resources if each.mode is Mode.REFERENCE)
    for id in (*only_read, *(each.id for each in kept)):
        ledger.entries.pop(id, None)
    return ledger
