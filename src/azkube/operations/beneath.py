"""What a command leaves to upstream Cluster API, where that runs above azkube."""

from collections.abc import Iterable

from azkube.api.errors import UserError
from azkube.operations.references import Bodies, parts_of_clusters
from azkube.operations.topologies import with_topology
from azkube.store.protocol import Key

_NO_INSTALLER = (
    "beneath Cluster API azkube installs no chart: the HelmChartProxy objects take effect only if "
    "its Helm add-on provider runs, as after `clusterctl init --addon helm`"
)


def refused_topology(
    clusters: Iterable[Key], written: Iterable[Key], bodies: Bodies
) -> UserError | None:
    """A command stores the objects that a topology stands for, and so would upstream."""
    classes = sorted(key for key in written if key.kind == "ClusterClass")
    found = [*with_topology(clusters, bodies), *classes]
    if not found:
        return None
    return UserError(
        f"azkube's commands cannot change {found[0]}",
        cause="beneath Cluster API, upstream's controllers run classes and topologies",
        state="nothing was changed",
        fix="use `kubectl apply` or `kubectl edit`; a version and the counts are in the "
        "Cluster's spec.topology",
    )


def chart_notes(clusters: Iterable[Key], bodies: Bodies) -> list[str]:
    """Without it, a command would wait for Nodes that get no cloud provider, and not say why."""
    kinds = {key.kind for parts in parts_of_clusters(bodies, clusters).values() for key in parts}
    return [_NO_INSTALLER] if "HelmChartProxy" in kinds and "HelmReleaseProxy" not in kinds else []
