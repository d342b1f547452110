"""A control-plane Machine as the decisions see it, from its stored state alone. Pure."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.conditions import get_condition, is_false, is_true, timestamp
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.machine import Machine
from azkube.core import contract, symptoms
from azkube.core.blueprint import Blueprint
from azkube.core.victims import needs_repair
from azkube.runtime.objects import Objects

CERTIFICATES_EXPIRY = "machine.cluster.x-k8s.io/certificates-expiry"
MEMBER_HEALTHY = "EtcdMemberHealthy"
COMPONENTS = (
    MEMBER_HEALTHY,
    "EtcdPodHealthy",
    "APIServerPodHealthy",
    "ControllerManagerPodHealthy",
    "SchedulerPodHealthy",
)
"""The gravest first."""
EDITED = "only a new machine can take the edit"

_JOIN_FAILURES = ("NeverJoined", "VMExtensionProvisioningError")
_RENEWAL_DAYS = 30
_VALIDITY_DAYS = 365


@dataclass(frozen=True)
class Seat:
    name: str
    domain: str | None = None
    created: str = ""
    node: str | None = None
    outdated: str = ""
    """Why it is to be replaced, if it is."""
    faults: tuple[str, ...] = ()
    """Those of `COMPONENTS` that are known to be unhealthy."""
    trouble: str = ""
    """What is wrong with the first of them."""
    is_available: bool = True
    is_marked: bool = False
    """A person has asked that it be the next to go."""
    is_deleting: bool = False
    needs_repair: bool = False
    is_urgent: bool = False
    """A person has asked for its repair."""

    @property
    def is_healthy(self) -> bool:
        return self.node is not None and not self.faults


def seats_of(
    plane: KubeadmControlPlane,
    blueprint: Blueprint,
    machines: Sequence[Machine],
    objects: Objects,
    now: datetime,
) -> list[Seat]:
    # kubeadm cannot join while a member is dead, and that one's repair waits for every joiner.
    is_one_down = any(m.status.node_ref and symptoms.vm_trouble(m) for m in machines)
    return [
        Seat(
            name=machine.name,
            domain=machine.spec.failure_domain,
            created=machine.metadata.creation_timestamp or "",
            node=machine.status.node_ref.name if machine.status.node_ref else None,
            outdated=why_outdated(plane, blueprint, machine, objects, now),
            faults=tuple(each for each in COMPONENTS if is_false(machine, each)),
            trouble=_trouble(machine),
            is_available=is_true(machine, "Available"),
            is_marked=labels.DELETE_MACHINE in machine.metadata.annotations,
            is_deleting=machine.metadata.deletion_timestamp is not None,
            needs_repair=needs_repair(machine) or (is_one_down and _has_failed_to_join(machine)),
            is_urgent=labels.REMEDIATE_MACHINE in machine.metadata.annotations,
        )
        for machine in machines
    ]


def as_seen(seats: Sequence[Seat], looked_at: Collection[str]) -> list[Seat]:
    """A machine that has joined since its pods were read is not known to be healthy."""
    return [
        replace(seat, faults=COMPONENTS, trouble="it has only just joined")
        if seat.node and seat.name not in looked_at
        else seat
        for seat in seats
    ]


def why_outdated(
    plane: KubeadmControlPlane,
    blueprint: Blueprint,
    machine: Machine,
    objects: Objects,
    now: datetime,
) -> str:
    if not (blueprint.is_current(machine) or _differs_only_in_dns(blueprint, machine, objects)):
        return EDITED
    after, created = rollout_after(plane), moment(machine.metadata.creation_timestamp)
    if after and created and created < after <= now:
        return f"it was made before rollout.after, {timestamp(after)}"
    expiry = certificates_expiry(machine, objects)
    if expiry and expiry - now < renewal_window(plane):
        return f"its certificates {'expire' if expiry > now else 'expired'} on {expiry.date()}"
    return ""


def rollout_after(plane: KubeadmControlPlane) -> datetime | None:
    # To the second, as creation times are, or a machine made just after it would seem older.
    after = moment(plane.spec.rollout.after)
    return after.replace(microsecond=0) if after else None


def renewal_window(plane: KubeadmControlPlane) -> timedelta:
    """Always shorter than a new machine's certificates last, or the rollout would never end."""
    configuration = plane.spec.kubeadm_config_spec.cluster_configuration
    validity = configuration.certificate_validity_period_days or _VALIDITY_DAYS
    asked = plane.spec.rollout.before.certificates_expiry_days
    return timedelta(days=asked if asked and asked < validity else min(_RENEWAL_DAYS, validity / 3))


def certificates_expiry(machine: Machine, objects: Objects) -> datetime | None:
    """As recorded; else the earliest that it can be, from the machine's age."""
    if recorded := moment(machine.metadata.annotations.get(CERTIFICATES_EXPIRY)):
        return recorded
    created = moment(machine.metadata.creation_timestamp)
    if created is None or machine.status.node_ref is None:
        return None
    days = _configuration(machine, objects).get("certificateValidityPeriodDays")
    return created + timedelta(days=days or _VALIDITY_DAYS)


def moment(text: str | None) -> datetime | None:
    """None for what is not an RFC 3339 time: anyone may write an annotation."""
    try:
        parsed = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return parsed if parsed.tzinfo else None


def _differs_only_in_dns(blueprint: Blueprint, machine: Machine, objects: Objects) -> bool:
    """CoreDNS is a Deployment, which changes with no new machine."""
    assert blueprint.bootstrap
    spec = dict(blueprint.bootstrap.spec)
    configuration = {k: v for k, v in spec.pop("clusterConfiguration", {}).items() if k != "dns"}
    if dns := _configuration(machine, objects).get("dns"):
        configuration["dns"] = dns
    if configuration:
        spec["clusterConfiguration"] = configuration
    return replace(blueprint, bootstrap=replace(blueprint.bootstrap, spec=spec)).is_current(machine)


def _configuration(machine: Machine, objects: Objects) -> Json:
    config = contract.find(objects, machine.spec.bootstrap.config_ref, machine.namespace)
    return (config.at("spec", "clusterConfiguration") if config else None) or {}


def _has_failed_to_join(machine: Machine) -> bool:
    ready = get_condition(machine, "Ready")
    is_exempt = {labels.PAUSED, labels.SKIP_REMEDIATION} & machine.metadata.annotations.keys()
    has_failed = ready is not None and ready.reason in _JOIN_FAILURES
    return has_failed and not (machine.status.node_ref or is_exempt)


def _trouble(machine: Machine) -> str:
    # The pod's words say more than its member's silence.
    found = (get_condition(machine, each) for each in (*COMPONENTS[1:], MEMBER_HEALTHY))
    return next((each.message for each in found if each and each.status == "False"), "")
