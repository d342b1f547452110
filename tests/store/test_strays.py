"""Kubernetes has no transactions, so a kill can leave a Machine's parts without the Machine."""

import pytest

from azkube.api.errors import TransientError
from azkube.api.kinds import from_json
from azkube.core.blueprint import NewMachine
from azkube.core.fleet import require_no_dying_parts
from azkube.runtime.objects import Objects
from azkube.store.kubernetes.store import KubernetesStore
from azkube.store.protocol import Key


async def test_no_machine_is_made_on_a_part_that_is_being_deleted(api, namespace):
    place = {"name": "m", "namespace": namespace}
    group = "infrastructure.cluster.x-k8s.io"
    part = {
        "apiVersion": f"{group}/v1beta1",
        "kind": "AzureMachine",
        "metadata": place | {"finalizers": [f"azuremachine.{group}"]},
        "spec": {"vmSize": "Standard_D2s_v3", "osDisk": {"osType": "Linux"}},
    }
    spec = {
        "clusterName": "a",
        "bootstrap": {"dataSecretName": "m"},
        "infrastructureRef": {"apiGroup": group, "kind": "AzureMachine", "name": "m"},
    }
    machine = {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine", "metadata": place}
    new = NewMachine(from_json(machine | {"spec": spec}), from_json(part), None)
    store = KubernetesStore(api, namespace=namespace, kinds=["AzureMachine"])
    await store.create(part)
    objects = await Objects.open(store)
    require_no_dying_parts(objects, new)

    await objects.delete(Key.of(part))
    with pytest.raises(TransientError, match="AzureMachine/m, left by an interrupted creation"):
        require_no_dying_parts(objects, new)

    dying = await store.get(Key.of(part))
    await store.update(dying | {"metadata": dying["metadata"] | {"finalizers": []}})
    require_no_dying_parts(await Objects.open(store), new)
