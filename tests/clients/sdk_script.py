"""Runs in az's Python: reads everything with Microsoft's SDKs, changes some, prints the ids."""

import json
import os

from azure.identity import ClientSecretCredential
from azure.mgmt.authorization import AuthorizationManagementClient
from azure.mgmt.compute import ComputeManagementClient
from azure.mgmt.containerservice import ContainerServiceClient
from azure.mgmt.msi import ManagedServiceIdentityClient
from azure.mgmt.network import NetworkManagementClient
from azure.mgmt.privatedns import PrivateDnsManagementClient
from azure.mgmt.resource.resources import ResourceManagementClient

env = os.environ
credential = ClientSecretCredential(
    env["AZURE_TENANT_ID"],
    env["AZURE_CLIENT_ID"],
    env["AZURE_CLIENT_SECRET"],
    disable_instance_discovery=True,
)


def client(kind):
    endpoint = env["AZURE_RESOURCE_MANAGER_ENDPOINT"]
    return kind(credential, env["AZURE_SUBSCRIPTION_ID"], base_url=endpoint)


resources, network = client(ResourceManagementClient), client(NetworkManagementClient)
compute, aks = client(ComputeManagementClient), client(ContainerServiceClient)
dns, identities = client(PrivateDnsManagementClient), client(ManagedServiceIdentityClient)
roles = client(AuthorizationManagementClient).role_assignments


def everything():
    yield from resources.resource_groups.list()
    yield from roles.list_for_subscription()
    yield from identities.user_assigned_identities.list_by_subscription()
    yield from compute.virtual_machines.list_all()
    yield from compute.disks.list()
    yield from compute.availability_sets.list_by_subscription()
    for kind in (
        *(network.network_security_groups, network.route_tables, network.public_ip_addresses),
        *(network.nat_gateways, network.load_balancers, network.network_interfaces),
    ):
        yield from kind.list_all()
    for each, *at in located(network.virtual_networks.list_all()):
        yield from (each, *network.subnets.list(*at))
    for each, *at in located(compute.virtual_machine_scale_sets.list_all()):
        yield from (each, *compute.virtual_machine_scale_set_vms.list(*at))
        yield from network.network_interfaces.list_virtual_machine_scale_set_network_interfaces(*at)
    for each, *at in located(dns.private_zones.list()):
        yield from (each, *dns.virtual_network_links.list(*at), *dns.record_sets.list(*at))
    for each, *at in located(aks.managed_clusters.list()):
        yield from (each, *aks.agent_pools.list(*at))


def located(listed):
    return [(each, each.id.split("/")[4], each.name) for each in listed]


def change():
    resources.resource_groups.update("demo", {"tags": {}})
    identities.user_assigned_identities.update("demo", "demo-cloud-provider", {"tags": {}})
    for each in list(roles.list_for_resource_group("inner")):
        roles.delete_by_id(each.id)

    balancer = network.load_balancers.get("demo", "demo-public-lb")
    balancer.probes[0].port = 1234
    network.load_balancers.begin_create_or_update("demo", balancer.name, balancer).result()

    for _, *at in located(compute.virtual_machines.list("demo")):
        compute.virtual_machines.begin_update(*at, {"tags": {}}).result()

    for _, *at in located(dns.private_zones.list()):
        for link in dns.virtual_network_links.list(*at):
            dns.virtual_network_links.begin_delete(*at, link.name).result()

    pool = aks.agent_pools.get("managed", "managed", "pool0")
    pool.count += 1
    aks.agent_pools.begin_create_or_update("managed", "managed", pool.name, pool).result()


ids = [each.id.lower() for each in everything()]
change()
print(json.dumps(ids))  # noqa: T201
