"""CustomResourceDefinitions, made from the models, under upstream's names."""

from collections.abc import Iterable

from azkube.api.base import Json
from azkube.api.kinds import BOOTSTRAP, CONTROL_PLANE, INFRASTRUCTURE, KINDS, Kind
from azkube.manager.install.columns import printer_columns
from azkube.manager.install.names import metadata
from azkube.manager.install.structural import KEEP, structural_schemas

CUSTOM_KINDS = tuple(kind for kind in KINDS if kind.group)
PROVIDER_KINDS = tuple(kind for kind in KINDS if kind.group == INFRASTRUCTURE)

_SCALED = {"KubeadmControlPlane", "MachineDeployment", "MachineSet", "MachinePool"}


def crds(kinds: Iterable[Kind] = CUSTOM_KINDS, *, conversion: Json | None = None) -> list[Json]:
    """`conversion` is the `clientConfig` of the webhook, for the kinds whose versions differ."""
    kinds = tuple(kinds)
    schemas = structural_schemas([kind.model(each) for kind in kinds for each in kind.versions])
    made = []
    for kind in kinds:
        spec: Json = {
            "group": kind.group,
            "names": _names(kind),
            "scope": "Namespaced",
            "versions": [
                _version(kind, version, schemas[kind.model(version)])
                for version in sorted(kind.versions)
            ],
        }
        if conversion and is_converted(kind):
            webhook = {"conversionReviewVersions": ["v1"], "clientConfig": dict(conversion)}
            spec["conversion"] = {"strategy": "Webhook", "webhook": webhook}
        made.append(
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": metadata(crd_name(kind), labels=_labels(kind)),
                "spec": spec,
            }
        )
    return made


def crd_name(kind: Kind) -> str:
    return f"{kind.plural}.{kind.group}"


def is_converted(kind: Kind) -> bool:
    """The two versions of an AzureASOManaged kind have the same fields."""
    return len(kind.versions) > 1 and kind.group != INFRASTRUCTURE


def has_status(kind: Kind) -> bool:
    """Whether the status is a subresource, and so is written apart from the rest."""
    if kind.name.endswith("Template"):
        return kind.name == "AzureMachineTemplate"
    return kind.name != "MachineDrainRule"


def _names(kind: Kind) -> Json:
    names: Json = {
        "kind": kind.name,
        "listKind": f"{kind.name}List",
        "plural": kind.plural,
        "singular": kind.name.lower(),
    }
    if kind.short_names:
        names["shortNames"] = list(kind.short_names)
    if not kind.name.startswith(("AzureASO", "Helm")):
        names["categories"] = ["cluster-api"]
    return names


def _labels(kind: Kind) -> Json:
    """Cluster API finds here which of a provider's versions speaks which of its contracts."""
    labels = {}
    if kind.group == INFRASTRUCTURE:
        labels = {"cluster.x-k8s.io/v1beta1": kind.hub, "cluster.x-k8s.io/v1beta2": kind.hub}
    elif kind.group in (BOOTSTRAP, CONTROL_PLANE):
        labels = {f"cluster.x-k8s.io/{version}": version for version in sorted(kind.versions)}
    if kind.name == "AzureClusterIdentity":  # No Cluster owns it, yet it must move with them.
        labels["clusterctl.cluster.x-k8s.io/move-hierarchy"] = "true"
    return labels


def _version(kind: Kind, version: str, schema: Json) -> Json:
    served: Json = {
        "name": version,
        "served": True,
        "storage": version == kind.hub,
        "schema": {"openAPIV3Schema": schema},
    }
    if has_status(kind):
        # Only the hub's status has a model. Conversion makes the others in upstream's shape.
        if version != kind.hub or "status" not in schema["properties"]:
            schema["properties"]["status"] = {"type": "object", KEEP: True}
        served["subresources"] = {"status": {}}
    if kind.name in _SCALED:
        scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
        if kind.name != "MachinePool":
            scale["labelSelectorPath"] = ".status.selector"
        served["subresources"]["scale"] = scale
    if columns := printer_columns(kind.name, version):
        served["additionalPrinterColumns"] = columns
    return served
