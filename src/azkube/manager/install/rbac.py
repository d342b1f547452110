"""What the manager may do, and what Cluster API and the commands need of an installation."""

from collections.abc import Iterable, Sequence

from azkube.api.base import Json
from azkube.api.kinds import BOOTSTRAP, CONTROL_PLANE, CORE, Kind
from azkube.manager.install import names
from azkube.manager.install.crds import (
    CUSTOM_KINDS,
    PROVIDER_KINDS,
    crd_name,
    has_status,
    is_converted,
)
from azkube.manager.install.settings import Settings

_GROUP = "rbac.authorization.k8s.io"
_LEASES = "coordination.k8s.io"
_READ = ("get", "list", "watch")
_EDIT = ("update", "patch")
_WRITE = (*_READ, "create", *_EDIT, "delete")


def rbac(settings: Settings) -> list[Json]:
    namespace = settings.namespace
    manager = {"kind": "ServiceAccount", "name": names.MANAGER, "namespace": namespace}
    # A command must learn the mark, and whether a manager runs, whoever the person is.
    finding = [
        _rule("", ["configmaps"], ["get"], [names.MARK]),
        _rule(_LEASES, ["leases"], ["get", "list"]),
    ]
    made = [
        {
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": names.metadata(names.MANAGER, namespace),
        },
        *_granted(names.MANAGER, None, _manager_rules(settings), [manager]),
        *_granted(names.MANAGER, namespace, [_rule(_LEASES, ["leases"], _WRITE)], [manager]),
        *_granted(names.MARK, namespace, finding, [_group("system:authenticated")]),
    ]
    return made + (_for_cluster_api(namespace) if settings.provider_only else [])


def _manager_rules(settings: Settings) -> list[Json]:
    own = settings.kinds
    webhooks = ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"]
    definitions = ("apiextensions.k8s.io", ["customresourcedefinitions"])
    rules = [
        *_rules(own, _WRITE),
        *_rules([kind for kind in own if has_status(kind)], _EDIT, "/status"),
        # Some clusters demand this of whoever sets an owner reference that blocks deletion.
        *_rules([kind for kind in own if has_status(kind)], ["update"], "/finalizers"),
        _rule("", ["configmaps", "secrets"], _WRITE),
        _rule("", ["events"], ["get", "list", "create", "patch"]),
        _rule("", ["namespaces"], _READ),
        _rule(_LEASES, ["leases"], _READ),
        _rule(*definitions, _READ),
        # To notice a CAPZ that is still running.
        _rule("apps", ["deployments"], ["list"]),
        _rule("admissionregistration.k8s.io", webhooks, ["list"]),
        _rule("admissionregistration.k8s.io", webhooks, ["get", *_EDIT], [names.WEBHOOKS]),
    ]
    if not settings.provider_only:
        converted = [crd_name(kind) for kind in own if is_converted(kind)]
        return [*rules, _rule(*definitions, _EDIT, converted)]
    groups = (CORE, BOOTSTRAP, CONTROL_PLANE)
    return [
        *rules,
        *_rules([kind for kind in CUSTOM_KINDS if kind.group in groups], _READ),
        _rule(CORE, ["machinepools"], _EDIT),  # Their replicas, where Azure scales them.
        _rule(CORE, ["clusters"], ["patch"]),  # The annotation with their id.
        _rule(CORE, ["machines"], ["patch", "delete"]),  # Those of a scale set's instances.
    ]


def _for_cluster_api(namespace: str) -> list[Json]:
    rules = [
        *_rules(PROVIDER_KINDS, _WRITE),
        *_rules([kind for kind in PROVIDER_KINDS if has_status(kind)], ["get"], "/status"),
    ]
    labels = {"cluster.x-k8s.io/aggregate-to-manager": "true"}
    # Upstream's kubeadm bootstrap controller reads a cluster's control plane, but has no right to
    # those of AKS. clusterctl's --target-namespace would put its account beside ours.
    planes = [kind for kind in PROVIDER_KINDS if kind.name.endswith("ControlPlane")]
    readers = [
        _group("system:serviceaccounts:capi-kubeadm-bootstrap-system"),
        {
            "kind": "ServiceAccount",
            "name": "capi-kubeadm-bootstrap-manager",
            "namespace": namespace,
        },
    ]
    return [
        _role("azkube-for-cluster-api", None, rules, labels),
        *_granted("azkube-for-kubeadm-bootstrap", None, _rules(planes, _READ), readers),
    ]


def _rule(group: str, resources: list[str], verbs: Iterable[str], only: Sequence[str] = ()) -> Json:
    named = {"resourceNames": list(only)} if only else {}
    return {"apiGroups": [group], "resources": resources, **named, "verbs": list(verbs)}


def _rules(kinds: Iterable[Kind], verbs: Sequence[str], part: str = "") -> list[Json]:
    by_group: dict[str, list[str]] = {}
    for kind in kinds:
        by_group.setdefault(kind.group, []).append(kind.plural + part)
    return [_rule(group, sorted(plurals), verbs) for group, plurals in sorted(by_group.items())]


def _group(name: str) -> Json:
    return {"apiGroup": _GROUP, "kind": "Group", "name": name}


def _role(name: str, namespace: str | None, rules: list[Json], labels: Json | None = None) -> Json:
    return {
        "apiVersion": f"{_GROUP}/v1",
        "kind": "Role" if namespace else "ClusterRole",
        "metadata": names.metadata(name, namespace, labels),
        "rules": rules,
    }


def _granted(name: str, namespace: str | None, rules: list[Json], to: list[Json]) -> list[Json]:
    role = _role(name, namespace, rules)
    binding = {
        "apiVersion": role["apiVersion"],
        "kind": f"{role['kind']}Binding",
        "metadata": names.metadata(name, namespace),
        "roleRef": {"apiGroup": _GROUP, "kind": role["kind"], "name": name},
        "subjects": to,
    }
    return [role, binding]
