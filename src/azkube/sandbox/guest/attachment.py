"""How a machine is attached to the network at this moment: addresses, pools, rules, a way out."""

from azkube.sandbox.guest.cloud import Cloud, Json
from azkube.sandbox.guest.instance import Instance
from azkube.sandbox.guest.security_rules import End, refusal
from azkube.sandbox.nested import dig


class Unreachable(Exception):
    """Why a connection is not made."""


def linked_id(holder: Json | None, field: str) -> str:
    """The id that a resource's property refers to, in lower case, or nothing."""
    return str(dig(holder, "properties", field, "id") or "").lower()


def children(resource: Json | None, field: str) -> list[Json]:
    return dig(resource, "properties", field) or []


def parent_id(child_id: str) -> str:
    return child_id.rsplit("/", 2)[0]


class Attachment:
    """The primary address of a machine's primary NIC, which is what its traffic uses."""

    def __init__(self, cloud: Cloud, instance: Instance) -> None:
        self._cloud = cloud
        self._nic = cloud.get(instance.nic_ids[0]) if instance.nic_ids else None
        configurations = children(self._nic, "ipConfigurations") or [{}]
        self._primary = max(
            configurations, key=lambda each: bool(dig(each, "properties", "primary"))
        )
        self.address: str = dig(self._primary, "properties", "privateIPAddress") or ""
        self.ipv6_addresses: list[str] = [
            address
            for each in configurations
            if ":" in (address := dig(each, "properties", "privateIPAddress") or "")
        ]
        self.network_id = parent_id(linked_id(self._primary, "subnet"))
        self.pool_ids = {
            pool["id"].lower()
            for configuration in configurations
            for pool in children(configuration, "loadBalancerBackendAddressPools")
        }

    @property
    def public_address(self) -> str:
        return _address(self._linked(self._primary, "publicIPAddress"))

    def require_passage(self, direction: str, source: End, target: End, port: int) -> None:
        for holder in (self._linked(self._primary, "subnet"), self._nic):
            group = self._linked(holder, "networkSecurityGroup")
            if group and (rule := refusal(group, direction, source, target, port)):
                raise Unreachable(
                    f"rule {rule} of security group {group['name']} denies {direction.lower()} "
                    f"traffic from {source.address or source.tag} to port {port}"
                )

    def outbound_address(self) -> str:
        """The address that the internet sees; empty where it is not one of the user's own."""
        subnet = self._linked(self._primary, "subnet")
        for route in children(self._linked(subnet, "routeTable"), "routes"):
            if route["properties"].get("addressPrefix") == "0.0.0.0/0":
                if route["properties"]["nextHopType"] == "None":
                    raise Unreachable(f"no outbound path: route {route['name']} drops the traffic")
                if route["properties"]["nextHopType"] != "Internet":
                    return ""
        if gateway := self._linked(subnet, "natGateway"):
            if addresses := children(gateway, "publicIpAddresses"):
                return _address(self._cloud.get(addresses[0]["id"]))
            if children(gateway, "publicIpPrefixes"):
                return ""
            raise Unreachable(f"no outbound path: NAT gateway {gateway['name']} has no public IP")
        if address := self.public_address or self._translated_address():
            return address
        # A Standard balancer's pool takes default outbound access away.
        if self.pool_ids or dig(subnet, "properties", "defaultOutboundAccess") is False:
            raise Unreachable(
                "no outbound path: the machine has no NAT gateway, public IP, outbound rule "
                "or default outbound access"
            )
        return ""

    def _translated_address(self) -> str:
        for pool_id in sorted(self.pool_ids):
            balancer = self._cloud.get(parent_id(pool_id))
            frontend_ids = [
                frontend["id"].lower()
                for rule in children(balancer, "outboundRules")
                if linked_id(rule, "backendAddressPool") == pool_id
                for frontend in children(rule, "frontendIPConfigurations")
            ] + [
                linked_id(rule, "frontendIPConfiguration")
                for rule in children(balancer, "loadBalancingRules")
                if linked_id(rule, "backendAddressPool") == pool_id
                and not rule["properties"].get("disableOutboundSnat")
            ]
            for frontend in children(balancer, "frontendIPConfigurations"):
                address = self._linked(frontend, "publicIPAddress")
                if address and frontend["id"].lower() in frontend_ids:
                    return _address(address)
        return ""

    def _linked(self, holder: Json | None, field: str) -> Json | None:
        resource_id = linked_id(holder, field)
        return self._cloud.get(resource_id) if resource_id else None


def _address(public_ip: Json | None) -> str:
    return dig(public_ip, "properties", "ipAddress") or ""
