"""Upstream's objects as azkube stores them: without what only upstream's controllers can use."""

import uuid
from collections.abc import Collection

from azkube.api import labels, pools
from azkube.api.errors import UserError
from azkube.api.labels import BLOCK_MOVE
from azkube.api.paths import dig
from azkube.core.merge import APPLIED_FIELDS
from azkube.core.topology.refusals import is_implied
from azkube.manifest.load import Manifest
from azkube.operations.move.luggage import is_member, owner_key
from azkube.operations.references import Bodies, references
from azkube.runtime.objects import key_of
from azkube.store.protocol import Json, Key

_POOL_MACHINE = "azuremachinepoolmachine.infrastructure.cluster.x-k8s.io"
_SHARED_FINALIZERS = {
    "Cluster": labels.CLUSTER_FINALIZER,
    "KubeadmControlPlane": labels.CONTROL_PLANE_FINALIZER,
    "MachineDeployment": labels.MACHINE_DEPLOYMENT_FINALIZER,
    "MachineSet": labels.MACHINE_SET_FINALIZER,
    "MachinePool": pools.FINALIZER,
    "Machine": labels.MACHINE_FINALIZER,
    "AzureCluster": labels.AZURE_CLUSTER_FINALIZER,
    "AzureMachine": labels.AZURE_MACHINE_FINALIZER,
    "AzureMachinePool": pools.FINALIZER,
    "AzureMachinePoolMachine": _POOL_MACHINE,
}
_UPSTREAMS = ("cluster.x-k8s.io", "serviceoperator.azure.com")


def translated(manifest: Manifest, raw: Bodies, *, in_place: bool) -> dict[Key, Json]:
    """`manifest` is `raw` as it was loaded. No Cluster is paused in the result."""
    bodies = {key_of(each.object): each.object.to_json() for each in manifest.documents}
    uids = {key: raw[key]["metadata"].get("uid") or str(uuid.uuid4()) for key in bodies}
    for key, body in bodies.items():
        body.pop("status", None)
        meta, old = body["metadata"], raw[key]["metadata"]
        meta |= {name: old[name] for name in ("creationTimestamp", "generation") if old.get(name)}
        meta["uid"] = uids[key]
        meta["finalizers"] = [f for f in meta.get("finalizers", ()) if _stays(f, key, in_place)]
        meta["ownerReferences"] = _owners(body, bodies, uids)
        notes = meta.setdefault("annotations", {})
        notes.pop(BLOCK_MOVE, None)
        if key.kind in ("Cluster", "ClusterClass"):
            notes.pop(labels.PAUSED, None)
            body["spec"].pop("paused", None)
        body["metadata"] = {name: value for name, value in meta.items() if value}
    for key in _of_topologies(bodies):
        bodies[key]["metadata"].setdefault("annotations", {}).setdefault(APPLIED_FIELDS, "{}")
    for key, body in bodies.items():
        _carry_over(key, body, raw[key].get("status") or {}, bodies)
    return bodies


def refuse_unsettled(raw: Bodies, clusters: Collection[Key]) -> None:
    for key, body in sorted(raw.items()):
        for cluster in (each for each in clusters if is_member(body, each)):
            if body["metadata"].get("deletionTimestamp") and key.kind in _SHARED_FINALIZERS:
                raise UserError(
                    f"cannot take over cluster {cluster.name} while {key} is being deleted",
                    state="nothing was changed",
                    fix="let CAPZ finish that first",
                )


def topology_names(cluster: Key, bodies: Bodies) -> dict[str, str]:
    """Under other names its templates would be new ones, and every machine outdated."""
    names = {}
    for body in (each for each in bodies.values() if is_member(each, cluster)):
        kind, marks = body["kind"], body["metadata"].get("labels", {})
        group = marks.get(labels.TOPOLOGY_DEPLOYMENT) or marks.get(labels.TOPOLOGY_POOL)
        if kind == "KubeadmControlPlane":
            machines = dig(body, "spec", "machineTemplate", "spec", "infrastructureRef", "name")
            names["controlPlane/machines:"] = machines
        elif group and kind in ("MachineDeployment", "MachinePool"):
            part, spec = kind[0].lower() + kind[1:], body["spec"]["template"]["spec"]
            names[f"{part}/infrastructure:{group}"] = spec["infrastructureRef"]["name"]
            names[f"{part}/bootstrap:{group}"] = dig(spec, "bootstrap", "configRef", "name")
    return {role: name for role, name in names.items() if name}


def _of_topologies(bodies: Bodies) -> set[Key]:
    """What a topology implies now. Machines and their parts have the same label."""
    tops = ("Cluster", "KubeadmControlPlane", "MachineDeployment", "MachinePool")
    keys = {key for key in bodies if key.kind in (*tops, "MachineHealthCheck")}
    keys |= {named for key in keys if key.kind in tops for _, named in references(bodies[key])}
    return {
        key
        for key in keys & bodies.keys()
        if key.kind != "KubeadmConfig" and is_implied(bodies[key], is_stored=False)
    }


def _stays(finalizer: str, key: Key, in_place: bool) -> bool:
    """In place a third party's controller may still run. Upstream's never will."""
    is_upstreams = finalizer.partition("/")[0].endswith(_UPSTREAMS)
    return finalizer == _SHARED_FINALIZERS.get(key.kind) or (in_place and not is_upstreams)


def _owners(body: Json, bodies: Bodies, uids: dict[Key, str]) -> list[Json]:
    """A Secret of Azure Service Operator's passes to the Cluster, so that it still goes with it."""
    given = body["metadata"].get("ownerReferences", [])
    named = ((each, owner_key(body, each)) for each in given)
    kept = [
        each | {"uid": uids[key], "apiVersion": bodies[key]["apiVersion"]}
        for each, key in named
        if key in bodies
    ]
    if kept or not given or body["kind"] != "Secret":
        return kept
    own = Key.of(body)
    return [
        {"apiVersion": each["apiVersion"], "kind": key.kind, "name": key.name, "uid": uids[key]}
        for key, each in bodies.items()
        if key[:2] == ("Cluster", own.namespace) and own.name.startswith(f"{key.name}-")
    ]


def _carry_over(key: Key, body: Json, status: Json, bodies: Bodies) -> None:
    """Status is worked out anew, but for what must be known before the first look."""
    if key.kind == "Machine" and (node := dig(status, "nodeRef", "name")):
        body["status"] = {"nodeRef": {"name": node}}
    if key.kind == "HelmReleaseProxy" and status.get("status") == "deployed":
        body["status"] = {name: status[name] for name in ("status", "revision") if name in status}
    has_joined = key.kind == "Machine" and ("status" in body or not status)
    if key.kind == "MachinePool" or (has_joined and body["spec"].get("providerID")):
        for _, named in references(body):
            if named.kind == "KubeadmConfig" and named in bodies:
                _forget_token(bodies[named])
    if key.kind == "Cluster":
        for _, named in references(body):
            if named.kind == "KubeadmControlPlane" and named in bodies:
                for each in (body, bodies[named]):
                    each["status"] = {"initialization": {"controlPlaneInitialized": True}}


def _forget_token(config: Json) -> None:
    """Upstream writes its token into the spec, where azkube would keep it alive for good."""
    discovery = dig(config, "spec", "joinConfiguration", "discovery") or {}
    for name in ("token", "apiServerEndpoint", "caCertHashes"):
        discovery.get("bootstrapToken", {}).pop(name, None)
    if discovery.get("bootstrapToken") == {}:
        del discovery["bootstrapToken"]
