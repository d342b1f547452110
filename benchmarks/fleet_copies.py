"""A fleet made by copying one built cluster under new names, in the state file and the sandbox.

Building each would take hours. A copy gets new names, uids and addresses, and the hashes that
follow from its name. It shares the original's keys. `fleet` proves that the copies are sound.
"""

import asyncio
import base64
import ipaddress
import json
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
        async with SqliteStore(state_file) as store:
            bodies = (await store.snapshot())[0]
            text = json.dumps([_with_secret_data(body, _decoded) for body in bodies])
            own_ids = {body["metadata"]["uid"] for body in bodies}
            own_ids |= {key for table, key, _ in rows if table.startswith("managed")}
            addresses = sorted(set(re.findall(_PUBLIC_ADDRESS, json.dumps(rows))))
            free = (str(ipaddress.ip_address("198.18.1.0") + number) for number in count())
            hashed = json.dumps([body for body in bodies if _HASHED_KINDS.search(body["kind"])])
            original = await _derived(hashed, ORIGINAL)
            for name in map(name_of, range(1, clusters)):
                new = dict(zip(original, await _derived(hashed, name), strict=True))
                new |= {ORIGINAL: name, guest: uuid.uuid4().hex}
                new |= {id: str(uuid.uuid4()) for id in own_ids}
                new |= {address: next(free) for address in addresses}
                copy = _replacer(new)
                store.restore(_with_secret_data(body, _encoded) for body in json.loads(copy(text)))
                copies = ((table, copy(key), copy(value)) for table, key, value in rows)
                azure.executemany("INSERT INTO rows VALUES (?, ?, ?)", copies)


async def _derived(hashed, name):
    """What azkube works out from a cluster's name, in a fixed order."""
    group = f"/subscriptions/{SUBSCRIPTION}/resourcegroups/{name}"
    identity = f"{group}/providers/microsoft.managedidentity/userassignedidentities/{name}"
    grant = uuid.uuid5(uuid.NAMESPACE_URL, f"{group}|{_CONTRIBUTOR}|{identity}-cloud-provider")
    label = fnv1a(f"{SUBSCRIPTION}/{name}/pip-{name}-apiserver")
    bodies = json.loads(hashed.replace(ORIGINAL, name))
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


def _replacer(new):
    pattern = re.compile("|".join(map(re.escape, sorted(new, key=len, reverse=True))))
    return lambda text: pattern.sub(lambda found: new[found[0]], text)


def _with_secret_data(body, change):
    if body["kind"] != "Secret":
        return body
    return body | {"data": {key: change(value) for key, value in body["data"].items()}}


def _decoded(value):
    return base64.b64decode(value).decode()


def _encoded(value):
    return base64.b64encode(value.encode()).decode()
