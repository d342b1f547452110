"""The provider's controllers, alone, against a subscription of their own in the sandbox."""

import asyncio
import uuid
from contextlib import asynccontextmanager

from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.machine import AzureMachine
from azkube.api.cluster import Cluster
from azkube.arm.clouds import Cloud
from azkube.arm.identities import ClientSecret
from azkube.arm.settings import Settings
from azkube.provider.access import AzureAccess, Override
from azkube.provider.controllers import provider_controllers
from azkube.provider.preview import preview, preview_delete
from azkube.runtime.cache import ClusterKey
from azkube.runtime.clock import Clock, Timing
from azkube.runtime.runner import Runner
from azkube.workload.client import Workloads
from tests.provider.clusters import manifest, only, stored
from tests.support.azkube import Outsider


class Subscription:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.id = str(uuid.uuid4())
        self.path = f"/subscriptions/{self.id}"
        self.arm = Outsider(sandbox.env())

    def id_of(self, type, name, group="demo"):
        return f"{self.path}/resourceGroups/{group}/providers/Microsoft.{type}/{name}"

    def put(self, type, name, body, group="demo"):
        """Somebody else makes a resource, and its group if need be."""
        if self.arm.get(f"{self.path}/resourceGroups/{group}") is None:
            self.arm.put(f"{self.path}/resourceGroups/{group}", {"location": "eastus"})
        self.arm.put(self.id_of(type, name, group), {"location": "eastus", **body})
        return self.id_of(type, name, group)

    def resources(self):
        ids = [each["id"] for each in self.sandbox.status()["resources"]]
        return sorted(id for id in ids if self.id in id)

    def names(self):
        return sorted(id.rpartition("/")[2] for id in self.resources())

    def calls(self, *methods):
        calls = self.sandbox.calls()
        calls = calls["calls"] if isinstance(calls, dict) else calls
        return [c for c in calls if self.id in c["path"] and c["method"] in methods]

    def writes(self):
        return self.calls("PUT", "PATCH", "POST", "DELETE")

    @asynccontextmanager
    async def cluster(self, edits=None, cluster_id="first", more=(), **variables):
        objects = [*manifest(edits=edits, AZURE_SUBSCRIPTION_ID=self.id, **variables), *more]
        async with stored(objects, cluster_id) as objects:
            yield World(self.sandbox.info(), objects)


class World:
    """Each call stands for a new process: only the store and Azure carry over."""

    def __init__(self, info, objects):
        self.info = info
        self.objects = objects
        self.notes = []

    def access(self):
        info = self.info
        cloud = Cloud("AzurePublicCloud", info.endpoint, info.endpoint, ca_file=str(info.ca_file))
        override = Override(cloud, ClientSecret(info.tenant, info.client_id, info.client_secret))
        return AzureAccess({}, Clock(), Settings().faster(info.speed), override=override)

    async def run(self):
        """Reconcile until nothing more happens, and return the failures."""
        async with (
            self.access() as access,
            Workloads(self.info.proxy_url) as workloads,
            Runner(
                self.objects,
                provider_controllers(access, workloads),
                [ClusterKey("default", "demo")],
                clock=Clock(),
                timing=Timing().scaled(self.info.speed),
                notify=lambda _, note: self.notes.append(str(note)),
            ) as runner,
            asyncio.timeout(60),
        ):
            while (report := runner.report([ClusterKey("default", "demo")])).busy:
                await runner.changed()
            return list(report.failures.values())

    async def build(self):
        assert await self.run() == []
        assert all(machine.status.ready for machine in self.objects.list(AzureMachine))

    async def delete(self):
        for kind in (AzureMachine, AzureCluster):
            for obj in self.objects.list(kind):
                await self.objects.delete(obj)
        assert await self.run() == []
        assert self.objects.list(AzureCluster) == []

    async def preview(self, *, delete=False):
        async with self.access() as access:
            look = preview_delete if delete else preview
            found = await look(only(self.objects, Cluster), self.objects, access)
        return found if delete else found.changes

    async def annotate(self, name):
        cluster = only(self.objects, Cluster)
        await self.objects.edit(
            cluster, lambda own: own.metadata.annotations.update({name: "true"})
        )
