"""The Cluster API controllers, ready to run."""

from datetime import timedelta

from azkube.core import (
    addons,
    cluster,
    control_plane,
    health_check,
    kubeadm_config,
    machine,
    machine_deployment,
    machine_pool,
    machine_set,
    resource_sets,
)
from azkube.core.connections import Connections
from azkube.core.health import BootLog
from azkube.core.verdicts import Verdicts
from azkube.runtime.controller import AnyController
from azkube.workload.client import Workloads
from azkube.workload.helm import Installer

TOKEN_LIFE = timedelta(minutes=15)


def core_controllers(
    workloads: Workloads,
    installer: Installer,
    token_life: timedelta = TOKEN_LIFE,
    boot_log: BootLog | None = None,
) -> list[AnyController]:
    connections, verdicts = Connections(workloads), Verdicts()
    return [
        cluster.controller(connections),
        control_plane.controller(connections, verdicts),
        machine_deployment.controller(connections),
        machine_set.controller(connections, verdicts),
        machine_pool.controller(connections, verdicts),
        machine.controller(connections, verdicts, boot_log),
        health_check.controller(connections),
        kubeadm_config.controller(connections, token_life),
        addons.controller(connections, installer),
        resource_sets.controller(connections),
    ]
