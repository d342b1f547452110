import asyncio
import inspect
import uuid


def new_namespace():
    return f"store-{uuid.uuid4().hex[:8]}"


def cluster(name, *, owners=(), finalizers=(), namespace="default"):
    metadata = {"name": name, "namespace": namespace}
    if owners:
        metadata["ownerReferences"] = [
            {"apiVersion": o["apiVersion"], "kind": o["kind"], "name": o["metadata"]["name"]}
            | {"uid": o["metadata"]["uid"]}
            for o in owners
        ]
    if finalizers:
        metadata["finalizers"] = list(finalizers)
    return {
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "Cluster",
        "metadata": metadata,
        "spec": {"paused": False},
    }


async def eventually(look, wanted=True):
    for _ in range(1200):
        found = look()
        found = await found if inspect.isawaitable(found) else found
        if found == wanted:
            return
        await asyncio.sleep(0.05)
    assert found == wanted
