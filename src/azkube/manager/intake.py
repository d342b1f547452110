"""What `azkube apply` and `azkube delete` do around a Cluster, for one that kubectl brought.

Its objects arrive one by one, and any of them may be the person's own add-on. So the default
add-ons are made at the last moment: when the control plane has started and can take them.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from azkube.api import labels
from azkube.api.cluster import Cluster
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.defaults import with_defaults
from azkube.api.errors import UserError
from azkube.api.helm import HelmChartProxy
from azkube.api.kinds import model_for
from azkube.api.kubernetes import Secret
from azkube.api.resource_set import ClusterResourceSet
from azkube.core.default_addons import CNIS, NO_CNI, DefaultAddons, default_addons
from azkube.core.merge import APPLIED_FIELDS
from azkube.core.startup import is_adopted
from azkube.operations.references import parts_of_classes, parts_of_clusters, with_named
from azkube.runtime.cache import ClusterKey
from azkube.runtime.controller import AnyController, Context, Controller, Done, Outcome
from azkube.runtime.objects import Objects, key_of, set_owner
from azkube.store.protocol import Json, Key

DEFAULT_ADDONS = "azkube.io/default-addons"
"""On a Cluster: "false" declines them."""
_DUE = "azkube.io/addons-due"
"""On a Cluster that was new when first seen, until its default add-ons are settled."""


def with_intake(
    controllers: Iterable[AnyController], repository: str | None
) -> list[AnyController]:
    """`repository` replaces that of each default chart."""

    def wrapped(inner: Controller[Cluster]) -> Controller[Cluster]:
        intake = _Intake(inner, repository)
        return replace(inner, reconcile=intake.reconcile, finalize=intake.finalize)

    return [wrapped(each) if each.kind is Cluster else each for each in controllers]


@dataclass(frozen=True)
class _Intake:
    inner: Controller[Cluster]
    repository: str | None
    _tried: set[str | None] = field(default_factory=set)

    async def reconcile(self, cluster: Cluster, ctx: Context) -> Outcome:
        notes = cluster.metadata.annotations
        if _is_new(cluster, ctx.objects):
            notes[_DUE] = "true"
        if _DUE in notes and _wishes(cluster)[0] and (plane := _plane(cluster, ctx.objects)):
            if plane.status.initialization.control_plane_initialized:
                await self._give(cluster, plane, ctx)
            elif cluster.metadata.uid not in self._tried:
                self._addons(cluster, plane, ctx.objects)  # What they lack is told at once.
                self._tried.add(cluster.metadata.uid)
        elif cluster.status.initialization.control_plane_initialized:
            notes.pop(_DUE, None)
        return await self.inner.reconcile(cluster, ctx)

    async def finalize(self, cluster: Cluster, ctx: Context) -> Outcome:
        if cluster.status.phase != "Deleting":
            await _bequeath(cluster, ctx.objects)
        self._tried.discard(cluster.metadata.uid)
        return await self.inner.finalize(cluster, ctx) if self.inner.finalize else Done()

    def _addons(
        self, cluster: Cluster, plane: KubeadmControlPlane, objects: Objects
    ) -> DefaultAddons:
        bodies = objects.cache.bodies
        keys = set(objects.cache.by_cluster.get(ClusterKey(cluster.namespace, cluster.name), ()))
        for kind in (HelmChartProxy, ClusterResourceSet):
            keys.update(map(key_of, objects.addons_near(kind, cluster)))
        near = [bodies[key] for key in sorted(with_named(keys, bodies))]
        return default_addons(cluster, plane, near, _wishes(cluster)[1], self.repository)

    async def _give(self, cluster: Cluster, plane: KubeadmControlPlane, ctx: Context) -> None:
        addons = self._addons(cluster, plane, ctx.objects)
        # Charts last: a chart that is there is not made again, and nor is what goes with it.
        for each in (*addons.resources, *addons.proxies):
            if ctx.objects.body(key_of(each)) is None:
                await ctx.objects.create(with_defaults(each))
        if names := [each.metadata.labels[labels.DEFAULT_ADDON] for each in addons.proxies]:
            for note in (f"gets the default add-ons {', '.join(names)}", *addons.notes):
                ctx.notify(cluster, note)
        self._tried.discard(cluster.metadata.uid)
        del cluster.metadata.annotations[_DUE]
        await ctx.objects.save(cluster)


def _is_new(cluster: Cluster, objects: Objects) -> bool:
    """Not stored by `azkube apply`, which has chosen already, and not built by anybody yet."""
    if cluster.status.phase or APPLIED_FIELDS in cluster.metadata.annotations:
        return False
    kubeconfig = labels.secret_name(cluster.name, "kubeconfig")
    has_machines = any(
        body["spec"].get("providerID")
        for body in objects.members(ClusterKey(cluster.namespace, cluster.name))
        if body["kind"] == "Machine"
    )
    return not (
        is_adopted(cluster) or has_machines or objects.peek(Secret, cluster.namespace, kubeconfig)
    )


def _wishes(cluster: Cluster) -> tuple[bool, str | None]:
    """Whether it wants default add-ons, and which CNI."""
    notes = cluster.metadata.annotations
    for name, allowed in ((DEFAULT_ADDONS, ("true", "false")), (labels.CNI, (*CNIS, NO_CNI))):
        if notes.get(name, allowed[0]) not in allowed:
            raise UserError(
                f"the annotation {name} of {cluster.ref} is {notes[name]!r}",
                fix=f"set it to {' or '.join(allowed)}, or remove it",
                reason="InvalidAnnotation",
            )
    return notes.get(DEFAULT_ADDONS) != "false", notes.get(labels.CNI)


def _plane(cluster: Cluster, objects: Objects) -> KubeadmControlPlane | None:
    reference = cluster.spec.control_plane_ref
    if reference is None or reference.kind != KubeadmControlPlane.KIND:
        return None
    return objects.peek(KubeadmControlPlane, cluster.namespace, reference.name)


async def _bequeath(cluster: Cluster, objects: Objects) -> None:
    """Have its templates and default add-ons go with it, unless something else uses them."""
    bodies = objects.cache.bodies
    parts = parts_of_clusters(bodies)
    own = parts.pop(key_of(cluster), set())
    own -= set[Key]().union(*parts.values(), *parts_of_classes(bodies).values())
    for key in sorted(key for key in own if _goes_with(cluster, bodies[key])):
        if obj := objects.get(model_for(key.kind), key.namespace, key.name):
            set_owner(obj, cluster)
            await objects.save(obj)


def _goes_with(cluster: Cluster, body: Json) -> bool:
    metadata = body["metadata"]
    if metadata.get("ownerReferences") or metadata["namespace"] != cluster.namespace:
        return False
    marks = metadata.get("labels", {})
    is_default = labels.DEFAULT_ADDON in marks and marks.get(labels.CLUSTER_NAME) == cluster.name
    return is_default or bool(body["kind"].endswith("Template"))
