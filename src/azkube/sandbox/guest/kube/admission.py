"""What is checked and filled in before an object is stored.

There is no schema validation. The checks cover names, and the fields that the sandbox's own
controllers go on to read.
"""

import base64
import re
from typing import Any

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.kube import kinds
from azkube.sandbox.guest.kube.kinds import Kind
from azkube.sandbox.guest.kube.status import invalid
from azkube.sandbox.guest.kube.values import set_condition
from azkube.sandbox.nested import dig

_SUBDOMAIN = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?", re.ASCII)

# A shape is a type, a list of one shape, or a dict of shapes. `*` stands for every key, and a key
# that ends in `!` must be present.
_TEXTS = {"*": str}
_METADATA = {"labels": _TEXTS, "annotations": _TEXTS, "finalizers": [str]}
_SELECTOR = {
    "matchLabels": _TEXTS,
    "matchExpressions": [{"key!": str, "operator!": str, "values": [str]}],
}
_NODE_TERMS = {"nodeSelectorTerms": [{"matchFields": [{"values": [str]}]}]}
_POD_SPEC = {
    "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": _NODE_TERMS}},
    "containers!": [{"name!": str, "image!": str}],
    "nodeName": str,
    "nodeSelector": _TEXTS,
    "tolerations": [dict],
}
_WORKLOAD = {"selector!": _SELECTOR, "template!": {"metadata": _METADATA, "spec!": _POD_SPEC}}
_STATUS = {"conditions": [{"type!": str}]}
_BINDING = {"roleRef!": {"kind!": str, "name!": str}, "subjects": [{"kind!": str, "name!": str}]}
_ROLE = {"rules": [{"*": [str]}]}
_SHAPES: dict[Kind, Json] = {
    kinds.POD: {"spec!": _POD_SPEC, "status": {**_STATUS, "containerStatuses": [dict]}},
    kinds.NODE: {"spec": {"taints": [{"key!": str, "effect!": str}]}, "status": _STATUS},
    kinds.DAEMON_SET: {"spec!": _WORKLOAD, "status": _STATUS},
    kinds.DEPLOYMENT: {"spec!": {**_WORKLOAD, "replicas": int}, "status": _STATUS},
    kinds.BUDGET: {"spec!": {"selector": _SELECTOR}},
    kinds.SECRET: {"data": _TEXTS, "stringData": _TEXTS},
    kinds.CONFIG_MAP: {"data": _TEXTS},
    kinds.ROLE: _ROLE,
    kinds.CLUSTER_ROLE: _ROLE,
    kinds.ROLE_BINDING: _BINDING,
    kinds.CLUSTER_ROLE_BINDING: _BINDING,
    kinds.CRD: {
        "spec!": {
            "group!": str,
            "scope!": str,
            "names!": {"kind!": str, "plural!": str, "shortNames": [str], "categories": [str]},
            "versions!": [{"name!": str, "subresources": dict}],
        }
    },
}


def is_subdomain(name: str) -> bool:
    return len(name) <= 253 and _SUBDOMAIN.fullmatch(name) is not None


def is_label_value(value: str) -> bool:
    return _LABEL_VALUE.fullmatch(value) is not None


def admit(kind: Kind, obj: Json) -> None:
    """Refuse the object, or complete it in place."""
    name = obj["metadata"].get("name") or ""
    metadata = {"name!": str, "ownerReferences": [{"uid!": str}], **_METADATA}
    shape = {"metadata": metadata, **_SHAPES.get(kind, {})}
    if problem := _misfit(obj, shape, "") or _complete(kind, obj):
        raise invalid(kind.name, name, problem[0].lstrip("."), problem[1])
    if not is_subdomain(name) and (not kind.group.startswith("rbac.") or "/" in name):
        problem_text = f'Invalid value: "{name}": must be a lowercase RFC 1123 subdomain'
        raise invalid(kind.name, name, "metadata.name", problem_text)
    template = obj["spec"]["template"] if kind in (kinds.DAEMON_SET, kinds.DEPLOYMENT) else {}
    labels = [dig(each, "metadata", "labels") or {} for each in (obj, template)]
    for value in (value for each in labels for value in each.values()):
        if not is_label_value(value):
            raise invalid(kind.name, name, "metadata.labels", f'Invalid value: "{value}"')


def _misfit(value: Any, shape: Any, path: str) -> tuple[str, str] | None:
    """Where a value departs from a shape. Nulls are dropped on the way, as Kubernetes does."""
    expected: Any = shape if isinstance(shape, type) else type(shape)
    if type(value) is not expected:
        return path, f"Invalid value: must be of type {expected.__name__}"
    parts: list[tuple[Any, Any, str]] = []
    if isinstance(shape, list):
        parts = [(item, shape[0], f"{path}[{index}]") for index, item in enumerate(value)]
    elif isinstance(shape, dict):
        for key in [key for key, inner in value.items() if inner is None]:
            del value[key]
        for key, inner in shape.items():
            field = key.rstrip("!")
            if key != field and field not in value:
                return f"{path}.{field}", "Required value"
            present = [name for name in value if field in ("*", name)]
            parts += [(value[name], inner, f"{path}.{name}") for name in present]
    return next(filter(None, (_misfit(*part) for part in parts)), None)


def _complete(kind: Kind, obj: Json) -> tuple[str, str] | None:
    if kind == kinds.SECRET:
        return _complete_secret(obj)
    if kind == kinds.NAMESPACE:
        metadata = obj["metadata"]
        metadata.setdefault("labels", {})["kubernetes.io/metadata.name"] = metadata["name"]
        obj["status"] = {"phase": "Terminating" if "deletionTimestamp" in metadata else "Active"}
    elif kind == kinds.NODE:
        obj.setdefault("spec", {})
    elif kind == kinds.POD:
        obj.setdefault("status", {"phase": "Pending"})
    elif kind == kinds.DEPLOYMENT:
        obj["spec"].setdefault("replicas", 1)
    elif kind == kinds.DAEMON_SET:
        obj["spec"].setdefault("updateStrategy", {"type": "RollingUpdate"})
    elif kind == kinds.BUDGET:
        for field in ("minAvailable", "maxUnavailable"):
            if not re.fullmatch(r"[0-9]+%?", str(obj["spec"].get(field, 0))):
                return f"spec.{field}", "Invalid value: must be an integer or a percentage"
    elif kind == kinds.CRD:
        set_condition(obj, "NamesAccepted", "True", "NoConflicts")
        set_condition(obj, "Established", "True", "InitialNamesAccepted")
        obj["status"]["acceptedNames"] = obj["spec"]["names"]
    return None


def _complete_secret(secret: Json) -> tuple[str, str] | None:
    secret.setdefault("type", "Opaque")
    for key, text in secret.pop("stringData", {}).items():
        secret.setdefault("data", {})[key] = base64.b64encode(text.encode()).decode()
    for key, encoded in secret.get("data", {}).items():
        try:
            base64.b64decode(encoded.replace("\n", ""), validate=True)
        except ValueError:
            return f"data[{key}]", "Invalid value: illegal base64 data"
    return None
