"""How many workers there are, how they boot, and how they are replaced."""

import re
from collections.abc import Iterator

from azkube.api import labels
from azkube.api.base import Object
from azkube.api.labels import SKIP_PREFLIGHT
from azkube.api.machine import Machine
from azkube.api.machine_deployment import MachineDeployment, MachineSet
from azkube.check.clusters import WorkerGroup, worker_groups
from azkube.check.rule import At, Fault, every, rule
from azkube.check.rules.capi.subjects import sets_and_deployments
from azkube.check.world import World

_CHECKS = (
    "All",
    "ControlPlaneIsStable",
    "ControlPlaneVersionSkew",
    "KubeadmVersionSkew",
    "KubernetesVersionSkew",
)


@rule("negative-replicas", on=worker_groups)
def negative_replicas(group: WorkerGroup, world: World) -> Iterator[Fault]:
    """A group of workers has fewer than zero replicas.

    No controller can reach that number.
    """
    if not isinstance(group.obj, Machine) and (replicas := group.obj.spec.replicas or 0) < 0:
        yield Fault(At(group.obj) / "spec.replicas", f"{replicas} is negative", "use 0 or more")


@rule("no-bootstrap", on=worker_groups)
def no_bootstrap(group: WorkerGroup, world: World) -> Iterator[Fault]:
    """Machines have neither a bootstrap configuration nor a Secret with bootstrap data.

    Nothing would make them nodes. An AKS pool needs no data, and says so with
    `dataSecretName: ""`.
    """
    bootstrap, kind = group.machine.bootstrap, group.machine.infrastructure_ref.kind
    if bootstrap.config_ref or bootstrap.data_secret_name:
        return
    is_vm = kind in ("AzureMachineTemplate", "AzureMachine", "AzureMachinePool")
    if bootstrap.data_secret_name is None:
        fix = "set configRef" if is_vm else 'set configRef, or dataSecretName: "" for an AKS pool'
        yield Fault(group.at / "bootstrap", "it has neither configRef nor dataSecretName", fix)
    elif is_vm and group.infrastructure:
        cause = f"it is empty, and the machines of an {kind} need bootstrap data"
        yield Fault(group.at / "bootstrap.dataSecretName", cause, "set configRef in its place")


@rule("invalid-rollout-bounds", on=every(MachineDeployment))
def invalid_rollout_bounds(deployment: MachineDeployment, world: World) -> Iterator[Fault]:
    """A bound on a rollout or on remediation is not a count or a percentage, or allows no step.

    With `maxSurge` and `maxUnavailable` both 0, no machine can be added or removed.
    """
    spec, at = deployment.spec, At(deployment) / "spec.rollout.strategy.rollingUpdate"
    bounds = [(At(deployment) / "spec.remediation.maxInFlight", spec.remediation.max_in_flight)]
    if steps := spec.rollout.strategy and spec.rollout.strategy.rolling_update:
        bounds += [
            (at / "maxSurge", steps.max_surge),
            (at / "maxUnavailable", steps.max_unavailable),
        ]
        if steps.max_surge == steps.max_unavailable == 0:
            cause = "maxSurge and maxUnavailable are both 0, so no machine could be replaced"
            yield Fault(at / "maxSurge", cause, "raise one of them to 1")
    for place, value in bounds:
        if isinstance(value, str) and not re.fullmatch(r"\+?[0-9]+%", value):
            cause = f"{value!r} is text, and not a percentage"
            yield Fault(place, cause, 'write a number without quotes, or one such as "25%"')
        elif isinstance(value, int) and value < 0:
            yield Fault(place, f"{value} is negative", "use 0 or more")


@rule("invalid-autoscaler-size", on=worker_groups)
def invalid_autoscaler_size(group: WorkerGroup, world: World) -> Iterator[Fault]:
    """The autoscaler's annotations do not make a range of sizes.

    The autoscaler passes over a group unless both are whole numbers, the minimum no greater than
    the maximum. One without the other, or replicas outside the range, is a warning.
    """
    obj, low, high = group.obj, labels.AUTOSCALER_MIN_SIZE, labels.AUTOSCALER_MAX_SIZE
    at, annotations = At(obj) / "metadata.annotations", obj.metadata.annotations
    given = {key: annotations[key] for key in (low, high) if key in annotations}
    if not given or isinstance(obj, Machine):
        return
    if bad := [key for key, text in given.items() if not re.fullmatch(r"\+?[0-9]{1,9}", text)]:
        for key in bad:
            yield Fault(at.key(key), f"{given[key]!r} is not a count", 'write one such as "3"')
    elif len(given) == 1:
        key, other = (low, high) if low in given else (high, low)
        yield Fault(at.key(key), "it has no effect alone", f"set {other} too", "warning")
    elif (least := int(given[low])) > (most := int(given[high])):
        cause = f"the minimum, {least}, is above the maximum, {most}"
        yield Fault(at.key(low), cause, "lower it, or raise the maximum")
    elif not least <= group.replicas <= most:
        cause = f"{group.replicas} is outside the autoscaler's range, {least} to {most}"
        yield Fault(At(obj) / "spec.replicas", cause, "remove it, or widen the range", "warning")


@rule("unknown-preflight-check", on=sets_and_deployments)
def unknown_preflight_check(obj: MachineDeployment | MachineSet, world: World) -> Iterator[Fault]:
    """The annotation that skips a MachineSet's preflight checks names one that does not exist.

    Cluster API rejects such a manifest too.
    """
    for name in sorted(skipped_checks(obj).difference(_CHECKS)):
        at = (At(obj) / "metadata.annotations").key(SKIP_PREFLIGHT)
        yield Fault(at, f"there is no check {name!r}", f"choose from {', '.join(_CHECKS)}")


def skipped_checks(obj: Object) -> set[str]:
    text = obj.metadata.annotations.get(SKIP_PREFLIGHT)
    return {name.strip() for name in text.split(",")} if text else set()
