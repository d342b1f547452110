"""The default cluster with its workers in a scale set, of regular or of spot instances."""

from azkube.manifest.flavors.default import (
    AZURE,
    BOOTSTRAP,
    CORE,
    Json,
    Part,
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
    return cluster_with(settings, *pool(settings, name, instance, worker_bootstrap(name)))


def pool(settings: Settings, name: str, instance: Json, bootstrap: Json) -> list[Part]:
    config = {"configRef": ref(BOOTSTRAP, "KubeadmConfig", name)}
    group = machine_pool(settings, config, ref(AZURE, "AzureMachinePool", name))
    return [
        (CORE, "MachinePool", name, group),
        (AZURE, "AzureMachinePool", name, {"location": settings.location, "template": instance}),
        (BOOTSTRAP, "KubeadmConfig", name, bootstrap),
    ]
