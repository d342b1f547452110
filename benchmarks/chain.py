"""The least time in which Azure and kubeadm could build the default cluster.

It is worked out from what needs what, and from the sandbox's table of times. No run of azkube, and
none of its code, has a part in it.
"""

import math
from functools import cache

from azkube.sandbox.compute.machines import VirtualMachines
from azkube.sandbox.guest import boot
from azkube.sandbox.identity.assignments import RoleAssignments
from azkube.sandbox.identity.managed import UserAssignedIdentities
from azkube.sandbox.network.interfaces import Interfaces
from azkube.sandbox.network.load_balancers import LoadBalancers
from azkube.sandbox.network.nat_gateways import NatGateways
from azkube.sandbox.network.public_addresses import PublicAddresses
from azkube.sandbox.network.route_tables import RouteTables
from azkube.sandbox.network.security_groups import SecurityGroups
from azkube.sandbox.network.virtual_networks import Subnets, VirtualNetworks
from azkube.sandbox.resources.groups import ResourceGroups


def seen_to_end(kind):
    """Seconds until the first poll that Azure allows would see a creation end."""
    seconds, wait = kind.create.seconds, kind.create.retry_after
    return math.ceil(seconds / wait) * wait if wait else seconds


def steps(control_planes):
    """Each step's seconds and what it needs. One worker stands for all: they need not queue."""
    found = {
        "group": (seen_to_end(ResourceGroups), []),
        "identity": (seen_to_end(UserAssignedIdentities), ["group"]),
        "role": (seen_to_end(RoleAssignments), ["identity"]),
        "security groups": (seen_to_end(SecurityGroups), ["group"]),
        "route table": (seen_to_end(RouteTables), ["group"]),
        "addresses": (seen_to_end(PublicAddresses), ["group"]),
        "balancer": (seen_to_end(LoadBalancers), ["addresses"]),
        "NAT gateway": (seen_to_end(NatGateways), ["addresses"]),
        # One PUT can make the network together with the control plane's subnet.
        "network": (seen_to_end(VirtualNetworks), ["security groups", "route table"]),
        "node subnet": (seen_to_end(Subnets), ["network", "NAT gateway"]),
    }

    def machine(name, place, after, kubeadm):
        found[f"{name} NIC"] = (seen_to_end(Interfaces), place)
        found[f"{name} VM"] = (seen_to_end(VirtualMachines), [f"{name} NIC", "identity", *after])
        found[f"{name} boot"] = (boot._CLOUD_INIT, [f"{name} VM"])
        found[name] = (kubeadm, [f"{name} boot"])

    # A VM joins as it boots, with a token that the first API server must already hold. etcd takes
    # one new member at a time.
    machine("control plane 1", ["network", "balancer"], [], boot._INIT)
    for number in range(2, control_planes + 1):
        name, earlier = f"control plane {number}", f"control plane {number - 1}"
        machine(name, ["network", "balancer"], [earlier], boot._CONTROL_PLANE_JOIN)
    machine("worker", ["node subnet"], ["control plane 1"], boot._WORKER_JOIN)
    return found


def longest(control_planes):
    """In seconds on Azure's clock."""
    graph = steps(control_planes)

    @cache
    def end_of(name):
        seconds, needs = graph[name]
        return seconds + max(map(end_of, needs), default=0)

    return max(map(end_of, graph))
