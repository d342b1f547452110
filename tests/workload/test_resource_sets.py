"""A resource set's objects: how they are read, and their delivery to a real API server."""

import asyncio
import json

import pytest

from azkube.core.resource_set_sources import UnreadableObjects, objects_in
from azkube.workload.delivery import deliver, rank
from azkube.workload.errors import NotFound, Refused

A, B = ({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}} for name in "ab")
OBJECTS = """\
{apiVersion: NAME.example/v1, kind: Widget, metadata: {name: w, namespace: NAME}, size: 1, old: 1}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once, namespace: NAME}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: one}]}}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: NAME}
spec: {ports: [{port: 80}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NAME.example, namespace: ignored}
spec:
  group: NAME.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}
"""


@pytest.mark.parametrize(
    "text",
    [
        f"---\n# none\n---\n{json.dumps(A)}\n---\n{json.dumps(B)}\n---\n",
        json.dumps([A, B], indent="\t"),
        json.dumps(A) + "\n" + json.dumps(B),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [A, B]}),
    ],
)
def test_every_form_gives_the_same_objects(text):
    assert objects_in(text.encode()) == [A, B]


def test_scalars_are_read_as_kubernetes_reads_them():
    text = "apiVersion: v1\nkind: A\nmetadata: {name: a}\n"
    text += "d: {53: 2024-01-02, a: =, b: 12:30, c: 0644}"
    assert objects_in(text.encode())[0]["d"] == {
        "53": "2024-01-02",
        "a": "=",
        "b": "12:30",
        "c": 420,
    }


@pytest.mark.parametrize(
    "text", [b"hush: [", b"hush", b"\xff hush", b"hush: " + b"[" * 99999, b"&a {hush: *a}"]
)
def test_what_is_no_object_is_refused_without_a_quote(text):
    with pytest.raises(UnreadableObjects) as raised:
        objects_in(text)
    assert "hush" not in str(raised.value)


async def test_objects_arrive_in_an_order_that_works_and_follow_edits(workload, namespace):
    name = f"{namespace}-set"

    async def deliver_all(text, overwrite):
        for obj in sorted(objects_in(text.replace("NAME", name).encode()), key=rank):
            async with asyncio.timeout(30):
                while True:
                    try:
                        await deliver(workload, obj, overwrite=overwrite)
                        break
                    except NotFound:  # The CRD is not served yet.
                        await asyncio.sleep(0.05)
        widget = await workload.get(f"{name}.example/v1", "Widget", "w", name)
        return widget["size"], widget.get("old")

    edited = OBJECTS.replace("size: 1, old: 1", "size: 2")
    assert await deliver_all(OBJECTS, overwrite=False) == (1, 1)
    assert await deliver_all(edited, overwrite=False) == (1, 1)
    assert await deliver_all(edited, overwrite=True) == (2, None)
    with pytest.raises(Refused, match="immutable"):
        await deliver_all(edited.replace("image: one", "image: two"), overwrite=True)


def test_a_mode_is_octal_in_either_spelling():
    [found] = objects_in(b"{apiVersion: v1, kind: Pod, metadata: {name: a}, m: [0644, 0o644]}")
    assert found["m"] == [420, 420]
