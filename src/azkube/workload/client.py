"""A cluster's own Kubernetes API, in plain JSON, with each failure given its class."""

import json
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote

import aiohttp

from azkube.api.errors import TransientError
from azkube.kube.rebalancing import Rebalancing
from azkube.kube.wire import Selector, connection_failure, parse_reply, root_of, selector_query
from azkube.workload.access import Access, read_access
from azkube.workload.errors import Conflict, NotFound, OverBudget, Refused

Json = dict[str, Any]
JsonList = list[Json]

# A balancer with no healthy machine behind it drops packets, so give up on connecting early.
_TIMEOUT = aiohttp.ClientTimeout(total=60, connect=10)
_PAGE_SIZE = "500"
_KEEP_OPEN = 40
"""Seconds: from one routine look at the Nodes to the next, which a handshake would double."""


class Workloads:
    """Connections to any number of clusters. A `proxy` given here is used for all of them."""

    def __init__(self, proxy: str | None = None) -> None:
        self._proxy = proxy
        self._connected: dict[str, Workload] = {}

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            timeout=_TIMEOUT,
            connector=aiohttp.TCPConnector(
                limit=0, limit_per_host=16, keepalive_timeout=_KEEP_OPEN
            ),
            headers={"Accept": "application/json", "User-Agent": "azkube"},
            middlewares=[Rebalancing()],
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def connect(self, kubeconfig: str) -> "Workload":
        if kubeconfig not in self._connected:
            access = read_access(kubeconfig, self._proxy)
            self._connected[kubeconfig] = Workload(self._session, access)
        return self._connected[kubeconfig]


class Workload:
    """One cluster. A kind that it does not serve reads as having no objects."""

    def __init__(self, session: aiohttp.ClientSession, access: Access) -> None:
        self._session = session
        self.access = access
        self._resources: dict[tuple[str, str], Json] = {}

    async def get(
        self, api_version: str, kind: str, name: str, namespace: str | None = None
    ) -> Json | None:
        with suppress(NotFound):
            return await self._call("GET", await self._path(api_version, kind, namespace, name))
        return None

    async def list(
        self,
        api_version: str,
        kind: str,
        namespace: str | None = None,
        labels: Selector = None,
        fields: Selector = None,
    ) -> JsonList:
        """Selectors are Kubernetes' own text, or a mapping of values that must all be equal."""
        query = {"limit": _PAGE_SIZE}
        query |= selector_query("labelSelector", labels) | selector_query("fieldSelector", fields)
        items: JsonList = []
        with suppress(NotFound):
            path = await self._path(api_version, kind, namespace)
            while True:
                page = await self._call("GET", path, query=query)
                items += page.get("items") or []
                query["continue"] = page.get("metadata", {}).get("continue")
                if not query["continue"]:
                    break
        return [{"apiVersion": api_version, "kind": kind, **item} for item in items]

    async def create(self, body: Json) -> Json:
        path = await self._path(body["apiVersion"], body["kind"], body["metadata"].get("namespace"))
        return await self._call("POST", path, body)

    async def replace(self, body: Json) -> Json:
        name, namespace = body["metadata"]["name"], body["metadata"].get("namespace")
        path = await self._path(body["apiVersion"], body["kind"], namespace, name)
        return await self._call("PUT", path, body)

    async def patch(
        self,
        api_version: str,
        kind: str,
        name: str,
        merge_patch: Json,
        namespace: str | None = None,
    ) -> Json:
        path = await self._path(api_version, kind, namespace, name)
        return await self._call("PATCH", path, merge_patch)

    async def delete(
        self, api_version: str, kind: str, name: str, namespace: str | None = None
    ) -> None:
        """What is gone already is no error."""
        with suppress(NotFound):
            await self._call("DELETE", await self._path(api_version, kind, namespace, name))

    async def evict(self, name: str, namespace: str, grace: int | None = None) -> str | None:
        """Delete a pod if its disruption budget allows it, or else return the server's reason."""
        eviction: Json = {"apiVersion": "policy/v1", "kind": "Eviction"}
        eviction["metadata"] = {"name": name, "namespace": namespace}
        if grace is not None:
            eviction["deleteOptions"] = {"gracePeriodSeconds": grace}
        try:
            path = await self._path("v1", "Pod", namespace, name)
            await self._call("POST", f"{path}/eviction", eviction)
        except NotFound:
            pass
        except OverBudget as refusal:
            return str(refusal)
        return None

    async def port_forward(
        self, namespace: str, pod: str, port: int
    ) -> aiohttp.ClientWebSocketResponse:
        """For `workload.tunnel`, which gives aiohttp's errors their class."""
        access, path = self.access, await self._path("v1", "Pod", namespace, pod)
        return await self._session.ws_connect(
            f"{access.server}{path}/portforward?ports={port}",
            protocols=["v4.channel.k8s.io"],
            timeout=aiohttp.ClientWSTimeout(ws_close=1),
            headers={"Authorization": f"Bearer {access.token}"} if access.token else None,
            ssl=access.tls,
            server_hostname=access.server_name,
            proxy=access.proxy,
        )

    async def is_namespaced(self, api_version: str, kind: str) -> bool:
        return bool((await self._resource(api_version, kind))["namespaced"])

    async def _resource(self, api_version: str, kind: str) -> Json:
        if (api_version, kind) not in self._resources:
            with suppress(NotFound):
                for served in (await self._call("GET", root_of(api_version))).get("resources", []):
                    if "/" not in served["name"]:
                        self._resources[api_version, served["kind"]] = served
        resource = self._resources.get((api_version, kind))
        if resource is None:
            raise NotFound(f"{self.access.server} does not serve {kind} in {api_version}")
        return resource

    async def _path(
        self, api_version: str, kind: str, namespace: str | None, name: str | None = None
    ) -> str:
        root, resource = root_of(api_version), await self._resource(api_version, kind)
        scope = ["namespaces", namespace] if namespace and resource["namespaced"] else []
        parts = [*scope, resource["name"], *([] if name is None else [name])]
        if any(part in ("", ".", "..") for part in parts):
            # Such a path would name the collection or its parent, and a DELETE would take it all.
            raise NotFound(f"no {kind} can be named {name!r} in namespace {namespace!r}")
        return "/".join([root, *(quote(part, safe="") for part in parts)])

    async def _call(
        self, method: str, path: str, body: Json | None = None, query: dict[str, str] | None = None
    ) -> Json:
        access = self.access
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": media}
        if access.token:
            headers["Authorization"] = f"Bearer {access.token}"
        try:
            async with self._session.request(
                method,
                access.server + path,
                params=query,
                data=None if body is None else json.dumps(body),
                headers=headers,
                ssl=access.tls,
                server_hostname=access.server_name,
                proxy=access.proxy,
                allow_redirects=False,
            ) as response:
                text = await response.text(errors="replace")
        except (aiohttp.ClientError, OSError) as error:
            # Not chained: aiohttp's errors can quote a proxy's password.
            raise connection_failure(access.server, error) from None
        reply = parse_reply(text)
        if response.status >= 300 or reply is None:
            message = (reply or {}).get("message") or text.strip()[:500]
            for cause in ((reply or {}).get("details") or {}).get("causes") or []:
                if cause.get("reason") == "DisruptionBudget":
                    raise OverBudget(cause.get("message") or message)
            raise _failure(response, f"{method} {access.server}{path}", message)
        return reply


def _failure(response: aiohttp.ClientResponse, call: str, message: str) -> Exception:
    status = response.status
    if status == 404:
        return NotFound(f"{call}: {message}")
    if status == 409:
        return Conflict(f"{call}: {message}")
    if status in (408, 410, 429) or status >= 500:
        wait = response.headers.get("Retry-After", "")
        retry_after = float(wait) if wait.isdecimal() else None
        return TransientError(f"{call}: {status} {message}", retry_after=retry_after)
    fix = "check that the Secret <cluster>-kubeconfig holds a current administrator's credential"
    return Refused(
        f"The cluster refused {call}",
        cause=f"{status} {message}",
        fix=fix if status in (401, 403) else "mend what the cluster's message names",
        reason="WorkloadRefused",
    )
