"""Add-ons: a HelmReleaseProxy for each HelmChartProxy that selects a cluster, and its install."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from azkube.api import labels
from azkube.api.base import ObjectMeta
from azkube.api.cluster import Cluster
from azkube.api.common import ObjectReference
from azkube.api.errors import UserError, as_one
from azkube.api.helm import ChartSpec, HelmChartProxy, HelmReleaseProxy, HelmReleaseProxySpec
from azkube.api.labels import name_as_value
from azkube.core import naming
from azkube.core.chart_values import release_of as release_of
from azkube.core.chart_values import values_for, with_access
from azkube.core.connections import Connections
from azkube.core.default_addons import CNIS
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting
from azkube.runtime.objects import Objects, set_owner
from azkube.workload.cni import installed_cni
from azkube.workload.helm import Installer, Release

INSTALLED = "azkube.io/installed"
"""A hash of the spec that was last installed. Empty from just before the first try."""


def charts_for(cluster: Cluster, objects: Objects) -> list[HelmChartProxy]:
    cluster_labels = {labels.CLUSTER_NAME: cluster.name, **cluster.metadata.labels}
    return [
        chart
        for chart in objects.addons_near(HelmChartProxy, cluster)
        if chart.spec.cluster_selector.matches(cluster_labels)
    ]


async def select(cluster: Cluster, ctx: Context) -> UserError | None:
    """Give the cluster the releases that charts ask for, and take away the others.

    A chart whose values cannot be worked out keeps the release it has. That is returned as a
    fault once the API server answers; until then, what the values read may be still to come.
    """
    scope, faults = (cluster.namespace, cluster.name), []
    held = {each.name: each for each in ctx.objects.list(HelmReleaseProxy, *scope)}
    for chart in charts_for(cluster, ctx.objects):
        stored = release_for(chart, cluster, held.values())
        held.pop(stored.name if stored else "", None)
        if labels.PAUSED in chart.metadata.annotations:
            continue
        try:
            values = values_for(chart, cluster.to_json(), ctx.objects.body)
        except UserError as error:
            faults.append(error)
            continue
        wanted = release_proxy(chart, cluster, values, stored)
        if stored is None:
            await ctx.objects.create(wanted)
        elif wanted.spec != stored.spec:
            await ctx.objects.edit(stored, partial(_set_spec, wanted.spec))
    for stored in held.values():
        if labels.HELM_CHART_PROXY_NAME in stored.metadata.labels:
            await ctx.objects.delete(stored)
    has_started = cluster.status.initialization.control_plane_initialized
    return as_one(faults) if faults and has_started else None


def _set_spec(spec: HelmReleaseProxySpec, proxy: HelmReleaseProxy) -> None:
    proxy.spec = spec


def _release_proxy_name(chart: HelmChartProxy, cluster: Cluster) -> str:
    return naming.suffixed(chart.name, naming.suffix(chart.name, cluster.name))


def release_for(
    chart: HelmChartProxy, cluster: Cluster, held: Iterable[HelmReleaseProxy]
) -> HelmReleaseProxy | None:
    """Ours, or else the one that upstream made under a name of its own."""
    name, mark = _release_proxy_name(chart, cluster), name_as_value(chart.name)
    found = (
        each
        for each in held
        if each.name == name or each.metadata.labels.get(labels.HELM_CHART_PROXY_NAME) == mark
    )
    return min(found, key=lambda each: each.name != name, default=None)


def release_proxy(
    chart: HelmChartProxy, cluster: Cluster, values: str, stored: HelmReleaseProxy | None
) -> HelmReleaseProxy:
    own = {
        labels.CLUSTER_NAME: cluster.name,
        labels.HELM_CHART_PROXY_NAME: name_as_value(chart.name),
    }
    if default := chart.metadata.labels.get(labels.DEFAULT_ADDON):
        own[labels.DEFAULT_ADDON] = default
    shared = {field: getattr(chart.spec, field) for field in ChartSpec.model_fields}
    name, release_name = _release_proxy_name(chart, cluster), release_of(chart).name
    if stored and stored.name != name and not chart.spec.release_name:
        release_name = stored.spec.release_name or release_name  # Upstream has made one up.
    release = HelmReleaseProxy(
        metadata=ObjectMeta(name=name, namespace=cluster.namespace, labels=own),
        spec=HelmReleaseProxySpec(
            **{**shared, "release_name": release_name},
            values=values,
            cluster_ref=ObjectReference(
                api_version=cluster.api_version(),
                kind=cluster.KIND,
                name=cluster.name,
                namespace=cluster.namespace,
            ),
        ),
    )
    set_owner(release, cluster, controller=True)
    return release


@dataclass(frozen=True)
class ReleaseController:
    connections: Connections
    installer: Installer

    async def reconcile(self, proxy: HelmReleaseProxy, ctx: Context) -> Outcome:
        cluster = ctx.objects.cluster_of(proxy)
        if cluster is None or not cluster.status.initialization.control_plane_initialized:
            return Waiting("WaitingForControlPlane", "waiting for the API server")
        release, annotations = release_of(proxy), proxy.metadata.annotations
        installed, wanted = annotations.get(INSTALLED), naming.digest(proxy.spec.to_json())[:16]
        if installed and proxy.spec.reconcile_strategy == "InstallOnce":
            return Done("installed once")
        if installed != wanted:
            workload = self.connections.to(cluster, ctx)
            is_our_cni = proxy.metadata.labels.get(labels.DEFAULT_ADDON) in CNIS
            if installed is None and is_our_cni and (cni := await installed_cni(workload)):
                return Done(f"left out: the cluster has a CNI already ({cni})")
            release = with_access(release, proxy, ctx.objects.body)
            annotations.setdefault(INSTALLED, "")
            await ctx.report(proxy, "Installing", f"installing {_label(release)}")
            await self.installer.install(release, workload)
            annotations[INSTALLED] = wanted
            proxy.status.revision = (proxy.status.revision or 0) + 1
        proxy.status.status = "deployed"
        return Done(_label(release))

    async def finalize(self, proxy: HelmReleaseProxy, ctx: Context) -> Outcome:
        cluster = ctx.objects.cluster_of(proxy)
        lives_on = cluster is not None and not cluster.metadata.deletion_timestamp
        tried = INSTALLED in proxy.metadata.annotations
        stays = proxy.spec.reconcile_strategy == "InstallOnce"
        if cluster and lives_on and tried and not (stays or _has_heir(proxy, cluster, ctx.objects)):
            await self.installer.uninstall(release_of(proxy), self.connections.to(cluster, ctx))
        return Done()


def _has_heir(proxy: HelmReleaseProxy, cluster: Cluster, objects: Objects) -> bool:
    """Whether another proxy now has this release, as after a HelmChartProxy was renamed."""
    return any(
        (each.spec.release_name, each.spec.namespace)
        == (proxy.spec.release_name, proxy.spec.namespace)
        for each in objects.list(HelmReleaseProxy, cluster.namespace, cluster.name)
        if not each.metadata.deletion_timestamp
    )


def _label(release: Release) -> str:
    return f"{release.chart} {release.version or ''}".strip()


def controller(connections: Connections, installer: Installer) -> Controller[HelmReleaseProxy]:
    own = ReleaseController(connections, installer)
    return Controller(
        HelmReleaseProxy, own.reconcile, own.finalize, labels.HELM_RELEASE_PROXY_FINALIZER
    )
