"""Asking a cluster how its add-ons run: pods that cannot start, and Nodes that wait for them."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field

from azkube.api.errors import TransientError, UserError
from azkube.api.kubernetes import Secret
from azkube.api.labels import secret_name
from azkube.api.paths import dig
from azkube.core.addon_detection import Brought
from azkube.core.symptoms import lacks_cloud_provider, lacks_network
from azkube.operations.describe import AddonReport, PodTrouble, WaitingNodes
from azkube.operations.references import Bodies, parts_of_clusters, references
from azkube.store.protocol import Json, Key
from azkube.workload.client import Workload, Workloads
from azkube.workload.pod_troubles import UNSCHEDULABLE, troubles

_PATIENCE = 5
_KINDS = {
    "DaemonSet": "apps/v1",
    "Deployment": "apps/v1",
    "StatefulSet": "apps/v1",
    "Job": "batch/v1",
}
_SYSTEM = "kube-system"
_OPERATED = {"tigera-operator": ("calico-system", "calico-apiserver")}
"""Where a chart's operator puts pods that Helm knows nothing of."""


@dataclass
class _Owners:
    """Which add-on a pod is of: by the workload that selects it, or else by its namespace."""

    selectors: list[tuple[str, Json, str]] = field(default_factory=list)
    namespaces: dict[str, str] = field(default_factory=lambda: {_SYSTEM: _SYSTEM})

    def add(self, workload: Json, addon: str) -> None:
        if labels := dig(workload, "spec", "template", "metadata", "labels"):
            self.selectors.append(
                (workload["metadata"].get("namespace") or "default", labels, addon)
            )

    def of(self, pod: Json) -> str | None:
        namespace, held = pod["metadata"]["namespace"], pod["metadata"].get("labels") or {}
        for place, labels, addon in self.selectors:
            if place == namespace and isinstance(labels, dict) and labels.items() <= held.items():
                return addon
        return self.namespaces.get(namespace)


async def look_from_outside(cluster: Key, bodies: Bodies, proxy: str | None) -> AddonReport:
    async with Workloads(proxy) as workloads:
        return await look(cluster, bodies, workloads)


async def look(cluster: Key, bodies: Bodies, workloads: Workloads) -> AddonReport:
    """It never fails, and takes a few seconds at most."""
    secret = bodies.get(Key("Secret", cluster.namespace, secret_name(cluster.name, "kubeconfig")))
    try:
        workload = workloads.connect((secret and Secret.from_json(secret).text("value")) or "")
        async with asyncio.timeout(_PATIENCE):
            nodes = await workload.list("v1", "Node")
            pods = await _pods_in_trouble(workload, cluster, bodies)
    except TimeoutError:
        return AddonReport(unknown=f"its API did not answer in {_PATIENCE} seconds")
    except TransientError as error:
        return AddonReport(unknown=str(error))
    except UserError as error:
        return AddonReport(unknown=": ".join(filter(None, (error.what, error.cause))))
    waiting = list(_waiting(nodes, cluster, bodies))
    # While Nodes wait, CoreDNS has nowhere to go, through no fault of its own.
    shown = [p for p in pods if not (waiting and (p.addon, p.reason) == (_SYSTEM, UNSCHEDULABLE))]
    return AddonReport(shown, waiting)


async def _pods_in_trouble(workload: Workload, cluster: Key, bodies: Bodies) -> list[PodTrouble]:
    owners = await _owners(workload, cluster, bodies)
    namespaces = sorted({*owners.namespaces, *(place for place, _, _ in owners.selectors)})
    lists = await asyncio.gather(*(workload.list("v1", "Pod", each) for each in namespaces))
    found: dict[tuple[str, ...], PodTrouble] = {}
    for pod in (pod for pods in lists for pod in pods):
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        for each in troubles(pod):
            if addon := owners.of(pod):
                first = PodTrouble(addon, namespace, [], each.reason, each.image, each.message)
                names = found.setdefault((addon, namespace, each.reason, each.image), first).pods
                names += [name] * (name not in names)
    return [found[key] for key in sorted(found)]


async def _owners(workload: Workload, cluster: Key, bodies: Bodies) -> _Owners:
    owners, releases = _Owners(), {}
    for key in sorted(parts_of_clusters(bodies, [cluster]).get(cluster, ())):
        spec = bodies[key].get("spec", {})
        if key.kind == "HelmReleaseProxy":
            namespace, name = (
                spec.get("namespace") or "default",
                spec.get("releaseName") or key.name,
            )
            releases[namespace, name] = chart = spec["chartName"]
            for each in {namespace, *_OPERATED.get(chart, ())} - {"default"}:
                owners.namespaces.setdefault(each, chart)
        elif key.kind == "ClusterResourceSet":
            from azkube.operations.addon_check import held_by

            for held in held_by(bodies[key], bodies):
                owners.add(held, key.name)
    by_helm = {"app.kubernetes.io/managed-by": "Helm"}
    asked = (workload.list(api, kind, labels=by_helm) for kind, api in _KINDS.items() if releases)
    for held in (held for items in await asyncio.gather(*asked) for held in items):
        notes = held["metadata"].get("annotations") or {}
        release = (
            notes.get("meta.helm.sh/release-namespace"),
            notes.get("meta.helm.sh/release-name"),
        )
        if release in releases:
            owners.add(held, releases[release])
    return owners


def _waiting(nodes: list[Json], cluster: Key, bodies: Bodies) -> Iterator[WaitingNodes]:
    planes = (key for _, key in references(bodies[cluster]) if key.kind == "KubeadmControlPlane")
    if (plane := bodies.get(next(planes, cluster))) is None or plane["kind"] == "Cluster":
        return  # AKS brings both.
    brought = Brought(bodies[cluster], plane, list(bodies.values()))
    for need, lacks, source in (
        ("cloud provider", lacks_cloud_provider, brought.cloud_provider),
        ("CNI", lacks_network, brought.cni),
    ):
        if names := sorted(node["metadata"]["name"] for node in nodes if lacks(node)):
            yield WaitingNodes(need, names, source())
