"""The default cluster with its workers in a scale set, of regular or of spot instances."""

from azkube.manifest.flavors.default import (
    AZURE,
    BOOTSTRAP,
    CORE,
    Json,
    cluster_with,
    machine,
    machine_pool,
    ref,
    worker_bootstrap,
)
from azkube.manifest.flavors.settings import Settings


def machinepool(settings: Settings) -> list[Json]:
    return _with_pool(settings, machine(settings, settings.node_type))


def spot(settings: Settings) -> list[Json]:
    # With no price, only a lack of capacity evicts. A deallocated instance would still cost its
    # disk and count against the quota.
    options = {"spotVMOptions": {"evictionPolicy": "Delete"}}
    return _with_pool(settings, machine(settings, settings.node_type) | options)


def _with_pool(settings: Settings, instance: Json) -> list[Json]:
    name = f"{settings.name}-mp-0"
    bootstrap = {"configRef": ref(BOOTSTRAP, "KubeadmConfig", name)}
    pool = machine_pool(settings, bootstrap, ref(AZURE, "AzureMachinePool", name))
    scale_set = {"location": settings.location, "template": instance}
    return cluster_with(
        settings,
        (CORE, "MachinePool", name, pool),
        (AZURE, "AzureMachinePool", name, scale_set),
        (BOOTSTRAP, "KubeadmConfig", name, worker_bootstrap(name)),
    )
