"""The rules of a network security group, and whether they let SSH in from outside."""

import ipaddress
import itertools

from azkube.api.azure.network import SecurityRule, Subnet
from azkube.arm.resource import Json
from azkube.provider.desired.scope import Scope

SSH_PORT = 22
_EVERYONE = {"*", "internet", "0.0.0.0/0"}
_INSIDE_TAGS = {"virtualnetwork", "azureloadbalancer"}
_PRIVATE_RANGES = [
    ipaddress.IPv4Network(block) for block in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")
]


def rules_of(scope: Scope, group: str) -> list[SecurityRule]:
    """Those of every subnet that shares the group, and a control plane's defaults."""
    subnets = [subnet for subnet in scope.subnets if subnet.security_group.name == group]
    rules = {rule.name: rule for s in subnets for rule in s.security_group.security_rules}
    planes = scope.network.subnets_for("control-plane") if scope.spec.control_plane_enabled else []
    if any(subnet in planes for subnet in subnets):
        _add_default(rules, "allow_ssh", "Allow SSH", 2200, SSH_PORT)
        _add_default(rules, "allow_apiserver", "Allow K8s API Server", 2201, scope.backend_port)
    return list(rules.values())


def rule_body(rule: SecurityRule) -> Json:
    source: Json = {"sourceAddressPrefix": rule.source or "*"}
    if rule.sources:
        source = {"sourceAddressPrefixes": rule.sources}
    return {
        "name": rule.name,
        "properties": {
            "description": rule.description or None,
            "priority": rule.priority,
            "direction": rule.direction,
            "access": rule.action,
            "protocol": rule.protocol,
            **source,
            "sourcePortRange": rule.source_ports or "*",
            "destinationAddressPrefix": rule.destination or "*",
            "destinationPortRange": rule.destination_ports or "*",
        },
    }


def admits_outside_ssh(scope: Scope, subnet: Subnet) -> bool:
    """Whether anyone beyond private address ranges gets through, taking rules as Azure does."""
    for rule in sorted(rules_of(scope, subnet.security_group.name), key=lambda r: r.priority or 0):
        if rule.direction != "Inbound" or rule.protocol not in ("Tcp", "*"):
            continue
        if not _covers(rule.destination_ports or "*", SSH_PORT):
            continue
        sources = {source.lower() for source in rule.sources or [rule.source or "*"]}
        if rule.action == "Allow" and not all(map(_is_inside, sources)):
            return True
        if rule.action == "Deny" and sources & _EVERYONE:
            return False
    return False


def _add_default(
    rules: dict[str, SecurityRule], name: str, description: str, priority: int, port: int
) -> None:
    if any(rule.destination_ports == str(port) for rule in rules.values()):
        return
    taken = {rule.priority for rule in rules.values() if rule.direction == "Inbound"}
    name = f"{name}_{port}" if name in rules else name
    rules[name] = SecurityRule(
        name=name,
        description=description,
        protocol="Tcp",
        priority=next(free for free in itertools.count(priority) if free not in taken),
        destination_ports=str(port),
    )


def _covers(ports: str, port: int) -> bool:
    low, _, high = ports.partition("-")
    try:
        return int(low) <= port <= int(high or low)
    except ValueError:
        return ports == "*"


def _is_inside(source: str) -> bool:
    try:
        block = ipaddress.IPv4Network(source, strict=False)
    except ValueError:
        return source in _INSIDE_TAGS
    return any(block.subnet_of(private) for private in _PRIVATE_RANGES)
