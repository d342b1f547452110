"""The machines that `apply` would find unhealthy: which it would replace, and why not the rest."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.cluster import Cluster
from azkube.api.conditions import get_condition, set_condition
from azkube.api.errors import TransientError, UserError
from azkube.api.machine import Machine
from azkube.arm.ids import ResourceId
from azkube.core import contract, fleet
from azkube.core.projection import Projection, Removal
from azkube.provider.access import AzureAccess
from azkube.provider.power import vm_of
from azkube.provider.preview import machines_down
from azkube.runtime.objects import Objects
from azkube.workload.client import Workloads

if TYPE_CHECKING:
    from azkube.core.triage import Ward

_SECONDS_FOR_NODES = 10


@dataclass
class Repairs:
    replaced: list[Removal] = field(default_factory=list)
    held: dict[str, UserError] = field(default_factory=dict)
    """By the Machine's name."""
    vanished: list[ResourceId] = field(default_factory=list)
    refusal: UserError | None = None

    def add_to(self, projection: Projection) -> list[UserError]:
        """Returns the holds on machines that do not go for another reason."""
        ailing = {each.machine.name for each in self.replaced}
        others = [each for each in projection.removed if each.machine.name not in ailing]
        projection.removed = [*self.replaced, *others]
        going = {each.machine.name for each in others}
        return [error for name, error in self.held.items() if name not in going]


async def foresee(
    cluster: Cluster, scratch: Objects, access: AzureAccess, workloads: Workloads
) -> Repairs:
    """Marks for deletion in `scratch` those to be replaced, so that a projection adds heirs."""
    found, scope = Repairs(), (cluster.namespace, cluster.name)
    made = [m for m in fleet.living(scratch.list(Machine, *scope)) if m.spec.provider_id]
    if not made:
        return found
    from azkube.core import health, symptoms, verdicts
    from azkube.core.triage import START_OVER, Ward

    checks, nodes = health.checks_of(cluster, scratch), await _nodes(cluster, scratch, workloads)
    ward = Ward(cluster, made, checks, nodes)
    reporting = {each.name for each in made if symptoms.is_ready(ward.node_of(each))}
    for name, down in (await machines_down(cluster, scratch, access, reporting)).items():
        machine = scratch.get(Machine, cluster.namespace, name)
        if machine and (down or symptoms.vm_trouble(machine)):
            reason, message = down or ("Ready", "")
            now = datetime.now(UTC)
            set_condition(machine, labels.VM_RUNNING, not down, reason, message, now=now)
            await scratch.save(machine)

    ward = Ward(cluster, scratch.list(Machine, *scope), checks, nodes)
    for machine in fleet.living(ward.machines):
        if get_condition(machine, verdicts.REMEDIATED):
            await scratch.edit(machine, verdicts.annul)  # As its owner will: it is judged anew.
        is_instance = labels.POOL_NAME in machine.metadata.labels
        if is_instance and symptoms.is_gone(machine):
            continue  # Its pool's own preview tells whether another takes its place.
        if symptoms.is_gone(machine) and (vm := vm_of(machine)):
            found.vanished.append(vm)
        if labels.PAUSED not in machine.metadata.annotations and (why := _trouble(ward, machine)):
            hold = ward.hold(machine)
            if hold and hold.fix:
                found.held[machine.name] = hold.error(machine, why)
            elif not hold and is_instance:
                found.replaced.append(Removal(machine, machine.ref, {}, ailment=why))
            elif not hold:
                found.replaced.append(await _remove(machine, why, scratch))
    if ward.has_lost_its_state:
        found.refusal = UserError(
            f"cluster {cluster.name} has lost its control plane",
            cause="every control-plane VM has been deleted outside azkube, and etcd with them",
            state="nothing was changed: new machines would make an empty cluster under its name",
            fix=START_OVER,
            reason="ControlPlaneLost",
        )
    return found


def _trouble(ward: "Ward", machine: Machine) -> str | None:
    from azkube.core import health, symptoms

    found = list(symptoms.of_any_machine(machine, None, confirm=0, grace=1))
    node = ward.node_of(machine)
    if ward.nodes is not None and not symptoms.lacks_network(node):
        is_booting = node is None and health.is_overdue(machine)
        for check in health.active_checks(machine, ward.checks):
            found += symptoms.by_check(check, machine, node, is_booting=is_booting)
    if not found:
        return None
    return found[0].message + (" (unless it recovers in time)" if found[0].tolerated else "")


async def _remove(machine: Machine, why: str, scratch: Objects) -> Removal:
    named = filter(None, (machine.spec.infrastructure_ref, machine.spec.bootstrap.config_ref))
    keys = [contract.key_for(reference, machine.namespace) for reference in named]
    parts = {key: body for key in keys if (body := scratch.body(key))}
    await scratch.delete(keys[0])
    await scratch.delete(machine)
    return Removal(machine, machine.ref, parts, ailment=why)


async def _nodes(cluster: Cluster, objects: Objects, workloads: Workloads) -> list[Json] | None:
    if cluster.status.initialization.control_plane_initialized:
        from azkube.core.connections import kubeconfig_of

        # A plan is still of use where the cluster's own API cannot be reached.
        with suppress(TransientError, UserError, TimeoutError):
            kubeconfig = kubeconfig_of(cluster, objects, datetime.now(UTC))
            async with asyncio.timeout(_SECONDS_FOR_NODES):
                return await workloads.connect(kubeconfig).list("v1", "Node")
    return None
