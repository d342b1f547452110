"""Everything that `reset` throws away: the cloud with all its types, and its guests."""

import shutil
from pathlib import Path

from azkube.sandbox.aks import registry as aks
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.errors import Json
from azkube.sandbox.arm.gateway import Gateway
from azkube.sandbox.arm.state import State
from azkube.sandbox.catalog import registry as catalog
from azkube.sandbox.compute import supplies
from azkube.sandbox.compute.availability_sets import AvailabilitySets
from azkube.sandbox.compute.disks import Disks
from azkube.sandbox.compute.extensions import Extensions
from azkube.sandbox.faults.injector import Injector
from azkube.sandbox.faults.registry import KINDS
from azkube.sandbox.files import Files
from azkube.sandbox.hosting import Host
from azkube.sandbox.identity import assignments, directory
from azkube.sandbox.identity.managed import FederatedCredentials, UserAssignedIdentities
from azkube.sandbox.network import registry as network
from azkube.sandbox.resources import listing, locks, subscriptions, tags
from azkube.sandbox.resources.groups import ResourceGroups
from azkube.sandbox.scale_sets import extensions as set_extensions
from azkube.sandbox.scale_sets import registry as scale_sets
from azkube.sandbox.settings import merge_settings


class World:
    def __init__(self, file: Path, endpoint: str, speed: float) -> None:
        self.cloud = Cloud(State(file), endpoint, speed)
        self.cloud.faults = Injector(self.cloud, KINDS)
        self._files = Files(file.parent)
        self.host = Host(self.cloud, self._files)
        self.cloud.register(
            [
                ResourceGroups(),
                UserAssignedIdentities(),
                FederatedCredentials(),
                assignments.RoleAssignments(),
                locks.Locks(),
                *scale_sets.types(self.host.bootstrapped),
                Extensions(self.host.bootstrapped),
                Disks(),
                AvailabilitySets(),
                *supplies.TYPES,
                *network.TYPES,
                *aks.TYPES,
            ]
        )
        areas = (
            subscriptions,
            listing,
            locks,
            tags,
            assignments,
            directory,
            catalog,
            network,
            set_extensions,
            aks,
        )
        self.gateway = Gateway(self.cloud, [route for area in areas for route in area.ROUTES])

    async def start(self, proxy_port: int) -> int:
        """Go on from the stored state, and give the proxy's port: the same, if it is free."""
        try:
            port = await self.host.guests.start(proxy_port)
        except OSError:
            port = await self.host.guests.start()
        self.cloud.faults.follow_settings()
        self.cloud.operations.resume()
        return port

    def configure(self, changes: Json) -> None:
        settings = merge_settings(self.cloud.settings, changes)
        for name in changes:
            if name in settings:
                self.cloud.state.put("settings", name, settings[name])
            else:
                self.cloud.state.drop("settings", name)
        self.cloud.state.flush()
        self.cloud.faults.follow_settings()
        if "hold" in changes:
            self.cloud.operations.resume()
        if "principals" in changes:
            self.host.guests.access_changed()

    async def close(self, *, erase: bool = False) -> None:
        self.cloud.faults.close()
        self.cloud.operations.close()
        await self.host.close()
        self.cloud.operations.close()  # A request may have started one meanwhile.
        if erase:
            self.cloud.state.erase()
            shutil.rmtree(self._files.clusters, ignore_errors=True)
        self.cloud.state.close()
