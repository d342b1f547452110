"""Machines that upstream's controllers made: each is up to date if it is so by upstream's rules."""

from contextlib import suppress
from typing import Any

import yaml

from azkube.api import labels
from azkube.api.base import Json, Object
from azkube.api.cluster import Cluster
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.errors import UserError
from azkube.api.helm import HelmReleaseProxy, HelmReleaseProxySpec
from azkube.api.machine import Machine
from azkube.api.machine_deployment import MachineSet
from azkube.core import addons, contract, fleet, naming
from azkube.core.blueprint import REVISION, Blueprint, for_control_plane, for_machine_set
from azkube.core.chart_values import values_for
from azkube.runtime.objects import Objects

_NO_REASON_TO_ROLL = {
    *("discovery", "dns", "controlPlaneEndpoint", "controlPlaneComponentHealthCheckSeconds"),
    "ControlPlaneKubeletLocalMode",
}
_DEFAULTS = {"format": "cloud-config", "imagePullPolicy": "IfNotPresent"}


async def recognise(cluster: Cluster, objects: Objects) -> None:
    """Give a revision to every MachineSet and owned Machine that has none."""
    for each in objects.list(MachineSet, cluster.namespace, cluster.name):
        try:
            revision = for_machine_set(each, objects).revision
        except UserError:  # An earlier set may have outlived its templates.
            revision = naming.digest(each.name)[:16]
        for obj in (each, *fleet.machines_of(each, cluster.name, objects)):
            await _stamp(obj, revision, objects)
    reference = cluster.spec.control_plane_ref
    if reference and (
        plane := objects.peek(KubeadmControlPlane, cluster.namespace, reference.name)
    ):
        blueprint = for_control_plane(plane, cluster.name, objects)
        for machine in fleet.machines_of(plane, cluster.name, objects):
            if _matches(machine, blueprint, objects):
                await _stamp(machine, blueprint.revision, objects)


async def recognise_releases(cluster: Cluster, objects: Objects) -> list[str]:
    """Leave what upstream has deployed, since an unpinned chart would move on. Names the rest."""
    held, notes = objects.list(HelmReleaseProxy, cluster.namespace, cluster.name), []
    for chart in addons.charts_for(cluster, objects):
        found = addons.release_for(chart, cluster, held)
        proxy = found and objects.get(HelmReleaseProxy, found.namespace, found.name)
        if proxy and addons.INSTALLED in proxy.metadata.annotations:
            continue
        values = values_for(chart, cluster.to_json(), objects.body)
        spec = addons.release_proxy(chart, cluster, values, proxy).spec
        if proxy and proxy.status.status == "deployed" and _gist(proxy.spec) == _gist(spec):
            proxy.spec = spec
            proxy.metadata.annotations[addons.INSTALLED] = naming.digest(spec.to_json())[:16]
            await objects.save(proxy)
        else:
            notes.append(
                f"{chart.ref} will be installed or upgraded in cluster {cluster.name}: "
                "no HelmReleaseProxy shows it deployed as it is now written"
            )
    return notes


def _gist(spec: HelmReleaseProxySpec) -> list[object]:
    values: object = spec.values
    with suppress(yaml.YAMLError):
        values = yaml.safe_load(spec.values or "")
    return [spec.chart_name, spec.repo_url, spec.version or "", spec.release_name, values]


async def _stamp(obj: Object, revision: str, objects: Objects) -> None:
    await objects.edit(obj, lambda own: own.metadata.annotations.setdefault(REVISION, revision))


def _matches(machine: Machine, blueprint: Blueprint, objects: Objects) -> bool:
    """Of the infrastructure template only the name counts, since upstream's cannot be edited."""
    wanted, namespace = blueprint.spec.infrastructure_ref.name, machine.namespace
    found = contract.find(objects, machine.spec.infrastructure_ref, namespace)
    source = found.at("metadata", "annotations", labels.CLONED_FROM_NAME) if found else None
    if machine.spec.version != blueprint.spec.version or source not in (None, wanted):
        return False
    config = contract.find(objects, machine.spec.bootstrap.config_ref, namespace)
    if config is None or blueprint.bootstrap is None:
        return True
    return is_same_config(config.at("spec") or {}, blueprint.bootstrap.spec)


def is_same_config(held: Json, wanted: Json) -> bool:
    """A machine has started the cluster or joined it, and keeps only the sections for that."""
    held, wanted = _essence(held) or {}, _essence(wanted) or {}
    started = "initConfiguration" in held
    unused = {"joinConfiguration" if started else "initConfiguration"}
    if not started and "joinConfiguration" not in held:
        unused.add("joinConfiguration")
    if "clusterConfiguration" not in held:  # Earlier releases left it off those that joined.
        unused.add("clusterConfiguration")
    return all(held.get(name) == wanted.get(name) for name in {*held, *wanted} - unused)


def _essence(value: Any) -> Any:
    """None for what is empty or a default."""
    if isinstance(value, list):
        return [_essence(each) for each in value] or None
    if not isinstance(value, dict):
        return None if value == "" else value
    parts = {
        name: _essence(each)
        for name, each in value.items()
        if name not in _NO_REASON_TO_ROLL and _DEFAULTS.get(name) != each
    }
    return {name: each for name, each in parts.items() if each is not None} or None
