"""ClusterResourceSet: a binding for each cluster that one selects, and the delivery it records."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from azkube.api import labels
from azkube.api.base import Json, ObjectMeta
from azkube.api.cluster import Cluster
from azkube.api.errors import TransientError, UserError, as_one
from azkube.api.resource_set import (
    ClusterResourceSet,
    ClusterResourceSetBinding,
    ClusterResourceSetBindingSpec,
    ResourceBinding,
    SetBinding,
)
from azkube.core import resource_set_sources as sources
from azkube.core.chart_values import Find
from azkube.core.connections import Connections
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting
from azkube.runtime.objects import Objects, set_owner
from azkube.store.protocol import Key
from azkube.workload import delivery
from azkube.workload.client import Workload
from azkube.workload.errors import Refused, Unreachable

Failure = UserError | TransientError


@dataclass(frozen=True)
class Due:
    """A ConfigMap or Secret whose objects a cluster has yet to be given."""

    owner: ClusterResourceSet
    source: Key
    body: Json | None
    is_new: bool
    """False if the cluster has had an earlier version."""


def selecting(cluster: Cluster, sets: Iterable[ClusterResourceSet]) -> list[ClusterResourceSet]:
    """Unlike a HelmChartProxy's, an empty selector selects nothing."""
    cluster_labels = {labels.CLUSTER_NAME: cluster.name, **cluster.metadata.labels}
    return [
        each
        for each in sets
        if each.namespace == cluster.namespace
        and not each.spec.cluster_selector.is_empty
        and each.spec.cluster_selector.matches(cluster_labels)
    ]


def due(cluster: Cluster, sets: Iterable[ClusterResourceSet], find: Find) -> Iterator[Due]:
    """What the next reconcile delivers. Pure, so that a plan can ask too."""
    stored = find(Key(ClusterResourceSetBinding.KIND, cluster.namespace, cluster.name))
    bindings = ClusterResourceSetBinding.from_json(stored).spec.bindings if stored else []
    had = {
        (each.cluster_resource_set_name, resource.kind, resource.name): resource
        for each in bindings
        for resource in each.resources
    }
    for owner in selecting(cluster, sets):
        if labels.PAUSED in owner.metadata.annotations:
            continue
        for kind, name in dict.fromkeys((each.kind, each.name) for each in owner.spec.resources):
            key, record = Key(kind, owner.namespace, name), had.get((owner.name, kind, name))
            body = find(key)
            if not (record and record.applied):
                yield Due(owner, key, body, is_new=True)
            elif _follows_edits(owner) and body and sources.hash_of(body) != record.hash:
                yield Due(owner, key, body, is_new=False)


def _follows_edits(owner: ClusterResourceSet) -> bool:
    return owner.spec.strategy == "Reconcile"


async def select(cluster: Cluster, ctx: Context) -> None:
    """A binding stays while any set that it records does, so that once means once."""
    sets = ctx.objects.addons_near(ClusterResourceSet, cluster)
    stored = ctx.objects.peek(ClusterResourceSetBinding, cluster.namespace, cluster.name)
    if selecting(cluster, sets):
        if stored is None:
            own = {labels.CLUSTER_NAME: cluster.name}
            binding = ClusterResourceSetBinding(
                metadata=ObjectMeta(name=cluster.name, namespace=cluster.namespace, labels=own),
                spec=ClusterResourceSetBindingSpec(cluster_name=cluster.name),
            )
            set_owner(binding, cluster, controller=True)
            await ctx.objects.create(binding)
    elif stored and not _still_recorded(stored, ctx.objects):
        await ctx.objects.delete(stored)


def _still_recorded(binding: ClusterResourceSetBinding, objects: Objects) -> list[SetBinding]:
    place = (ClusterResourceSet.KIND, binding.namespace)
    recorded = binding.spec.bindings
    return [each for each in recorded if objects.body(Key(*place, each.cluster_resource_set_name))]


@dataclass(frozen=True)
class BindingController:
    connections: Connections

    async def reconcile(self, binding: ClusterResourceSetBinding, ctx: Context) -> Outcome:
        cluster = ctx.objects.cluster_of(binding)
        if cluster is None or cluster.metadata.deletion_timestamp:
            return Done()
        if not cluster.status.initialization.control_plane_initialized:
            return Waiting("WaitingForControlPlane", "waiting for the API server")
        sets = ctx.objects.addons_near(ClusterResourceSet, cluster)
        binding.spec.bindings = _still_recorded(binding, ctx.objects)
        if work := list(due(cluster, sets, ctx.objects.body)):
            failures = await _deliver(work, self.connections.to(cluster, ctx))
            for index, each in enumerate(work):
                _record(binding, each, ctx, applied=index not in failures)
            if errors := [each for each in failures.values() if isinstance(each, UserError)]:
                raise as_one(errors)
            if failures:
                return Waiting("ResourcesNotApplied", str(failures[min(failures)]), ctx.timing.poll)
        return Done(", ".join(each.name for each in selecting(cluster, sets)))


async def _deliver(work: list[Due], workload: Workload) -> dict[int, Failure]:
    """All sources as one, since a namespace or CRD may be in another than its users.

    A failure holds up no other object: what it waits for may be among them.
    """
    failures: dict[int, Failure] = {}
    objects: list[tuple[int, Json]] = []
    for index, each in enumerate(work):
        try:
            objects += [(index, obj) for obj in _objects_of(each)]
        except UserError as error:
            failures[index] = error
    for index, obj in sorted(objects, key=lambda pair: delivery.rank(pair[1])):
        try:
            await delivery.deliver(workload, obj, overwrite=_follows_edits(work[index].owner))
        except Unreachable:
            raise
        except (Refused, TransientError) as error:
            if isinstance(error, Refused) and error.reason != "WorkloadRefused":
                raise
            if not isinstance(failures.get(index), UserError):
                failures[index] = _explained(error, obj, work[index])
    return failures


def _objects_of(work: Due) -> list[Json]:
    def unusable(cause: str, fix: str) -> UserError:
        what, field = f"{work.owner.ref} cannot use {work.source}", "spec.resources"
        return UserError(
            what, cause=cause, field=f"{work.owner.ref} {field}", fix=fix, reason="BadResource"
        )

    if work.body is None:
        raise unusable("it does not exist", "add it to the manifest, or correct the name")
    if work.source.kind == "Secret" and work.body.get("type") != sources.SECRET_TYPE:
        raise unusable("it is of the wrong type", f"set its type to {sources.SECRET_TYPE}")
    found: list[Json] = []
    for key, content in sources.contents(work.body).items():
        try:
            found += sources.objects_in(content)
        except sources.UnreadableObjects as error:
            raise unusable(f"{key}: {error}", "mend that key") from None
    return found


def _explained(error: Refused | TransientError, obj: Json, work: Due) -> Failure:
    """The server's words can quote a value, so they are not passed on for a secret."""
    metadata = obj["metadata"]
    what = f"{obj['kind']}/{metadata.get('name') or metadata['generateName']} from {work.source}"
    is_secret = "Secret" in (work.source.kind, obj["kind"])
    if isinstance(error, TransientError):
        may_quote = is_secret and type(error) is TransientError
        return TransientError(f"{what} waits: {'the cluster is busy' if may_quote else error}")
    withheld = f"status {error.cause[:3]}; its words may quote a secret, so they are not shown"
    return UserError(
        f"the cluster refused {what}",
        cause=withheld if is_secret else error.cause,
        field=f"{work.owner.ref} spec.resources",
        fix="mend that object; `kubectl apply --dry-run=server` shows what is wrong with it",
        reason="ResourcesNotApplied",
    )


def _record(binding: ClusterResourceSetBinding, work: Due, ctx: Context, *, applied: bool) -> None:
    bindings, name = binding.spec.bindings, work.owner.name
    own = next((each for each in bindings if each.cluster_resource_set_name == name), None)
    if own is None:
        bindings.append(own := SetBinding(cluster_resource_set_name=name))
    record = ResourceBinding.model_validate(
        {
            "kind": work.source.kind,
            "name": work.source.name,
            "applied": applied,
            "hash": sources.hash_of(work.body) if work.body else None,
            # A try that failed again changes nothing, and so stirs no other reconcile.
            "lastAppliedTime": f"{ctx.clock.now():%Y-%m-%dT%H:%M:%SZ}" if applied else None,
        }
    )
    named = {(each.kind, each.name) for each in work.owner.spec.resources}
    records = {(each.kind, each.name): each for each in [*own.resources, record]}
    own.resources = [each for key, each in records.items() if key in named]


def controller(connections: Connections) -> Controller[ClusterResourceSetBinding]:
    return Controller(ClusterResourceSetBinding, BindingController(connections).reconcile)
