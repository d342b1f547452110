"""HelmChartProxy: what Helm would refuse once the cluster is up."""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import yaml

from azkube.api.base import Json
from azkube.api.errors import UserError
from azkube.api.fields import DNS_LABEL, DNS_NAME
from azkube.api.labels import CLUSTER_NAME
from azkube.api.references import named_by
from azkube.check.rule import At, Fault, rule
from azkube.check.world import World

if TYPE_CHECKING:
    from azkube.api.helm import HelmChartProxy

_LONGEST_RELEASE = 53
_KNOWN_LATER = re.compile(r"\.(status|uid|id|creationTimestamp)\b")


def _charts(world: World) -> "list[HelmChartProxy]":
    return world.all_named("HelmChartProxy")


@rule("invalid-helm-chart", on=_charts)
def invalid_helm_chart(chart: "HelmChartProxy", world: World) -> Iterator[Fault]:
    """A Helm chart's repository, name, release name or namespace is one that Helm refuses.

    The failure would otherwise come only once the cluster is up.
    """
    spec, at = chart.spec, At(chart) / "spec"
    letters = "lower-case letters, digits and '-'"
    # The address is not quoted: it may hold a password.
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*://[^/\s]+\S*", spec.repo_url):
        yield Fault(at / "repoURL", "it is not a URL", "start it with https:// or oci://")
    if not re.fullmatch(r"\S+", spec.chart_name):
        cause = f"{spec.chart_name!r} is not the name of a chart"
        yield Fault(at / "chartName", cause, "name it as its repository does")
    name = spec.release_name
    if name and (len(name) > _LONGEST_RELEASE or not re.fullmatch(DNS_NAME, name)):
        cause = f"{name!r} is not the name of a release"
        yield Fault(at / "releaseName", cause, f"use up to {_LONGEST_RELEASE} {letters}")
    if len(spec.namespace) > 63 or not re.fullmatch(DNS_LABEL, spec.namespace):
        cause = f"{spec.namespace!r} is not the name of a namespace"
        yield Fault(at / "namespace", cause, f"use up to 63 {letters}")


@rule("invalid-helm-values", on=_charts)
def invalid_helm_values(chart: "HelmChartProxy", world: World) -> Iterator[Fault]:
    """A Helm chart's values are a broken Go template, or are not a YAML map.

    A template is run for each cluster that the chart selects. A field that it prints and the
    cluster lacks is a warning: Helm would be given the text `<no value>`.
    """
    text, at = chart.spec.values_template, At(chart) / "spec.valuesTemplate"
    yield from _template_faults(chart, at, world) if "{{" in text else _yaml_faults(text, at)


def _template_faults(chart: "HelmChartProxy", at: At, world: World) -> Iterator[Fault]:
    # The engine takes longer to import than a whole check of plain manifests takes to run.
    from azkube.api.go_template import NO_VALUE, TemplateError, syntax_error
    from azkube.core.chart_values import rendered, with_endpoint

    text, fix = chart.spec.values_template, "it can read .Cluster, .ControlPlane and .InfraCluster"
    if broken := syntax_error(text):
        cause = f"the values are not a Go template: {broken}"
        yield Fault(at, cause, "mend that line of them", line=broken.line)
        return
    for cluster in world.all_named("Cluster"):
        own = {CLUSTER_NAME: cluster.name, **cluster.metadata.labels}
        if cluster.namespace != chart.namespace or not chart.spec.cluster_selector.matches(own):
            continue
        parts = (cluster.spec.control_plane_ref, cluster.spec.infrastructure_ref)
        is_whole = all(ref and world.find(ref.kind, cluster.namespace, ref.name) for ref in parts)
        reads_parts = ".ControlPlane" in text or ".InfraCluster" in text
        if _KNOWN_LATER.search(text) or (reads_parts and not is_whole):
            continue
        # Once a topology has given way to its objects, only the written Cluster still has it.
        body, written = cluster.to_json(), world.origin(cluster, ())[1].to_json()
        body["spec"] = written.get("spec", {}) | body.get("spec", {})
        try:
            values = rendered(text, with_endpoint(body), _finder(world))
        except TemplateError as error:
            cause = f"the values fail for {cluster.ref}: {error}"
            yield Fault(at, cause, f"mend the template; {fix}", line=error.line)
            return
        faults = list(_yaml_faults(values, at, f" that come out for {cluster.ref}"))
        if NO_VALUE in values and not faults:
            line = values[: values.index(NO_VALUE)].count("\n") + 1
            cause = f"line {line} of the values for {cluster.ref} prints a field that is not set"
            faults = [Fault(at, cause, f"correct its name or give it a default; {fix}", "warning")]
        if faults:
            yield from faults
            return


def _finder(world: World) -> Callable[[tuple[str, str, str]], Json | None]:
    return lambda key: found.to_json() if (found := world.find(*key)) else None


def _yaml_faults(text: str, at: At, which: str = "") -> Iterator[Fault]:
    try:
        # Events, not objects: aliases stay unexpanded, and depth costs no recursion.
        events = list(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at their line {mark.line + 1}" if mark else ""
        yield Fault(
            at, f"the values{which} are not YAML{where}", "correct the indentation or quoting"
        )
        return
    top = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
    is_null = isinstance(top, yaml.ScalarEvent) and top.value in ("", "~", "null")
    if top and not is_null and not isinstance(top, yaml.MappingStartEvent):
        yield Fault(at, f"the values{which} are not a map", "write them as `key: value` lines")


@rule("unusable-helm-secret", on=_charts)
def unusable_helm_secret(chart: "HelmChartProxy", world: World) -> Iterator[Fault]:
    """The Secret with a Helm chart's registry login or CA lacks its key, or holds something else.

    The failure would otherwise come only once the cluster is up.
    """
    named = list(named_by(chart.to_json()))
    if named and all(world.find(each.kind, each.namespace, each.name) for each in named):
        from azkube.core.chart_values import release_of, with_access

        try:
            with_access(release_of(chart), chart, _finder(world))
        except UserError as error:
            path = error.field.partition(f"{chart.ref} ")[2] or "spec"
            yield Fault(At(chart) / path, error.cause, error.fix)


@rule("duplicate-helm-release", on=_charts, severity="warning")
def duplicate_helm_release(chart: "HelmChartProxy", world: World) -> Iterator[Fault]:
    """Two Helm charts install a release of one name into the same clusters and namespace.

    Each would overwrite the other.
    """
    first = world.derived(_first_of_release)[_release(chart)]
    if chart.spec.release_name and first is not chart:
        cause = f"{first.ref} installs {chart.spec.release_name!r} into the same clusters"
        yield Fault(At(chart) / "spec.releaseName", cause, "rename the release, or remove one")


def _release(chart: "HelmChartProxy") -> tuple[str, ...]:
    spec = chart.spec
    return chart.namespace, spec.cluster_selector.as_text(), spec.namespace, spec.release_name


def _first_of_release(world: World) -> "dict[tuple[str, ...], HelmChartProxy]":
    return {_release(chart): chart for chart in reversed(_charts(world))}
