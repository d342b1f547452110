"""The one door into the guests: the sandbox tells it of machines, and it serves the proxy."""

import asyncio
import shutil
import socket
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict

from azkube.sandbox.files import Files
from azkube.sandbox.guest import kubelet, managed
from azkube.sandbox.guest.boot import Boot
from azkube.sandbox.guest.cloud import Cloud, Json
from azkube.sandbox.guest.cluster import Cluster
from azkube.sandbox.guest.controllers import Controllers
from azkube.sandbox.guest.endpoint import Endpoint
from azkube.sandbox.guest.instance import Instance, from_vm
from azkube.sandbox.guest.kube import kinds
from azkube.sandbox.guest.network import Backend, Network
from azkube.sandbox.guest.proxy import Proxy


class Guests:
    """Use from one running event loop. Machine ids ignore case, and unknown ones are ignored."""

    def __init__(self, cloud: Cloud, files: Files | None = None) -> None:
        """`files` tells whether clusters get real Kubernetes, and has room for its data."""
        self._cloud = cloud
        self._files = files
        self._instances: dict[str, Instance] = {}
        self._boots: dict[str, asyncio.Task[None]] = {}
        self._clusters: dict[str, Cluster] = {}
        self._controllers: dict[str, Controllers] = {}
        self._endpoints: dict[str, Endpoint] = {}
        self._network = Network(cloud, self._clusters)
        self._proxy: Proxy | None = None

    async def start(self, port: int = 0) -> int:
        """Restore what was saved, resume boots, and serve the proxy. Returns its loopback port."""
        listener = socket.create_server(("127.0.0.1", port), backlog=1024)
        self._proxy = Proxy(self._route, listener)
        await self._restore()
        return int(listener.getsockname()[1])

    async def close(self) -> None:
        """Stop serving and booting. What was saved stays."""
        if self._proxy:
            await self._proxy.close()
        for boot in self._boots.values():
            boot.cancel()
        await asyncio.gather(*self._boots.values(), return_exceptions=True)
        for cluster in list(self._clusters.values()):
            if cluster.plane:
                await cluster.plane.close()
            self._controllers[cluster.id].stop()
            for machine in cluster.control_plane:
                self._endpoints[cluster.id].hang_up(machine)

    def boot(self, vm: Json, custom_data: str | None) -> None:
        """A VM has been provisioned, with this base64 customData. A second call changes nothing."""
        if vm["id"].lower() not in self._instances:
            instance = self._instances[vm["id"].lower()] = from_vm(vm, custom_data)
            self._save(instance)
            self._begin_boot(instance)

    def power(self, vm_id: str, running: bool) -> None:
        """A VM was stopped, deallocated or started."""
        instance = self._instances.get(vm_id.lower())
        if instance is None or instance.running == running:
            return
        instance.running = running
        instance.say("systemd: starting up" if running else "systemd: powering off")
        self._save(instance)
        if running:
            self._begin_boot(instance)
        elif boot := self._boots.pop(vm_id.lower(), None):
            boot.cancel()
        if cluster := self._cluster_of(instance):
            if running:
                kubelet.register(cluster, instance)
                cluster.silent_since.pop(instance.node_name, None)
            else:
                cluster.silent_since[instance.node_name] = time.time()
            cluster.save()
            self._controllers[cluster.id].wake()
            for machine in filter(cluster.outage, cluster.control_plane):
                self._endpoints[cluster.id].hang_up(machine)

    def remove(self, vm_id: str) -> None:
        """A VM was deleted."""
        self.power(vm_id, running=False)
        instance = self._instances.pop(vm_id.lower(), None)
        if instance is None:
            return
        self._cloud.save(f"instance/{vm_id.lower()}", None)
        if cluster := self._cluster_of(instance):
            del cluster.machines[instance.node_name]
            self._controllers[cluster.id].wake()
            if not cluster.machines:
                self._drop(cluster)

    def serve_managed(
        self, resource_id: str, group: str, hosts: list[str], version: str, terms: Json
    ) -> Cluster:
        """Start the API of a managed cluster, or bring it in line."""
        if not self.is_managed(resource_id):
            self._add(managed.new_cluster(self._cloud, resource_id, group))
        cluster = self._clusters[managed.cluster_id(resource_id)]
        cluster.names, cluster.managed = hosts, terms
        cluster.save()
        if not cluster.control_plane:
            self._adopt(cluster, managed.machine(cluster, {"metadata": {"name": "api"}}, version))
        cluster.control_plane[0].control_plane_version = version
        self._save(cluster.control_plane[0])
        return cluster

    def is_managed(self, resource_id: str) -> bool:
        return managed.cluster_id(resource_id) in self._clusters

    def set_managed_nodes(self, resource_id: str, nodes: list[Json]) -> None:
        cluster = self._clusters[managed.cluster_id(resource_id)]
        former = {name: m for name, m in cluster.machines.items() if not m.control_plane_version}
        for node in nodes:
            before = former.pop(node["metadata"]["name"], None)
            if before is None or before.node != node:
                self._adopt(cluster, managed.machine(cluster, node))
            managed.register(cluster, node, before.node if before else None)
        for name, machine in former.items():
            self._forget(cluster, machine)
            if stored := cluster.store.find(kinds.NODE, name):
                cluster.store.delete(kinds.NODE, stored)

    def remove_managed(self, resource_id: str) -> None:
        if cluster := self._clusters.get(managed.cluster_id(resource_id)):
            for machine in list(cluster.machines.values()):
                self._endpoints[cluster.id].hang_up(machine)
                self._forget(cluster, machine)
            self._drop(cluster)

    def access_changed(self) -> None:
        """A role assignment, a principal or a VM's identities changed."""
        for controllers in self._controllers.values():
            if controllers.lacks_access:
                controllers.wake()

    def boot_log(self, vm_id: str) -> str:
        """What the VM's serial console would show. It holds no secret."""
        instance = self._instances.get(vm_id.lower())
        return "".join(f"{line}\n" for line in instance.log) if instance else ""

    def history(self) -> Json:
        """By the resource group of each cluster."""
        return {each.group: list(each.history.events) for each in self._clusters.values()}

    async def bootstrapped(self, vm_id: str) -> bool:
        """Wait for the boot to end; say whether it wrote Cluster API's success file."""
        if boot := self._boots.get(vm_id.lower()):
            await asyncio.wait([boot])
        instance = self._instances.get(vm_id.lower())
        return instance is not None and instance.succeeded

    def _begin_boot(self, instance: Instance) -> None:
        if instance.running and not instance.booted:
            self._boots[instance.id.lower()] = asyncio.create_task(self._boot(instance))

    async def _boot(self, instance: Instance) -> None:
        if cluster := await Boot(instance, self._cloud, self._network, self._files).run():
            if cluster.id not in self._clusters:
                self._add(cluster)
            # A machine that joins under a stopped one's name takes its Node.
            if former := cluster.machines.get(instance.node_name):
                former.cluster_id = ""
                self._save(former)
            cluster.machines[instance.node_name] = instance
            cluster.silent_since.pop(instance.node_name, None)
            cluster.save()
            self._controllers[cluster.id].wake()
        instance.booted, instance.custom_data = True, None
        self._save(instance)
        del self._boots[instance.id.lower()]

    def _route(self, host: str, port: int) -> Callable[[socket.socket], Awaitable[None]]:
        backend = self._managed_api(host, port) or self._network.connect(host, port, caller=None)
        endpoint = self._endpoints[backend.cluster.id]
        return lambda connection: endpoint.accept(connection, backend.instance)

    def _managed_api(self, host: str, port: int) -> Backend | None:
        for cluster in self._clusters.values():
            if cluster.managed and port == cluster.port and host.lower() in cluster.names:
                return Backend(cluster, cluster.control_plane[0])
        return None

    def _adopt(self, cluster: Cluster, machine: Instance) -> None:
        self._instances[machine.id] = cluster.machines[machine.node_name] = machine
        self._save(machine)

    def _forget(self, cluster: Cluster, machine: Instance) -> None:
        del self._instances[machine.id], cluster.machines[machine.node_name]
        self._cloud.save(f"instance/{machine.id}", None)

    def _cluster_of(self, instance: Instance) -> Cluster | None:
        return self._clusters.get(instance.cluster_id)

    def _save(self, instance: Instance) -> None:
        self._cloud.save(f"instance/{instance.id.lower()}", asdict(instance))

    def _add(self, cluster: Cluster) -> None:
        self._clusters[cluster.id] = cluster
        controllers = self._controllers[cluster.id] = Controllers(cluster, self._save)
        self._endpoints[cluster.id] = Endpoint(cluster, controllers.wake)
        controllers.wake()

    def _drop(self, cluster: Cluster) -> None:
        self._controllers.pop(cluster.id).stop()
        del self._clusters[cluster.id], self._endpoints[cluster.id]
        cluster.erase()

    async def _restore(self) -> None:
        saved = sorted(self._cloud.load(), key=lambda each: each[0])
        clusters = [Cluster.restore(self._cloud, v) for k, v in saved if k.startswith("cluster/")]
        if self._files:
            real = {cluster.id: cluster for cluster in clusters if cluster.real}
            for folder in self._files.clusters.glob("*"):
                if folder.name not in real:  # Its first boot was cut short, and begins again.
                    shutil.rmtree(folder, ignore_errors=True)
            await asyncio.gather(*(cluster.start_real(self._files) for cluster in real.values()))
        for cluster in clusters:
            self._add(cluster)
        for key, value in saved:
            table, _, name = key.partition("/")
            if table == "instance":
                instance = self._instances[name] = Instance(**value)
                self._begin_boot(instance)
                if owner := self._cluster_of(instance):
                    owner.machines[instance.node_name] = instance
            elif table == "object" and (owner := self._clusters.get(name.partition("/")[0])):
                owner.store.restore(name.partition("/")[2], value)
