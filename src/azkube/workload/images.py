"""The images that some Kubernetes objects will pull. Pure, and careful: nothing validated them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from azkube.api.paths import dig

Json = dict[str, Any]

_TEMPLATE = ("spec", "template", "spec")
_POD_SPECS = {
    "Pod": ("spec",),
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
    **dict.fromkeys(
        ("DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet"),
        _TEMPLATE,
    ),
}
_OS_LABELS = ("kubernetes.io/os", "beta.kubernetes.io/os")
_USUAL_LABELS = {
    ("kubernetes.io/arch", "amd64"),
    ("beta.kubernetes.io/arch", "amd64"),
    ("node-role.kubernetes.io/control-plane", ""),
}
_FILLED_IN_LATER = ("", "auto")
"""A webhook, such as Istio's, replaces these."""


@dataclass(frozen=True)
class Use:
    image: str
    user: str
    """As `Kind/name`."""
    doubt: str = ""
    """Why it may never be pulled."""
    has_secret: bool = False
    """Whether it is pulled with a credential, to which a registry may show more."""


def uses(objects: Sequence[Json], *, has_windows: bool, is_upgrade: bool = False) -> Iterator[Use]:
    with_secrets = {_ref(each) for each in objects if each.get("imagePullSecrets")}
    for each in objects:
        hooks = set(re.findall(r"[\w-]+", _text(each, "metadata", "annotations", "helm.sh/hook")))
        if hooks and all(hook.startswith("test") for hook in hooks):
            continue
        user, doubt = _ref(each), _doubt(each, hooks, is_upgrade)
        pod = dig(each, *_POD_SPECS.get(each["kind"], _TEMPLATE))
        if _needs_windows(pod) and not has_windows:
            continue
        account = f"ServiceAccount/{_text(pod, 'serviceAccountName') or 'default'}"
        has_secret = bool(dig(pod, "imagePullSecrets")) or account in with_secrets
        sources = [(c, "image", "imagePullPolicy") for c in _items(pod, "initContainers")]
        sources += [(c, "image", "imagePullPolicy") for c in _items(pod, "containers")]
        sources += [(dig(v, "image"), "reference", "pullPolicy") for v in _items(pod, "volumes")]
        for source, name, policy in sources:
            image = _text(source, name)
            if image not in _FILLED_IN_LATER and _text(source, policy) != "Never":
                yield Use(image, user, doubt, has_secret)
        # As in a Prometheus. Without a tag, another field has it.
        if ":" in (image := _text(each, "spec", "image")).rpartition("/")[2]:
            yield Use(image, user, doubt, has_secret=True)


def _doubt(each: Json, hooks: set[str], is_upgrade: bool) -> str:
    step = "upgrade" if is_upgrade else "install"
    if each["kind"] not in _POD_SPECS:
        return "an operator decides whether it runs"
    if hooks and not hooks & {f"pre-{step}", f"post-{step}"}:
        return f"it runs only as a {min(hooks)} hook"
    if dig(each, "spec", "replicas") == 0 or dig(each, "spec", "suspend") is True:
        return "it starts no pod for now"
    pod = dig(each, *_TEMPLATE)
    if each["kind"] == "DaemonSet":
        choices = [{**_selector(pod), **term} for term in _terms(pod)]
        if all(any(map(_is_unusual, choice.items())) for choice in choices):
            return "no Node may have the labels that it selects"
    return ""


def _is_unusual(demand: tuple[str, list[Any]]) -> bool:
    label, values = demand
    return label not in _OS_LABELS and not any((label, str(v)) in _USUAL_LABELS for v in values)


def _needs_windows(pod: object) -> bool:
    choices = [{**term, **_selector(pod)} for term in _terms(pod)]
    return _text(pod, "os", "name") == "windows" or all(
        any(choice.get(label) == ["windows"] for label in _OS_LABELS) for choice in choices
    )


def _selector(pod: object) -> dict[str, list[Any]]:
    selector = dig(pod, "nodeSelector")
    return {str(k): [v] for k, v in selector.items()} if isinstance(selector, dict) else {}


def _terms(pod: object) -> list[dict[str, list[Any]]]:
    """The labels that a Node must have, for each of the pod's alternatives."""
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    return [
        {
            _text(demand, "key"): _items(demand, "values") or [""]
            for demand in _items(term, "matchExpressions")
            if _text(demand, "operator") in ("In", "Exists")
        }
        for term in _items(pod, "affinity", "nodeAffinity", required, "nodeSelectorTerms")
    ] or [{}]


def moved_calico(objects: Iterable[Json]) -> Json | None:
    """The Installation by which Tigera's operator is told to pull from another registry."""
    ours = [each for each in objects if _text(each, "apiVersion").startswith("operator.tigera.io/")]
    if any(each["kind"] == "ImageSet" for each in ours):
        return None  # It replaces the tags by digests.
    for each in ours:
        is_moved = _text(each, "spec", "registry") not in ("", "UseDefault")
        if is_moved and _text(each, "spec", "variant") in ("", "Calico"):
            return each
    return None


def calico_uses(installation: Json, version: str, values: str) -> Iterator[Use]:
    """What the operator of that chart version pulls once it runs."""
    registry, path, prefix = (
        _text(installation, "spec", name).replace("UseDefault", "")
        for name in ("registry", "imagePath", "imagePrefix")
    )
    try:
        operator = dig(yaml.load(values, yaml.BaseLoader), "tigeraOperator", "version")
    except (yaml.YAMLError, RecursionError):
        operator = None
    is_known = re.fullmatch(r"v?3\.(2[0-9]|3[01])\.[0-9]+", version) and not operator
    doubt = "" if is_known else "this operator may choose other names or another version"
    has_secret = bool(dig(installation, "spec", "imagePullSecrets"))
    has_own_cni = _text(installation, "spec", "cni", "type") in ("", "Calico")
    doubts = dict.fromkeys(("node", "typha", "kube-controllers", *["cni"] * has_own_cni), doubt)
    if _text(installation, "spec", "flexVolumePath") != "None":
        doubts["pod2daemon-flexvol"] = doubt or "the operator may leave out FlexVolume"
    for part, why in doubts.items():
        name = f"{registry.rstrip('/')}/{path.strip('/') or 'calico'}/{prefix}{part}"
        yield Use(f"{name}:v{version.removeprefix('v')}", _ref(installation), why, has_secret)


def _ref(each: Json) -> str:
    return f"{each['kind']}/{_text(each, 'metadata', 'name')}"


def _text(value: object, *path: str) -> str:
    return found if isinstance(found := dig(value, *path), str) else ""


def _items(value: object, *path: str) -> list[Any]:
    return found if isinstance(found := dig(value, *path), list) else []
