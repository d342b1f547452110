"""A machine's first boot: cloud-init or its like, then `kubeadm init` or `kubeadm join`.

A boot changes a cluster only in its last step, which does not wait. So one that a restart of the
sandbox interrupts can simply begin again.
"""

import asyncio
import base64
import time
import uuid
from collections.abc import Callable
from typing import TypeVar

from azkube.sandbox.files import Files, read_programs
from azkube.sandbox.guest import cloud_config, ignition, kubeadm_config, kubelet, pki, tokens
from azkube.sandbox.guest.attachment import Attachment, Unreachable
from azkube.sandbox.guest.cloud import Cloud, Json
from azkube.sandbox.guest.cluster import Cluster
from azkube.sandbox.guest.instance import BootError, Instance, group_of
from azkube.sandbox.guest.kube import access, kinds
from azkube.sandbox.guest.kube.status import ApiError
from azkube.sandbox.guest.kube.values import is_ready
from azkube.sandbox.guest.network import Backend, Network
from azkube.sandbox.guest.private_names import hosts_entry
from azkube.sandbox.guest.script import KubeadmCommand, find_kubeadm
from azkube.sandbox.guest.seed import seed, service_address
from azkube.sandbox.nested import dig

# Seconds on Azure.
_CLOUD_INIT = 25
_INIT = 45
_CONTROL_PLANE_JOIN = 40
_WORKER_JOIN = 15
_RETRY = 5
_HEALTH_CHECK_TIMEOUT = 240

_REAL_RETRY = 0.05
_YEAR = 365 * 24 * 3600

T = TypeVar("T")


class Boot:
    def __init__(
        self, instance: Instance, cloud: Cloud, network: Network, home: Files | None
    ) -> None:
        self._instance = instance
        self._cloud = cloud
        self._network = network
        self._real = home if home and read_programs(home) else None
        self._files: dict[str, bytes] = {}
        self._is_ignition = ignition.is_ignition(instance.custom_data)
        self._agent = instance.agent or ("ignition" if self._is_ignition else "cloud-init")

    async def run(self) -> Cluster | None:
        """The cluster that the machine founded or joined. Its log says why there is none."""
        instance = self._instance
        instance.log.clear()
        instance.say(f"{self._agent}: running on {instance.hostname}, datasource DataSourceAzure")
        await self._pass(_CLOUD_INIT)
        try:
            cluster = await self._run_script()
        except BootError as error:
            instance.say(str(error))
        except (ApiError, AttributeError, LookupError, TypeError, ValueError):
            # The value itself may be a secret, so it is not shown.
            instance.say("error: kubeadm's configuration has a missing field or an invalid value")
        else:
            instance.say(f"{self._agent}: finished")
            return cluster
        instance.say(f"{self._agent}: failed to run module scripts-user")
        return None

    async def _run_script(self) -> Cluster:
        instance = self._instance
        if self._is_ignition != (self._agent == "ignition"):
            raise BootError(f"{self._agent}: customData is in a format that this image cannot run")
        config = (
            ignition.parse(instance)
            if self._is_ignition
            else cloud_config.parse(instance.custom_data, instance.hostname)
        )
        self._files = config.files
        instance.say(f"{self._agent}: wrote {len(config.files)} files")
        azure_json = config.files.get("/etc/kubernetes/azure.json", b"")
        command = find_kubeadm(config.commands)
        instance.say(f"{self._agent}: kubeadm {command.verb} --config {command.config_path}")
        documents = kubeadm_config.documents(config.files, command.config_path)
        kind = f"{command.verb.title()}Configuration"
        if kind not in documents:
            raise BootError(f"error: no {kind} found in {command.config_path}")
        if command.verb == "init":
            cluster = await self._init(documents["ClusterConfiguration"], documents[kind], command)
        else:
            cluster = await self._join(documents[kind], command.preamble)
        if instance.control_plane_version:
            instance.azure_json = azure_json.decode(errors="replace")
        instance.succeeded = command.writes_success_file
        return cluster

    async def _init(self, settings: Json, init: Json, command: KubeadmCommand) -> Cluster:
        instance = self._instance
        version = settings["kubernetesVersion"]
        instance.say(f"[init] Using Kubernetes version: {version}")
        node = kubelet.describe_node(instance, init, version, control_plane=True)
        if not settings.get("controlPlaneEndpoint"):
            raise BootError("error: without a controlPlaneEndpoint, nothing can reach this cluster")
        host, port = kubeadm_config.split_endpoint(settings["controlPlaneEndpoint"])
        names = ["kubernetes", "kubernetes.default", "kubernetes.default.svc", host]
        names += [service_address(settings, 1), *(dig(settings, "apiServer", "certSANs") or [])]
        cluster = Cluster(
            id=uuid.uuid4().hex,
            cloud=self._cloud,
            group=group_of(instance.id),
            names=[name.lower().encode("ascii").decode() for name in names],
            port=kubeadm_config.bind_port(init),
            pairs=self._read_pairs(settings),
        )
        instance.say("[certs] Using existing ca certificate authority")
        await self._pass(_INIT)
        # Behind an internal balancer, templates point the endpoint at the machine itself.
        if not ("/etc/hosts" in command.preamble and host in command.preamble):
            itself = Backend(cluster, instance)
            await self._retry(
                f"[wait-control-plane] couldn't reach https://{host}:{port}",
                _HEALTH_CHECK_TIMEOUT,
                lambda: self._network.connect(host, port, instance, itself),
            )
        try:
            if self._real:
                services = dig(settings, "networking", "serviceSubnet") or "10.96.0.0/12"
                cluster.real = {"serviceRange": services}
                await cluster.start_real(self._real)
            seed(cluster.store, settings, cluster.pairs["ca"].public, init.get("skipPhases") or [])
            self._enter(cluster, node, settings)
        except BaseException:
            cluster.erase()
            raise
        instance.say("Your Kubernetes control-plane has initialized successfully!")
        return cluster

    async def _join(self, join: Json, preamble: str) -> Cluster:
        instance = self._instance
        control_plane = join.get("controlPlane") is not None
        instance.say("[preflight] Running pre-flight checks")
        await self._pass(_CONTROL_PLANE_JOIN if control_plane else _WORKER_JOIN)
        cluster = await self._discover(join, preamble)
        config_map = cluster.store.find(kinds.CONFIG_MAP, "kubeadm-config", "kube-system")
        if config_map is None:
            raise BootError("[preflight] unable to fetch the kubeadm-config ConfigMap: not found")
        text = config_map["data"]["ClusterConfiguration"]
        settings = cloud_config.read_yaml(text, "[preflight] kubeadm-config")[0]
        version = settings["kubernetesVersion"]
        kubeadm_config.check_stored(settings, instance.image_version or version)
        node = kubelet.describe_node(instance, join, version, control_plane=control_plane)
        name = node["metadata"]["name"]
        if is_ready(cluster.store.find(kinds.NODE, name) or {}):
            raise BootError(
                f'[kubelet-start] a Node with name "{name}" and status "Ready" '
                "already exists in the cluster"
            )
        if control_plane:
            self._check_control_plane(cluster, settings)
        self._enter(cluster, node, settings if control_plane else None)
        instance.say(f"This node has joined the cluster as {name}")
        return cluster

    async def _discover(self, join: Json, preamble: str) -> Cluster:
        endpoint, token, pins = self._discovery(join["discovery"])
        host, port = kubeadm_config.split_endpoint(endpoint)
        if token is not None and not access.TOKEN.fullmatch(token):
            raise BootError(
                "error: the bootstrap token is not of the form [a-z0-9]{6}.[a-z0-9]{16}"
            )

        def attempt() -> Cluster:
            address = hosts_entry(preamble, host)
            cluster = self._network.connect(host, port, self._instance, address=address).cluster
            if token and not tokens.vouches_for(cluster, token):
                raise Unreachable("the bootstrap token is unknown to the cluster or has expired")
            return cluster

        doing = f"[discovery] couldn't validate the identity of the API Server at {endpoint}"
        cluster = await self._retry(doing, kubeadm_config.discovery_timeout(join), attempt)
        if pins is not None and not set(pins) & set(pki.pins(cluster.pairs["ca"].public)):
            raise BootError(f"{doing}: none of the cluster CA's public keys are pinned")
        if host not in cluster.names:
            raise BootError(f"{doing}: x509: its certificate is not valid for {host}")
        if token and (refusal := tokens.refusal(cluster, token)):
            raise BootError(f"[preflight] unable to fetch the kubeadm-config ConfigMap: {refusal}")
        return cluster

    def _discovery(self, discovery: Json) -> tuple[str, str | None, list[str] | None]:
        """The endpoint; the token, if one is used; the CA's hashes, unless any CA will do."""
        if by_token := discovery.get("bootstrapToken"):
            pins = [pin.lower() for pin in by_token.get("caCertHashes") or []]
            if not pins and not by_token.get("unsafeSkipCAVerification"):
                raise BootError("error: token-based discovery without caCertHashes is not allowed")
            return by_token["apiServerEndpoint"], by_token["token"], pins or None
        path = discovery["file"]["kubeConfigPath"]
        if path not in self._files:
            raise BootError(f"[discovery] couldn't read {path}: no such file or directory")
        kubeconfig = cloud_config.read_yaml(self._files[path], f"[discovery] {path}")[0]
        cluster = kubeconfig["clusters"][0]["cluster"]
        pins = pki.pins(base64.b64decode(cluster["certificate-authority-data"]).decode())
        return cluster["server"].removeprefix("https://"), discovery.get("tlsBootstrapToken"), pins

    def _check_control_plane(self, cluster: Cluster, settings: Json) -> None:
        for name, pair in self._read_pairs(settings).items():
            if pki.identity(pair) != pki.identity(cluster.pairs[name]):
                file = pki.SHARED_PAIRS[name][0]
                raise BootError(f"[certs] {file} is not the one that the cluster was created with")
        live = cluster.live_members()
        for member in cluster.members:
            if member not in live:
                raise BootError(
                    f"[check-etcd] etcd cluster is not healthy: {member.name} does not answer"
                )

    def _read_pairs(self, settings: Json) -> dict[str, pki.Pair]:
        directory = settings.get("certificatesDir") or "/etc/kubernetes/pki"
        names = [
            n for n in pki.SHARED_PAIRS if n != "etcd" or not dig(settings, "etcd", "external")
        ]
        return {name: pki.read_pair(self._files, directory, name) for name in names}

    def _enter(self, cluster: Cluster, node: Json, control_plane: Json | None) -> None:
        instance = self._instance
        if control_plane:
            instance.static_pod_flags = kubelet.static_pod_flags(control_plane)
            validity = kubeadm_config.seconds(control_plane.get("certificateValidityPeriod"), _YEAR)
            instance.certificates_end = time.time() + validity
        instance.node = node
        kubelet.register(cluster, instance)
        if control_plane:
            instance.control_plane_version = control_plane["kubernetesVersion"]
            instance.static_pod_images = kubelet.static_pod_images(cluster, control_plane)
            if cluster.has_own_etcd:
                cluster.add_member(instance, Attachment(self._cloud, instance).address)
        instance.cluster_id = cluster.id

    async def _retry(self, doing: str, timeout: float, attempt: Callable[[], T]) -> T:
        # Tries are counted, not timed, so that a busy sandbox gives as many as Azure would.
        problem = ""
        for _ in range(int(timeout / _RETRY) + 1):
            try:
                return attempt()
            except Unreachable as error:
                if str(error) != problem:
                    problem = str(error)
                    self._instance.say(f"{doing}: {problem}; retrying")
            await self._pass(_RETRY)
            if self._real:  # Real controllers do not follow the sandbox's speed.
                await asyncio.sleep(_REAL_RETRY)
        raise BootError(f"{doing}: {problem}; gave up after {timeout:g}s")

    async def _pass(self, seconds: float) -> None:
        await asyncio.sleep(self._cloud.scaled(seconds))
