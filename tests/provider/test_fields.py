"""Values that are refused by name, and values that stand for others."""

import base64
import re
from dataclasses import replace

import pytest

from azkube.api import labels
from azkube.api.errors import UserError
from azkube.provider.desired.machine import machine_resources
from azkube.provider.desired.machine_scope import MachineScope
from azkube.provider.unsupported import refused_edits, refused_fields
from tests.flavors.field_outcomes import MACHINE, SCOPE, made
from tests.flavors.field_samples import VM
from tests.provider.clusters import FACTS

EGRESS = {"name": "mine", "publicIP": {"name": "egress"}}


def vm(**spec):
    return made("AzureMachine", VM | spec)


def cluster(**network):
    return made("AzureCluster", {"location": "eastus", "networkSpec": network})


def addresses(obj):
    return [each.public_ip.name for each in obj.spec.network_spec.node_outbound_lb.frontend_ips]


def test_listed_outbound_frontends_come_first_and_the_rest_follow_the_count():
    two = cluster(nodeOutboundLB={"frontendIPs": [EGRESS], "frontendIPsCount": 2})
    exported = two.spec.network_spec.node_outbound_lb.to_json()

    assert addresses(two) == ["egress", "pip-demo-node-outbound-2"]
    assert addresses(cluster(nodeOutboundLB=exported | {"frontendIPsCount": 1})) == ["egress"]
    (refusal,) = refused_fields(cluster(nodeOutboundLB=exported | {"frontendIPsCount": 0}))
    assert refusal.path.endswith("nodeOutboundLB.frontendIPs[0]")


def test_a_listed_frontend_never_replaces_the_address_that_a_running_cluster_sends_from():
    running = cluster(nodeOutboundLB={"frontendIPsCount": 1})
    running.status.ready = True

    assert refused_edits(running, cluster(nodeOutboundLB={"frontendIPsCount": 2})) == []
    refusals = refused_edits(running, cluster(nodeOutboundLB={"frontendIPs": [EGRESS]}))
    assert "spec.networkSpec.nodeOutboundLB.frontendIPs[0].publicIP.name" in [
        each.path for each in refusals
    ]


def test_a_network_that_has_only_an_id_is_that_network():
    id = "/subscriptions/s/resourceGroups/hub/providers/Microsoft.Network/virtualNetworks/shared"
    obj = cluster(vnet={"id": id})

    vnet = obj.spec.network_spec.vnet
    assert (vnet.resource_group, vnet.name, refused_fields(obj)) == ("hub", "shared", [])


@pytest.mark.parametrize(("ultra", "sets"), [(False, 1), (True, 0)])
def test_a_machine_that_takes_ultra_disks_is_in_no_availability_set(ultra, sets):
    member = MACHINE.model_copy(deep=True)
    member.metadata.labels[labels.DEPLOYMENT_NAME] = "workers"
    scope = MachineScope(SCOPE, member, vm(additionalCapabilities={"ultraSSDEnabled": ultra}))

    resources = machine_resources(scope, replace(FACTS, availability_set_domains=2))

    assert sum("/availabilitySets/" in str(each.id) for each in resources) == sets


def test_a_subnet_that_the_cluster_lacks_is_an_error_that_lists_those_it_has():
    with pytest.raises(UserError, match="name one of a, demo-controlplane-subnet"):
        machine_resources(MachineScope(SCOPE, MACHINE, vm(subnetName="z")), FACTS)


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ({"sshPublicKey": base64.b64encode(b"~/.ssh/id.pub").decode()}, "sshPublicKey"),
        ({"sshPublicKey": "ssh-rsa AAAA me@home"}, "sshPublicKey"),
        ({"identity": "UserAssigned"}, "userAssignedIdentities"),
        ({"image": {}}, "image"),
        ({"dataDisks": [{"nameSuffix": "../x", "diskSizeGB": 4}]}, "dataDisks.nameSuffix"),
        (
            {"identity": "UserAssigned", "userAssignedIdentities": [{"providerID": "mine"}]},
            "userAssignedIdentities.providerID",
        ),
    ],
)
def test_a_value_that_nothing_could_be_built_from_is_refused(spec, path):
    refused = [re.sub(r"^spec\.|\[\d+\]", "", each.path) for each in refused_fields(vm(**spec))]
    assert refused == [path]
