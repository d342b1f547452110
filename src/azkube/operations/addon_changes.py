"""What a plan does to the add-ons of a cluster, the default ones and people's own alike."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from azkube.api.cluster import Cluster
from azkube.api.labels import (
    CLUSTER_NAME,
    DEFAULT_ADDON,
    HELM_CHART_PROXY_NAME,
    PAUSED,
    LabelSelector,
    name_as_value,
)
from azkube.api.paths import dig
from azkube.operations.references import Bodies
from azkube.operations.state import annotated, is_paused
from azkube.runtime.cache import cluster_key
from azkube.runtime.reading import read
from azkube.store.protocol import Json, Key

_NO_VERSION = "latest"
_OF_A_RELEASE = ("clusterRef", "values", "releaseName")


@dataclass(frozen=True)
class AddonChange:
    action: Literal["install", "upgrade", "remove"]
    cluster: str
    key: Key
    chart: str | None
    """None for a ClusterResourceSet, which has no versions either."""
    before: str | None
    after: str | None
    images: tuple[str, str] | None = None
    """The tag before and after, where the default cloud provider's values change it."""

    def to_json(self) -> Json:
        data: Json = {"action": self.action, "cluster": self.cluster, **self.key._asdict()}
        data |= {"chart": self.chart, "from": self.before, "to": self.after}
        return data | {
            "images": self.images and dict(zip(("from", "to"), self.images, strict=True))
        }


def addon_changes(
    cluster: Key, stored: Bodies, wanted: Bodies, pruned: Collection[Key]
) -> Iterator[AddonChange]:
    then = _selecting(cluster, stored)
    now = {key: body for key, body in _selecting(cluster, wanted).items() if key not in pruned}
    for key in now | then:
        old, new = then.get(key), now.get(key)
        action: Literal["install", "upgrade", "remove"]
        if new and is_paused(new):
            continue
        if old and new and (is_paused(old) or is_paused(stored[cluster])):
            old = _last_given(old, cluster, stored)
        if old is None:
            action = "install"
        elif new is None:
            if key.kind != "HelmChartProxy" or _is_once(old):
                continue  # What it put in the cluster stays there.
            action = "remove"
        elif _effect(old, cluster, stored) != _effect(new, cluster, wanted):
            action = "upgrade"
        else:
            continue
        chart = dig(new or old, "spec", "chartName")
        versions = (_version(old), _version(new)) if chart else (None, None)
        tags = _image_tag(old), _image_tag(new)
        images = tags if all(tags) and tags[0] != tags[1] else None
        yield AddonChange(action, cluster.name, key, chart, *versions, images)


def _selecting(cluster: Key, bodies: Bodies) -> dict[Key, Json]:
    if cluster not in bodies:
        return {}
    labels = {CLUSTER_NAME: cluster.name, **bodies[cluster]["metadata"].get("labels", {})}
    found = {}
    for key, body in bodies.items():
        if key.kind in ("HelmChartProxy", "ClusterResourceSet") and key[1] == cluster.namespace:
            selector = LabelSelector.model_validate(body["spec"].get("clusterSelector", {}))
            # An empty selector is every cluster for a chart, and none for a resource set.
            if key.kind == "HelmChartProxy" if selector.is_empty else selector.matches(labels):
                found[key] = body
    return found


def _last_given(body: Json, cluster: Key, stored: Bodies) -> Json | None:
    """A paused add-on as the cluster last had it, since edits were stored but not carried out."""
    name = body["metadata"]["name"]
    if body["kind"] == "ClusterResourceSet":
        from azkube.api.resource_set import ClusterResourceSet
        from azkube.core.resource_sets import due

        sets = [ClusterResourceSet.from_json(annotated(body, PAUSED, None))]
        work = list(due(Cluster.from_json(stored[cluster]), sets, stored.get))
        if any(each.is_new for each in work):
            return None
        return body | {"spec": body["spec"] | {"resources": []}} if work else body
    for key, held in stored.items():
        owner = dig(held, "metadata", "labels", HELM_CHART_PROXY_NAME)
        is_ours = key.kind == "HelmReleaseProxy" and cluster_key(held) == cluster[1:]
        if is_ours and owner == name_as_value(name):
            spec = {k: v for k, v in held["spec"].items() if k not in _OF_A_RELEASE}
            spec |= {k: v for k, v in body["spec"].items() if k == "releaseName"}
            return body | {"spec": spec | {"valuesTemplate": held["spec"].get("values", "")}}
    return None


def _is_once(body: Json) -> bool:
    if body["kind"] == "HelmChartProxy":
        return bool(body["spec"].get("reconcileStrategy") == "InstallOnce")
    return bool(body["spec"].get("strategy") != "Reconcile")


def _effect(body: Json, cluster: Key, bodies: Bodies) -> object:
    """All that reaches the cluster again when it changes."""
    spec, namespace = body["spec"], body["metadata"]["namespace"]
    if body["kind"] == "HelmChartProxy":
        if _is_once(body):
            return None
        from azkube.api.defaults import with_defaults
        from azkube.api.go_template import TemplateError
        from azkube.api.helm import HelmChartProxy
        from azkube.core.chart_values import rendered, with_endpoint

        # What kubectl stored with no webhook before it lacks the defaults.
        chart = read(HelmChartProxy, body | {"spec": spec | {"clusterSelector": {}}})
        spec = with_defaults(chart).to_json()["spec"]
        values = spec.get("valuesTemplate", "")
        with suppress(TemplateError):  # The check reports that.
            values = rendered(values, with_endpoint(bodies[cluster]), bodies.get)
        return {**spec, "valuesTemplate": values}
    keys = [Key(each["kind"], namespace, each["name"]) for each in spec.get("resources", [])]
    return {key: None if _is_once(body) else dig(bodies.get(key), "data") for key in keys}


def _version(proxy: Json | None) -> str | None:
    return None if proxy is None else proxy["spec"].get("version") or _NO_VERSION


def _image_tag(proxy: Json | None) -> str:
    if not dig(proxy, "metadata", "labels", DEFAULT_ADDON):
        return ""
    found = re.search(r"imageTag: *\W?(v[\d.]+)", dig(proxy, "spec", "valuesTemplate") or "")
    return found[1] if found else ""
