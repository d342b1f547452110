"""Moving a cluster's default add-ons to the versions of a later Kubernetes.

Only a version that azkube itself pins is moved, and never backwards. All else in the object stays.
"""

import re
from dataclasses import dataclass, field

from azkube.api.helm import HelmChartProxy
from azkube.api.paths import dig
from azkube.api.versions import Version
from azkube.core.addon_resources import KUBE_PROXY_IMAGE, kube_proxy_image
from azkube.core.addon_versions import VERSIONS, addon_versions
from azkube.core.chart_values import release_of
from azkube.core.default_addons import CHARTS, CLOUD_PROVIDER, DISK_CSI, KUBE_PROXY, Chart
from azkube.operations.addons import defaults_of
from azkube.operations.references import Bodies, parts_of_clusters
from azkube.store.protocol import Json, Key

_IMAGE_TAG = re.compile(r"""(?m)^( +imageTag: *["']?)([^\s"']+)""")
_KUBE_PROXY = re.compile(re.escape(KUBE_PROXY_IMAGE).replace(r"\{\}", r"v[\w.-]+"))


@dataclass
class Moves:
    early: dict[Key, Json] = field(default_factory=dict)
    """To store with the machines' version. The disk driver serves every Kubernetes, and its new
    controller needs host ports that only a new control-plane machine is sure to have free."""
    late: dict[Key, Json] = field(default_factory=dict)
    """To store once the machines are replaced."""
    notes: list[str] = field(default_factory=list)


def moved_addons(cluster: Key, bodies: Bodies, to: Version, repository: str | None) -> Moves:
    moves = Moves()
    if (to.major, to.minor) < min(VERSIONS):
        return moves
    for key, addon in defaults_of(cluster, bodies).items():
        body = bodies[key]
        if key.kind == "HelmChartProxy" and (heir := _heir(key, cluster, bodies)):
            moves.notes.append(f"{key} stays, since {heir} has taken over its release")
        elif key.kind == "HelmChartProxy" and addon in CHARTS:
            body = body | {"spec": _moved_chart(key, body["spec"], addon, to, moves.notes)}
            if repository and body != bodies[key] and _is_at_home(body, CHARTS[addon]):
                body["spec"]["repoURL"] = repository
        elif key.kind == "ConfigMap" and addon == KUBE_PROXY:
            image, data = kube_proxy_image(str(to)), body.get("data", {})
            body = body | {"data": {k: _KUBE_PROXY.sub(image, v) for k, v in data.items()}}
        if body != bodies[key]:
            (moves.early if addon == DISK_CSI else moves.late)[key] = body
    return moves


def _heir(key: Key, cluster: Key, bodies: Bodies) -> Key | None:
    """A chart of the person's own for the same release, whose values a move would overwrite."""
    places = {}
    for each in sorted(parts_of_clusters(bodies, [cluster])[cluster]):
        if each.kind == "HelmChartProxy":
            release = release_of(HelmChartProxy.from_json(bodies[each]))
            places[each] = release.namespace, release.name
    return next((each for each in places if each != key and places[each] == places[key]), None)


def _is_at_home(proxy: Json, chart: Chart) -> bool:
    return bool(dig(proxy, "spec", "repoURL") == chart.repository)


def _moved_chart(key: Key, spec: Json, addon: str, to: Version, notes: list[str]) -> Json:
    chart, target = CHARTS[addon], addon_versions((to.major, to.minor))
    if spec["chartName"] != chart.name or spec.get("reconcileStrategy") == "InstallOnce":
        notes.append(f"{key} is left as you edited it")
        return spec

    def moved(value: str, pin: str, what: str) -> str:
        ours: list[str] = [getattr(row, pin) for row in VERSIONS.values()]
        wanted: str = getattr(target, pin)
        if value in ours:
            return max(value, wanted, key=ours.index)
        note = f"{key} keeps the {what} that you chose; azkube's for Kubernetes {to} is {wanted}"
        if note not in notes:
            notes.append(note)
        return value

    spec = dict(spec)
    if version := moved(spec.get("version", ""), chart.pin, "version"):
        spec["version"] = version
    if addon == CLOUD_PROVIDER and (values := spec.get("valuesTemplate")):
        spec["valuesTemplate"] = _IMAGE_TAG.sub(
            lambda found: found[1] + moved(found[2], "cloud_provider_image", "imageTag"), values
        )
    return spec
