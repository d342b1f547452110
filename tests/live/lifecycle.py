"""A small cluster's life: created, scaled, upgraded and deleted, with its Nodes checked between."""

import asyncio
import time

from azkube.api.errors import UserError
from azkube.api.versions import Version
from azkube.arm.ids import ResourceId
from azkube.cli.aiming import target_of
from azkube.cli.options import Options
from azkube.cli.terminal import Terminal
from azkube.core.addon_versions import VERSIONS
from azkube.provider.images import offered_versions
from azkube.workload.client import Workloads

_PLANE = "node-role.kubernetes.io/control-plane"
_SECONDS_FOR_NODES = 120


class Lifecycle:
    """`azkube(*arguments)` runs the program, requires success and returns its standard output.

    The cluster and its resource group are both called `name`.
    """

    def __init__(self, azkube, name, subscription, location, size, *, sandbox):
        self._azkube, self._name, self._size = azkube, name, size
        self._subscription, self._location = subscription, location
        self._options = Options(sandbox=sandbox)

    def prepare(self):
        """The versions to go from and to. It only reads."""
        if self._has_group():
            raise UserError(f"the resource group {self._name} exists", fix="run this again")
        listed = self._ask(lambda azure: offered_versions(azure, self._location))
        usable = sorted(v for v in map(Version.parse, listed) if (v.major, v.minor) in VERSIONS)
        earlier = [each for each in usable if each.minor == usable[-1].minor - 1]
        if not earlier:
            what = f"{self._location} has no node images of two successive Kubernetes releases"
            raise UserError(what, fix="choose another with --location")
        return str(earlier[-1]), str(usable[-1])

    def live(self, old, new):
        self._azkube(
            *("create", self._name, "--resource-group", self._name, "--yes"),
            *("--subscription", self._subscription, "--location", self._location),
            *("--kubernetes-version", old, "--node-machine-count", "1"),
            *("--control-plane-machine-type", self._size, "--node-machine-type", self._size),
        )
        self.require_nodes(old, workers=1)
        self._azkube("scale", self._name, "--replicas", "2", "--yes")
        self.require_nodes(old, workers=2)
        self._azkube("upgrade", self._name, "--to", new, "--yes")
        self.require_nodes(new, workers=2)

    def clean_up(self):
        """Raises unless Azure itself says that the group is gone."""
        if f'"{self._name}"' in self._azkube("get", "clusters", "-o", "json"):
            self._azkube("delete", self._name, "--yes")
        if self._has_group():
            raise UserError(f"the resource group {self._name} still exists")

    def require_nodes(self, version, *, workers, seconds=_SECONDS_FOR_NODES):
        wanted = [("control-plane", version, "Ready")] + [("worker", version, "Ready")] * workers
        kubeconfig, deadline = self._azkube("kubeconfig", self._name), time.monotonic() + seconds
        while (found := sorted(map(_summary, asyncio.run(_nodes(kubeconfig))))) != wanted:
            if time.monotonic() > deadline:
                raise UserError(f"the cluster's Nodes are {found}, and should be {wanted}")
            time.sleep(5)
        print(f"ok: {len(found)} Nodes are Ready at {version}", flush=True)

    def _has_group(self):
        group = ResourceId.of_group(self._subscription, self._name)
        return self._ask(lambda azure: azure.client.get(group)) is not None

    def _ask(self, question):
        async def ask():
            target = target_of(self._options, Terminal(self._options))
            cloud = target.account(self._subscription).cloud
            async with target.access() as access:
                return await question(access.personal(self._subscription, cloud))

        return asyncio.run(ask())


async def _nodes(kubeconfig):
    async with Workloads() as workloads:
        return await workloads.connect(kubeconfig).list("v1", "Node")


def _summary(node):
    conditions = {each["type"]: each["status"] for each in node["status"].get("conditions", ())}
    return (
        "control-plane" if _PLANE in node["metadata"].get("labels", {}) else "worker",
        node["status"]["nodeInfo"]["kubeletVersion"],
        "Ready" if conditions.get("Ready") == "True" else "NotReady",
    )
