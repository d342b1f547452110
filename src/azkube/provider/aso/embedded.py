"""The Azure Service Operator objects in `spec.resources`, and what is refused in them. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from azkube.api.azure.aso import (
    AzureASOManagedCluster,
    AzureASOManagedControlPlane,
    AzureASOManagedMachinePool,
)
from azkube.api.base import Json
from azkube.api.paths import dig_dotted as dig
from azkube.api.refusal import Refusal
from azkube.arm.ids import ResourceId

Holder = AzureASOManagedCluster | AzureASOManagedControlPlane | AzureASOManagedMachinePool

GROUP = "ResourceGroup"
CLUSTER = "ManagedCluster"
POOL = "ManagedClustersAgentPool"
CREDENTIAL_FROM = "serviceoperator.azure.com/credential-from"
_POLICY = "serviceoperator.azure.com/reconcile-policy"
_DETACH = "detach-on-delete"
_VERSION = re.compile(r"v(?:1api)?(\d{4})(\d\d)(\d\d)(preview)?")


@dataclass(frozen=True)
class Shape:
    group: str
    holder: type[Holder]
    """What may embed it. Holders are made in order, and deleted in the reverse."""
    owner: str = ""
    type: str = ""
    """ARM's type; for a nested resource, only its last part."""
    outer: tuple[str, ...] = ()
    """The fields that stand beside `properties`."""


_AKS, _NETWORK = "containerservice.azure.com", "network.azure.com"
_PLACED = ("location", "tags", "extendedLocation")
SHAPES = {
    GROUP: Shape("resources.azure.com", AzureASOManagedCluster, outer=(*_PLACED, "managedBy")),
    "VirtualNetwork": Shape(
        _NETWORK, AzureASOManagedCluster, GROUP, "Microsoft.Network/virtualNetworks", _PLACED
    ),
    "VirtualNetworksSubnet": Shape(_NETWORK, AzureASOManagedCluster, "VirtualNetwork", "subnets"),
    CLUSTER: Shape(
        _AKS,
        AzureASOManagedControlPlane,
        GROUP,
        "Microsoft.ContainerService/managedClusters",
        (*_PLACED, "identity", "sku", "kind"),
    ),
    "MaintenanceConfiguration": Shape(
        _AKS, AzureASOManagedControlPlane, CLUSTER, "maintenanceConfigurations"
    ),
    POOL: Shape(_AKS, AzureASOManagedMachinePool, CLUSTER, "agentPools"),
}
# Where the operator puts what it learns from a ManagedCluster.
_EXPORTS = ("secrets.adminCredentials", "secrets.userCredentials", "configMaps.oidcIssuerProfile")
_NEEDS_ONE = {AzureASOManagedControlPlane: CLUSTER, AzureASOManagedMachinePool: POOL}
# Maps whose keys are the person's own words.
FREE_MAPS = ("tags", "nodeLabels", "config")


@dataclass(frozen=True)
class Embedded:
    holder: Holder
    index: int

    @property
    def body(self) -> Json:
        return self.holder.spec.resources[self.index]

    @property
    def path(self) -> str:
        return f"spec.resources[{self.index}]"

    @property
    def kind(self) -> str:
        return self.text("kind")

    @property
    def name(self) -> str:
        return self.text("metadata.name")

    @property
    def azure_name(self) -> str:
        return self.text("spec.azureName") or self.name

    @property
    def api_version(self) -> str | None:
        """ARM's, from the operator's: `v1api20240902preview` is `2024-09-02-preview`."""
        found = _VERSION.fullmatch(self.text("apiVersion").partition("/")[2])
        return "-".join(filter(None, found.groups())) if found else None

    @property
    def is_only_read(self) -> bool:
        return self.annotation(_POLICY) == "skip"

    @property
    def is_detached(self) -> bool:
        return self.annotation(_POLICY) == _DETACH

    def text(self, path: str) -> str:
        value = dig(self.body, path)
        return value if isinstance(value, str) else ""

    def annotation(self, key: str) -> str:
        annotations = dig(self.body, "metadata.annotations")
        return str(annotations.get(key) or "") if isinstance(annotations, dict) else ""

    def refusal(self, path: str, cause: str, fix: str) -> Refusal:
        return Refusal(f"{self.path}.{path}", cause, fix)


def embedded(holder: Holder, kind: str | None = None) -> list[Embedded]:
    found = (Embedded(holder, index) for index in range(len(holder.spec.resources)))
    return [each for each in found if kind in (None, each.kind)]


def refused_fields(holder: Holder) -> list[Refusal]:
    found = [refusal for each in embedded(holder) for refusal in _refused(each)]
    if (kind := _NEEDS_ONE.get(type(holder))) and len(embedded(holder, kind)) != 1:
        found.append(Refusal("spec.resources", f"it must embed one {kind}", "give exactly one"))
    return found


def refused_edits(old: Holder, new: Holder) -> Iterator[Refusal]:
    """What would give the cluster another id, and so delete the one that runs, or move a pool."""
    for kind in (CLUSTER, POOL):
        for before, after in zip(embedded(old, kind), embedded(new, kind), strict=False):
            fix = "put it back"
            if kind == CLUSTER and before.azure_name.lower() != after.azure_name.lower():
                cause = f"it is {before.azure_name} in Azure, which renames nothing"
                yield after.refusal("spec.azureName", cause, fix)
            if dig(before.body, "spec.owner") != dig(after.body, "spec.owner"):
                yield after.refusal("spec.owner", f"a {kind} cannot move", fix)


def _refused(each: Embedded) -> Iterator[Refusal]:
    shape, group = SHAPES.get(each.kind), each.text("apiVersion").partition("/")[0]
    if shape is None or shape.group != group:
        cause = f"azkube does not run the embedded kind {each.kind!r} of {group!r}"
        fix = f"make it by other means, and refer to it by armId; these run: {', '.join(SHAPES)}"
        yield each.refusal("kind", cause, fix)
        return
    if not isinstance(each.holder, shape.holder):
        cause = f"a {each.kind} is not run from an {each.holder.KIND}"
        yield each.refusal("kind", cause, f"move it to the {shape.holder.KIND}")
    if each.api_version is None:
        fix = f"write it as in {group}/v1api20240901"
        yield each.refusal("apiVersion", "it names no version of Azure's API", fix)
    if "/" in each.azure_name or each.azure_name in ("", ".", ".."):
        path = "spec.azureName" if each.text("spec.azureName") else "metadata.name"
        cause = f"{each.azure_name!r} cannot be the name of anything in Azure"
        yield each.refusal(path, cause, "give a name, with no slash")
    if not isinstance(spec := each.body.get("spec"), dict):
        yield each.refusal("spec", "it is not a map", "give the resource's fields")
        return
    if shape.owner and not (each.text("spec.owner.name") or each.text("spec.owner.armId")):
        yield each.refusal("spec.owner", "it has no owner", f"name its {shape.owner}")
    yield from _refused_annotations(each, is_borrowable=shape.holder is AzureASOManagedCluster)
    yield from _refused_exports(each, spec.get("operatorSpec"), "")
    yield from _refused_values(each, spec, "spec")


def _refused_annotations(each: Embedded, *, is_borrowable: bool) -> Iterator[Refusal]:
    allowed = {
        _POLICY: ("manage", _DETACH, "skip") if is_borrowable else ("manage", _DETACH),
        # What is there already is only read if it is a group or a network, or else adopted.
        f"{_POLICY}-if-exists": ("skip", _DETACH) if is_borrowable else ("manage",),
    }
    for key, policies in allowed.items():
        if (policy := each.annotation(key)) not in ("", *policies):
            cause = f"the reconcile policy {policy} is not supported on a {each.kind}"
            yield each.refusal(f"metadata.annotations.{key}", cause, f"use {' or '.join(policies)}")
    if "/" in each.annotation(CREDENTIAL_FROM):
        cause = "the Secret must be in the namespace of the cluster"
        yield each.refusal(f"metadata.annotations.{CREDENTIAL_FROM}", cause, "give its name alone")


def _refused_exports(each: Embedded, value: Any, path: str) -> Iterator[Refusal]:
    at = f"spec.operatorSpec.{path}".rstrip(".")
    if each.kind == CLUSTER and path in _EXPORTS:
        if value is not None and not (each.text(f"{at}.name") and each.text(f"{at}.key")):
            yield each.refusal(at, "it needs a name and a key", "give both")
    elif isinstance(value, dict) and "." not in path:
        for key, item in value.items():
            yield from _refused_exports(each, item, f"{path}.{key}".lstrip("."))
    elif value:
        cause = f"of operatorSpec, only a {CLUSTER}'s {', '.join(_EXPORTS)} are supported"
        yield each.refusal(at, cause, "remove it")


def _refused_values(each: Embedded, value: Any, path: str) -> Iterator[Refusal]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _refused_values(each, item, f"{path}[{index}]")
    elif isinstance(value, dict) and path.rpartition(".")[2] not in FREE_MAPS:
        for key, item in value.items():
            if str(key).endswith("FromConfig"):
                cause = "values are not taken from ConfigMaps"
                yield each.refusal(f"{path}.{key}", cause, "write the value itself")
            elif key == "armId":
                try:
                    ResourceId(str(item))
                except ValueError as error:
                    yield each.refusal(f"{path}.{key}", str(error), "correct it")
            else:
                yield from _refused_values(each, item, f"{path}.{key}")
