"""A fleet made by copying one built cluster under new names, in the state file and the sandbox.

Building each would take hours. A copy gets new names, uids and addresses, and the hashes that
follow from its name. It shares the original's keys. `fleet` proves that the copies are sound.

Each hundred clusters get a subscription, in turns: Azure allows one only 980 resource groups.
"""

import asyncio
import base64
import ipaddress
import json
import math
import re
import sqlite3
import uuid
from contextlib import closing
from itertools import count

from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.helm import HelmReleaseProxy
from azkube.api.kinds import model_for
from azkube.api.labels import fnv1a
from azkube.api.machine_deployment import MachineSet
from azkube.core import blueprint, naming
from azkube.runtime.objects import Objects
from azkube.sandbox.control import SUBSCRIPTION
from azkube.store.sqlite import SqliteStore

_PUBLIC_ADDRESS = r"198\.18\.0\.\d+"
_CONTRIBUTOR = "b24988ac-6180-42a0-ab88-20f7382dd24c"
_SHARED_TABLES = ("cores", "operations", "public-address-counters", "settings")
_PER_SUBSCRIPTION = 100
_HASHED_KINDS = re.compile("Template|KubeadmControlPlane|MachineSet|HelmReleaseProxy")


def name_of(number):
    return f"fleet{number:04}"


ORIGINAL = name_of(0)


def multiply(azkube, clusters):
    """The home must hold only `ORIGINAL`, and its sandbox be stopped."""
    asyncio.run(_multiply(azkube.home / "sandbox.db", azkube.sandbox_home / "azure.db", clusters))


async def _multiply(state_file, sandbox_file, clusters):
    with closing(sqlite3.connect(sandbox_file)) as azure, azure:
        rows = [row for row in azure.execute("SELECT * FROM rows") if row[0] not in _SHARED_TABLES]
        guest = next(key for _, key, _ in rows if key.startswith("cluster/")).partition("/")[2]
        async with SqliteStore(state_file) as store, store.transaction():
            bodies = (await store.snapshot())[0]
            text = json.dumps([_with_secret_data(body, _decoded) for body in bodies])
            own_ids = {body["metadata"]["uid"] for body in bodies}
            own_ids |= {key for table, key, _ in rows if table.startswith("managed")}
            addresses = sorted(set(re.findall(_PUBLIC_ADDRESS, json.dumps(rows))))
            free = (str(ipaddress.ip_address("198.18.1.0") + number) for number in count())
            hashed = json.dumps([body for body in bodies if _HASHED_KINDS.search(body["kind"])])
            original = await _derived(hashed, ORIGINAL, SUBSCRIPTION)
            words = {*original, ORIGINAL, SUBSCRIPTION, guest, *own_ids, *addresses}
            state, cloud = _copier(text, words), _copier(json.dumps(rows), words)
            others = range(1, math.ceil(clusters / _PER_SUBSCRIPTION))
            subscriptions = [SUBSCRIPTION, *(str(uuid.uuid4()) for _ in others)]
            for number in range(1, clusters):
                name, subscription = name_of(number), subscriptions[number % len(subscriptions)]
                new = dict(zip(original, await _derived(hashed, name, subscription), strict=True))
                new |= {ORIGINAL: name, SUBSCRIPTION: subscription, guest: uuid.uuid4().hex}
                new |= {id: str(uuid.uuid4()) for id in own_ids}
                new |= {address: next(free) for address in addresses}
                store.restore(_with_secret_data(body, _encoded) for body in state(new))
                azure.executemany("INSERT INTO rows VALUES (?, ?, ?)", cloud(new))


async def _derived(hashed, name, subscription):
    """What azkube works out from a cluster's name, in a fixed order."""
    group = f"/subscriptions/{subscription}/resourcegroups/{name}"
    identity = f"{group}/providers/microsoft.managedidentity/userassignedidentities/{name}"
    grant = uuid.uuid5(uuid.NAMESPACE_URL, f"{group}|{_CONTRIBUTOR}|{identity}-cloud-provider")
    label = fnv1a(f"{subscription}/{name}/pip-{name}-apiserver")
    bodies = json.loads(hashed.replace(ORIGINAL, name).replace(SUBSCRIPTION, subscription))
    async with Objects.scratch(model_for(each["kind"]).from_json(each) for each in bodies) as held:
        (plane,), (workers,) = held.list(KubeadmControlPlane), held.list(MachineSet)
        plans = (
            blueprint.for_control_plane(plane, name, held),
            blueprint.for_machine_set(workers, held),
        )
        return [
            f"{name}-{label:x}",
            str(grant),
            *(digest for each in plans for digest in (each.revision, each.fingerprint)),
            *(naming.digest(each.spec.to_json())[:16] for each in held.list(HelmReleaseProxy)),
        ]


def _copier(text, words):
    """Given what stands for each of `words`, it returns that copy of some JSON, parsed."""
    pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    pieces = re.split(f"({pattern})", text)

    def copy(new):
        changed = pieces.copy()
        changed[1::2] = [new[word] for word in pieces[1::2]]
        return json.loads("".join(changed))

    return copy


def _with_secret_data(body, change):
    if body["kind"] != "Secret":
        return body
    return body | {"data": {key: change(value) for key, value in body["data"].items()}}


def _decoded(value):
    return base64.b64decode(value).decode()


def _encoded(value):
    return base64.b64encode(value.encode()).decode()
