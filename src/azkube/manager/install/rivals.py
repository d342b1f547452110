"""Controllers that would work on the same objects as ours: CAPZ, and upstream Cluster API."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from azkube.api.base import Json
from azkube.api.errors import TransientError, UserError, as_one
from azkube.api.kinds import Kind
from azkube.manager.install.crds import CUSTOM_KINDS, PROVIDER_KINDS
from azkube.manager.install.names import PROVIDER_LABEL, WEBHOOKS, is_ours
from azkube.store.kubernetes.api import KubeApi, Refused

_CAPZ = {"capz-controller-manager": "controller-leader-election-capz"}
"""The name of each manager's Deployment, and of its Lease."""
_CLUSTER_API = {
    "capi-controller-manager": "controller-leader-election-capi",
    "capi-kubeadm-bootstrap-controller-manager": "kubeadm-bootstrap-manager-leader-election-capi",
    "capi-kubeadm-control-plane-controller-manager": (
        "kubeadm-control-plane-manager-leader-election-capi"
    ),
    "caaph-controller-manager": "controller-leader-election-caaph",
}
_CLUSTER_API_PROVIDERS = {"cluster-api", "bootstrap-kubeadm", "control-plane-kubeadm", "addon-helm"}
_CLOCK_SKEW = timedelta(seconds=15)
_UNCHANGED = "nothing was changed"


async def refuse_rivals(api: KubeApi, *, provider_only: bool, must_see: bool = False) -> None:
    """Without `must_see`, what this account may not list is passed over."""

    async def seen(api_version: str, plural: str) -> list[Json]:
        try:
            return [each for each in await api.list(api_version, plural) if not is_ours(each)]
        except Refused:
            if must_see:
                raise
            return []

    deployments = await seen("apps/v1", "deployments")
    leases = await seen("coordination.k8s.io/v1", "leases")
    faults = list(_running("CAPZ", _CAPZ, {"infrastructure-azure"}, deployments, leases))
    if not provider_only:
        faults += _running("Cluster API", _CLUSTER_API, _CLUSTER_API_PROVIDERS, deployments, leases)
    kinds = PROVIDER_KINDS if provider_only else CUSTOM_KINDS
    for plural in ("mutatingwebhookconfigurations", "validatingwebhookconfigurations"):
        for each in await seen("admissionregistration.k8s.io/v1", plural):
            if _guards(each, kinds):
                faults.append(_left_webhooks(plural, each["metadata"]["name"]))
    if faults:
        raise as_one(faults)


async def refuse_returned_capz(api: KubeApi) -> None:
    """Cheap enough to ask often: a GitOps tool scales up again what a person has scaled down."""
    ((manager, lease),) = _CAPZ.items()
    seen: list[list[Json]] = [[], []]
    with suppress(UserError, TransientError):
        seen[0] = await api.list("apps/v1", "deployments", fields={"metadata.name": manager})
        seen[1] = await api.list(
            "coordination.k8s.io/v1", "leases", fields={"metadata.name": lease}
        )
    for fault in _running("CAPZ", _CAPZ, set(), *seen):
        fault.state = "this manager has stopped"
        raise fault


async def cluster_api_runs(api: KubeApi) -> bool:
    """Whether any of upstream's controllers does, as far as this account may see."""
    seen: list[list[Json]] = []
    for place in (("apps/v1", "deployments"), ("coordination.k8s.io/v1", "leases")):
        try:
            seen.append([each for each in await api.list(*place) if not is_ours(each)])
        except Refused:
            seen.append([])
    return any(_running("Cluster API", _CLUSTER_API, _CLUSTER_API_PROVIDERS, *seen))


def _running(
    who: str,
    managers: dict[str, str],
    providers: set[str],
    deployments: list[Json],
    leases: list[Json],
) -> Iterator[UserError]:
    what = f"{who} is running in this cluster, and two managers would fight over each machine"
    live = [each for each in deployments if _is_one_of(each, managers, providers) and _pods(each)]
    for each in live:
        namespace, name = each["metadata"]["namespace"], each["metadata"]["name"]
        yield UserError(
            what,
            cause=f"Deployment {namespace}/{name} is not scaled to 0, or still has pods",
            state=_UNCHANGED,
            fix=(
                "read docs/from-capz.md, then stop it: "
                f"kubectl -n {namespace} scale deployment {name} --replicas=0"
            ),
        )
    for lease in [] if live else leases:
        namespace, name = lease["metadata"]["namespace"], lease["metadata"]["name"]
        if name in managers.values() and _is_held(lease.get("spec") or {}):
            yield UserError(
                what,
                cause=f"{lease['spec']['holderIdentity']} holds the Lease {namespace}/{name}",
                state=_UNCHANGED,
                fix="stop that process; if it has just stopped, try again in a minute",
            )


def _is_one_of(deployment: Json, managers: dict[str, str], providers: set[str]) -> bool:
    name, labels = deployment["metadata"]["name"], deployment["metadata"].get("labels") or {}
    if name in managers or labels.get("control-plane") in managers:
        return True
    # CAPZ brings Azure Service Operator under its own label. That one knows none of our kinds.
    return labels.get(PROVIDER_LABEL) in providers and not name.startswith("azureserviceoperator")


def _pods(deployment: Json) -> bool:
    return bool(deployment["spec"].get("replicas") or deployment.get("status", {}).get("replicas"))


def _is_held(lease: Json) -> bool:
    renewed = lease.get("renewTime") or lease.get("acquireTime")
    if not (lease.get("holderIdentity") and renewed):
        return False
    lasts = timedelta(seconds=lease.get("leaseDurationSeconds") or 0) + _CLOCK_SKEW
    return datetime.fromisoformat(renewed) + lasts > datetime.now(UTC)


def _guards(configuration: Json, kinds: tuple[Kind, ...]) -> bool:
    """A provider's webhooks for our kinds. A policy engine's are no concern of ours."""
    metadata = configuration["metadata"]
    if metadata["name"] == WEBHOOKS:
        return False
    labelled = PROVIDER_LABEL in (metadata.get("labels") or {})
    of_provider = labelled or metadata["name"].startswith(("capz-", "capi-", "caaph-"))
    ours = {(kind.group, kind.plural) for kind in kinds}
    return any(
        (group, resource) in ours
        for hook in configuration.get("webhooks") or []
        if of_provider or hook["name"].endswith("cluster.x-k8s.io")
        for rule in hook.get("rules") or []
        for group in rule.get("apiGroups") or []
        for resource in rule.get("resources") or []
    )


def _left_webhooks(plural: str, name: str) -> UserError:
    return UserError(
        f"another provider's webhooks, {name}, are registered for the kinds that azkube runs",
        cause="once their manager has stopped, they refuse every write to those objects",
        state=_UNCHANGED,
        fix=f"save a copy, then: kubectl delete {plural.removesuffix('s')} {name}",
    )
