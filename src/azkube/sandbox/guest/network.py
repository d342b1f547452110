"""The way from a caller to an API server: a name, a balancer, a probe and security rules."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from azkube.sandbox.guest.attachment import (
    Attachment,
    Unreachable,
    children,
    linked_id,
    parent_id,
)
from azkube.sandbox.guest.cloud import Cloud, Json
from azkube.sandbox.guest.cluster import Cluster
from azkube.sandbox.guest.instance import Instance, group_of
from azkube.sandbox.guest.private_names import are_connected, private_address
from azkube.sandbox.guest.security_rules import PROBE_ADDRESS, End
from azkube.sandbox.nested import dig

_PUBLIC_IPS = "Microsoft.Network/publicIPAddresses"
_BALANCERS = "Microsoft.Network/loadBalancers"
_HEALTH_PATHS = ("/readyz", "/livez", "/healthz")


@dataclass(frozen=True)
class Backend:
    cluster: Cluster
    instance: Instance


@dataclass(frozen=True)
class _Frontend:
    balancer: Json
    configuration: Json

    @property
    def private_address(self) -> str:
        return dig(self.configuration, "properties", "privateIPAddress") or ""

    @property
    def network_id(self) -> str:
        return parent_id(linked_id(self.configuration, "subnet"))


class _Index:
    """Finds a resource by something other than its id, and lists its type only on a miss."""

    def __init__(self, cloud: Cloud, kind: str, keys: Callable[[Json], Iterable[str]]) -> None:
        self._cloud, self._kind, self._keys = cloud, kind, keys
        self._ids: dict[str, str] = {}

    def find(self, key: str) -> Json | None:
        found = self._cloud.get(self._ids[key]) if key in self._ids else None
        if found and key in self._keys(found):
            return found
        listed = self._cloud.list(self._kind)
        self._ids = {name: each["id"] for each in listed for name in self._keys(each)}
        return self._cloud.get(self._ids[key]) if key in self._ids else None


class Network:
    def __init__(self, cloud: Cloud, clusters: dict[str, Cluster]) -> None:
        self._cloud = cloud
        self._clusters = clusters
        self._public_ips = _Index(cloud, _PUBLIC_IPS, _names)
        self._balancers = _Index(cloud, _BALANCERS, _public_ip_ids)

    def connect(
        self,
        host: str,
        port: int,
        caller: Instance | None,
        starting: Backend | None = None,
        address: str | None = None,
    ) -> Backend:
        """The API server that answers a machine, or the proxy.

        The proxy is on the internet for a public endpoint, and inside the network of a private one.
        `address` is what the caller's own /etc/hosts says of the name.
        `starting` is a server that is not part of a cluster yet: `kubeadm init` calling itself.
        """
        host = host.lower().rstrip(".")
        origin = Attachment(self._cloud, caller) if caller else None
        servers = [starting] if starting else self._servers(host)
        places = [origin] if origin else [Attachment(self._cloud, s.instance) for s in servers[:1]]
        frontend = self._resolve(address or host, servers, places[0].network_id if places else "")
        source = self._leave(origin, frontend, port)
        rule = _rule(frontend, port)
        pool_id = linked_id(rule, "backendAddressPool")
        if not starting:
            servers = self._servers(host, group_of(pool_id))
        problem = f"backend pool {pool_id.rpartition('/')[2]} has no control-plane machine"
        for server in servers:
            attachment = Attachment(self._cloud, server.instance)
            if pool_id not in attachment.pool_ids:
                continue
            try:
                if frontend.private_address and server.instance is caller:
                    raise Unreachable("an internal balancer does not send a machine back to itself")
                _require_healthy(server, attachment, frontend, rule, starting=bool(starting))
                target = End(attachment.address, "VirtualNetwork")
                attachment.require_passage("Inbound", source, target, server.cluster.port)
            except Unreachable as error:
                problem = str(error)
            else:
                return server
        raise Unreachable(problem)

    def _servers(self, host: str, group: str = "") -> list[Backend]:
        """The control-plane machines that a name or a balancer's resource group may stand for."""
        return [
            Backend(cluster, instance)
            for cluster in self._clusters.values()
            if cluster.group == group or host in cluster.names
            for instance in cluster.control_plane
        ]

    def _resolve(self, host: str, named: list[Backend], network_id: str) -> _Frontend:
        if network_id:
            host = private_address(self._cloud, network_id, host) or host
        steps = host.split(".")
        in_azure_dns = steps[2:3] == ["cloudapp"]
        if address := self._public_ips.find(".".join(steps[:2]) if in_azure_dns else host):
            address_id = address["id"].lower()
            balancer = self._balancers.find(address_id)
            for configuration in children(balancer, "frontendIPConfigurations"):
                if balancer and linked_id(configuration, "publicIPAddress") == address_id:
                    return _Frontend(balancer, configuration)
            raise Unreachable(f"public IP {address['name']} is not a frontend of any load balancer")
        frontends = [] if in_azure_dns else [*self._frontends_before(named)]
        if ":" in host or steps[-1].isdigit():
            frontends = [each for each in frontends if each.private_address == host]
            if not frontends:
                raise Unreachable(f"no load balancer of this cluster answers at {host}")
        # Any other name that the manifest chose is taken to point at that cluster's balancer.
        if frontends:
            return min(
                frontends, key=lambda f: (bool(f.private_address), f.network_id != network_id)
            )
        raise Unreachable(f"lookup {host}: no such host")

    def _frontends_before(self, servers: list[Backend]) -> Iterable[_Frontend]:
        for server in servers:
            for pool_id in sorted(Attachment(self._cloud, server.instance).pool_ids):
                balancer = self._cloud.get(parent_id(pool_id)) or {}
                rules = children(balancer, "loadBalancingRules")
                used = {linked_id(rule, "frontendIPConfiguration") for rule in rules}
                for configuration in children(balancer, "frontendIPConfigurations"):
                    if configuration["id"].lower() in used:
                        yield _Frontend(balancer, configuration)

    def _leave(self, origin: Attachment | None, frontend: _Frontend, port: int) -> End:
        """Check the caller's side, and return the caller as the far side sees it."""
        inside = End(origin.address if origin else "", "VirtualNetwork")
        if frontend.private_address:
            target = End(frontend.private_address, "VirtualNetwork")
            if not origin:
                return target  # The proxy stands next to the balancer.
            if not are_connected(self._cloud, origin.network_id, frontend.network_id):
                raise Unreachable(f"load balancer {frontend.balancer['name']} is internal")
            origin.require_passage("Outbound", inside, target, port)
            return inside
        if not origin:
            return End("", "Internet")
        public_ip = self._cloud.get(linked_id(frontend.configuration, "publicIPAddress"))
        target = End(dig(public_ip, "properties", "ipAddress") or "", "Internet")
        origin.require_passage("Outbound", inside, target, port)
        return End(origin.outbound_address(), "Internet")


def _rule(frontend: _Frontend, port: int) -> Json:
    for rule in children(frontend.balancer, "loadBalancingRules"):
        terms = rule["properties"]
        if (
            linked_id(rule, "frontendIPConfiguration") == frontend.configuration["id"].lower()
            and terms["frontendPort"] == port
            and terms["protocol"].lower() in ("tcp", "all")
        ):
            return rule
    raise Unreachable(f"load balancer {frontend.balancer['name']} has no rule for TCP port {port}")


def _require_healthy(
    server: Backend, attachment: Attachment, frontend: _Frontend, rule: Json, *, starting: bool
) -> None:
    port = server.cluster.port
    if rule["properties"].get("backendPort") != port:
        raise Unreachable(f"rule {rule['name']} does not forward to the API server's port, {port}")
    for probe in children(frontend.balancer, "probes"):
        if probe["id"].lower() != linked_id(rule, "probe"):
            continue
        terms = probe["properties"]
        protocol = terms["protocol"].lower()
        asks_health = protocol == "https" and terms.get("requestPath") in _HEALTH_PATHS
        if terms["port"] != port or not (protocol == "tcp" or asks_health):
            raise Unreachable(
                f"probe {probe['name']} fails: the API server answers HTTPS /readyz on port {port}"
            )
        prober, target = (
            End(PROBE_ADDRESS, "AzureLoadBalancer"),
            End(attachment.address, "VirtualNetwork"),
        )
        attachment.require_passage("Inbound", prober, target, port)
    if not starting and (outage := server.cluster.outage(server.instance)):
        raise Unreachable(outage)


def _names(public_ip: Json) -> list[str]:
    """Its address, and its DNS label with its location, which begin its name in every cloud."""
    label = dig(public_ip, "properties", "dnsSettings", "domainNameLabel")
    address = dig(public_ip, "properties", "ipAddress") or ""
    return [address, f"{label}.{public_ip['location']}".lower()] if label else [address]


def _public_ip_ids(balancer: Json) -> list[str]:
    frontends = children(balancer, "frontendIPConfigurations")
    return [linked_id(frontend, "publicIPAddress") for frontend in frontends]
