"""Building a cluster in the sandbox, and what is said when Azure refuses."""

import asyncio
import json

import pytest

from azkube.api import labels
from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.machine import AzureMachine, AzureMachineTemplate
from azkube.api.conditions import get_condition
from azkube.api.errors import UserError
from azkube.api.kubernetes import Secret
from azkube.provider.images import newest_version, offered_versions
from azkube.provider.unsupported import refused_edits
from tests.provider.clusters import CONTROL_PLANE, NETWORK, WORKERS, manifest, only
from tests.provider.test_access import IDENTITY, PRINCIPAL, secret

ALONE = {"WORKER_MACHINE_COUNT": "0"}


def azure_json(world, template):
    found = world.objects.peek(Secret, "default", f"{template}-azure-json")
    return json.loads(found.text("azure.json"))


async def test_a_build_does_what_its_preview_said_and_a_second_writes_nothing(azure):
    extension = {
        "name": "CustomScript",
        "publisher": "Microsoft.Azure.Extensions",
        "version": "2.1",
    }
    edits = {
        f"{NETWORK}/nodeOutboundLB": {"frontendIPsCount": 2},
        f"{NETWORK}/vnet/peerings": [{"remoteVnetName": "hub", "resourceGroup": "hub"}],
        f"{NETWORK}/subnets/1/serviceEndpoints": [
            {"service": "Microsoft.Storage", "locations": ["eastus"]}
        ],
        f"{WORKERS}/identity": "SystemAssigned",
        f"{WORKERS}/allocatePublicIP": True,
        f"{WORKERS}/networkInterfaces": [{"privateIPConfigs": 2}, {}],
        f"{WORKERS}/spotVMOptions": {"maxPrice": "0.5"},
        f"{WORKERS}/vmExtensions": [extension | {"protectedSettings": {"commandToExecute": "id"}}],
    }
    space = {"addressSpace": {"addressPrefixes": ["172.16.0.0/16"]}}
    azure.put("Network/virtualNetworks", "hub", {"properties": space}, group="hub")
    before, written = azure.resources(), len(azure.writes())
    async with azure.cluster(edits, WORKER_MACHINE_COUNT="1") as world:
        planned = await world.preview()
        assert len(azure.writes()) == written
        await world.build()
        puts = [
            call["path"].lower() for call in azure.calls("PUT")[written:] if call["status"] < 300
        ]
        disks = [id.lower() for id in azure.resources() if "/disks/" in id]
        assert sorted(puts + disks) == sorted(change.id.lower() for change in planned)

        written = len(azure.writes())
        assert await world.preview() == []
        await world.build()
        assert len(azure.writes()) == written

        network = only(world.objects, AzureCluster)
        assert network.spec.control_plane_endpoint.host.endswith(".eastus.cloudapp.azure.test")
        assert list(network.status.failure_domains) == ["1", "2", "3"]
        worker = world.objects.list(AzureMachine)[-1].status
        kinds = [each.type for each in worker.addresses]
        assert kinds == ["InternalDNS", *["InternalIP"] * 3, "ExternalIP"]
        assert worker.interruptible
        template = world.objects.list(AzureMachineTemplate)[0]
        assert template.status.capacity == {"cpu": "2", "memory": "8Gi"}
        assert template.spec.template.spec.ssh_public_key == ""

        planned = await world.preview(delete=True)
        await world.delete()
        deleted = {call["path"].lower() for call in azure.calls("DELETE")}
        assert deleted == {change.id.lower() for change in planned.changes}
    assert azure.resources() == before


async def test_three_control_planes_are_planned_on_three_ssh_ports(azure):
    async with azure.cluster(CONTROL_PLANE_MACHINE_COUNT="3", **ALONE) as world:
        fields = [field for change in await world.preview() for field in change.fields]
        planned = [field.after for field in fields if field.path == "properties.frontendPort"]
        assert sorted(planned) == [22, 2201, 2202]
        await world.build()
    balancer = azure.arm.get(azure.id_of("Network/loadBalancers", "demo-public-lb"))
    rules = balancer["properties"]["inboundNatRules"]
    assert sorted(rule["properties"]["frontendPort"] for rule in rules) == [22, 2201, 2202]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("ServicePrincipal", "s3cret"),
        ("ServicePrincipalCertificate", None),
        ("WorkloadIdentity", None),
    ],
)
async def test_only_a_client_secret_reaches_azure_json_and_only_without_an_identity(
    azure, kind, expected
):
    edits = PRINCIPAL | {f"{IDENTITY}/type": kind}
    async with azure.cluster(edits, more=[secret("s3cret")], **ALONE) as world:
        await world.build()
        plane, worker = azure_json(world, "demo-control-plane"), azure_json(world, "demo-md-0")
    assert worker.get("aadClientSecret") == expected
    assert "aadClientSecret" not in plane
    identity = azure.id_of("ManagedIdentity/userAssignedIdentities", "cloud-provider-user-identity")
    assert plane["userAssignedIdentityID"] == azure.arm.get(identity)["properties"]["clientId"]
    assert world.info.client_secret not in json.dumps([plane, worker])


async def test_r04a_a_vm_refused_for_quota_leaves_no_interface_in_a_pool(azure):
    azure.sandbox.configure({"quotas": {"cores": 1}})
    async with azure.cluster(**ALONE) as world:
        (failure,) = await world.run()
        assert "OperationNotAllowed" in failure.cause
        assert "quota" in failure.fix
        assert failure.field == "AzureMachineTemplate/demo-control-plane spec.template.spec.vmSize"
        balancer = azure.id_of("Network/loadBalancers", "demo-public-lb")
        (pool,) = azure.arm.get(balancer)["properties"]["backendAddressPools"]
        assert not pool["properties"].get("backendIPConfigurations")

        azure.sandbox.configure({"quotas": None})
        await world.build()
        (pool,) = azure.arm.get(balancer)["properties"]["backendAddressPools"]
        assert len(pool["properties"]["backendIPConfigurations"]) == 1


@pytest.mark.parametrize("removal", ["not begun", "under way", "of the VM alone", "cut short"])
async def test_a_vm_that_failed_to_start_is_made_afresh_by_the_next_run(azure, removal):
    rule = {"method": "PUT", "path": "/virtualMachines/", "when": "operation", "times": 1}
    azure.sandbox.configure({"rules": [rule | {"code": "AllocationFailed", "message": "No room."}]})
    async with azure.cluster(**ALONE) as world:
        (failure,) = await world.run()
        assert failure.cause == "AllocationFailed: No room."
        (vm,) = [id for id in azure.resources() if "/virtualMachines/" in id]
        if removal == "of the VM alone":
            azure.arm.delete(vm)
        elif removal == "cut short":
            rule = {"method": "DELETE", "path": "/disks/", "status": 409, "code": "ScopeLocked"}
            azure.sandbox.configure({"rules": [rule]})
            (failure,) = await world.run()
            assert (failure.reason, azure.arm.get(vm)) == ("ScopeLocked", None)
            azure.sandbox.configure({"rules": None})
        elif removal == "under way":
            azure.sandbox.configure({"hold": True})
            azure.arm.send("DELETE", azure.arm.url(vm))
        await asyncio.gather(release_once_read(azure, vm), world.build())


async def release_once_read(azure, id):
    seen = len(azure.calls("GET"))
    for _ in range(1000):
        if any(call["path"] == id for call in azure.calls("GET")[seen:]):
            break
        await asyncio.sleep(0.02)
    azure.sandbox.configure({"hold": None})


async def test_a_version_with_no_image_is_told_with_the_nearest_that_have_one(azure):
    async with azure.cluster(KUBERNETES_VERSION="v1.34.99", **ALONE) as world:
        (failure,) = await world.run()
        async with world.access() as access:
            newest = await newest_version(access.personal(azure.id), "eastus", {"1.34"})
    assert failure.field == "KubeadmControlPlane/demo-control-plane spec.version"
    assert "Image" in failure.reason
    assert f"{newest}, v1.35.0" in failure.fix


async def test_a_preview_tells_a_missing_identity_once_and_leaves_the_size_to_azure(azure):
    variables = {"CI_RG": "capz-ci", "AZURE_NODE_MACHINE_TYPE": "Standard_D2s_v33"}
    async with azure.cluster(**variables) as world:
        with pytest.raises(UserError) as raised:
            await world.preview()
    identity = raised.value
    assert identity.field.endswith("spec.template.spec.userAssignedIdentities[0].providerID")
    assert f"{azure.path}/resourceGroups/demo/providers" in identity.fix


async def test_a_vanished_vm_is_reported_and_not_made_again(azure):
    async with azure.cluster(**ALONE) as world:
        await world.build()
        azure.arm.delete(
            only(world.objects, AzureMachine).spec.provider_id.removeprefix("azure://")
        )
        written = len(azure.writes())
        assert not await world.run()
        running = get_condition(only(world.objects, AzureMachine), "VMRunning")
        assert (running.status, running.reason) == ("False", "VMDeleted")
        assert len(azure.writes()) == written
        await world.delete()
    assert azure.resources() == []


async def test_another_cluster_of_the_name_is_refused_deletes_nothing_and_can_be_adopted(azure):
    async with azure.cluster(**ALONE) as first:
        await first.build()
    before, written = azure.resources(), len(azure.writes())
    async with azure.cluster(cluster_id="second", **ALONE) as second:
        (failure,) = await second.run()
        assert "--adopt" in failure.fix
        await second.delete()
    assert len(azure.writes()) == written
    async with azure.cluster(cluster_id="third", **ALONE) as third:
        await third.annotate(labels.ADOPT)
        await third.build()
        assert azure.resources() == before
        await third.delete()
    assert azure.resources() == []


async def test_an_edit_is_refused_with_both_values_only_once_the_resource_exists(azure):
    edits = {
        "AzureCluster/demo/location": "westus2",
        f"{NETWORK}/subnets/1/cidrBlocks": ["10.9.0.0/16"],
    }
    objects = manifest(edits=edits, AZURE_SUBSCRIPTION_ID=azure.id)
    edited = next(each for each in objects if isinstance(each, AzureCluster))
    async with azure.cluster({f"{CONTROL_PLANE}/dataDisks": None}, **ALONE) as world:
        assert refused_edits(only(world.objects, AzureCluster), edited) == []
        await world.build()
        location, ranges = refused_edits(only(world.objects, AzureCluster), edited)
        machine = only(world.objects, AzureMachine)
    assert location.path == "spec.location"
    assert 'from "eastus" to "westus2"' in location.cause
    assert ranges.path == "spec.networkSpec.subnets[1].cidrBlocks"
    bigger = machine.model_copy(deep=True)
    bigger.spec.vm_size, bigger.spec.additional_tags = "Standard_D4s_v3", {"team": "a"}
    assert [each.path for each in refused_edits(machine, bigger)] == ["spec.vmSize"]


async def test_r02b_a_cluster_in_a_subscription_that_never_existed_deletes_cleanly(azure):
    azure.sandbox.configure({"missingSubscriptions": [azure.id]})
    async with azure.cluster() as world:
        (failure,) = await world.run()
        assert failure.field == "AzureCluster/demo spec.subscriptionID"
        await world.delete()
    assert azure.writes() == []


async def test_a_misspelt_location_has_no_newest_version_and_is_told_how_to_find_its_name(azure):
    async with azure.cluster() as world, world.access() as access:
        for ask in (newest_version, offered_versions):
            with pytest.raises(UserError) as raised:
                await ask(access.personal(azure.id), "westeurop")
            assert "az account list-locations" in raised.value.fix
