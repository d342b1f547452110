"""The real `az`, set up as the docs say, against what azkube built."""

import pytest
import yaml

from tests.support.az import signed_in_az

POOL, AKS = "-g demo -n demo-mp-0", "-g managed -n managed"
AGENTS = "-g managed --cluster-name managed"
BALANCER = "-g demo --lb-name demo-public-lb"
API_RULE = "-g demo --nsg-name demo-controlplane-nsg -n allow_apiserver"
NODE_RULES = "-g demo --nsg-name demo-node-nsg"
AUTHORITY = "certificate-authority-data"
SUBNET = "-g demo --vnet-name demo-vnet -n node-subnet"


def read_everything(az, estate):
    listed = az("group list") + az("resource list") + az("role assignment list --all")
    tops = {id for id in estate.ids() if len(id.rpartition("/providers/")[2].split("/")) == 3}
    assert tops - {each["id"].lower() for each in listed} == set()
    assert all(each["createdTime"] <= each["changedTime"] for each in az("resource list -g demo"))
    (role,) = az("role assignment list -g demo")
    assert role["principalName"] == az("identity list -g demo")[0]["clientId"]
    for command, kind in {
        "vm": "compute/virtualmachines",
        "vmss": "compute/virtualmachinescalesets",
        "identity": "managedidentity/userassignedidentities",
        "network lb": "network/loadbalancers",
        "network nsg": "network/networksecuritygroups",
        "aks": "containerservice/managedclusters",
    }.items():
        ids = {id for id in tops if f"microsoft.{kind}/" in id}
        assert ids
        assert {each["id"].lower() for each in az(f"{command} list")} == ids


def switch_off_and_on(az):
    (machine,) = az("vm list -d -g demo")
    assert (machine["powerState"], machine["privateIps"]) == ("VM running", "10.0.0.4")
    named = f"-g demo -n {machine['name']}"
    az(f"vm deallocate {named}")
    view = az(f"vm get-instance-view {named}")["instanceView"]
    assert view["statuses"][1]["code"] == "PowerState/deallocated"
    az(f"vm start {named}")
    assert "Standard_D4s_v3" in az(f"vm list-vm-resize-options {named} --query [].name")
    az(f"vm identity assign {named}")
    assert az(f"vm identity remove {named}")["userAssignedIdentities"]


def settings(az):
    return {
        "sources": az(f"network nsg rule show {API_RULE}")["sourceAddressPrefix"],
        "probe": az(f"network lb probe list {BALANCER}")[0]["intervalInSeconds"],
        "subnet": "networkSecurityGroup" in az(f"network vnet subnet show {SUBNET}"),
        "instances": len(az(f"vmss list-instances {POOL} --expand instanceView")),
        "tags": az(f"aks show {AKS}")["tags"].get("azkube.io_cluster-id"),
        "agents": az(f"aks nodepool list {AGENTS}")[0]["count"],
    }


@pytest.mark.long
def test_az_reads_and_changes_what_azkube_built_and_apply_puts_it_back(estate):
    with signed_in_az(estate.azkube) as az:
        read_everything(az, estate)
        before = settings(az)
        switch_off_and_on(az)

        az(f"network nsg rule create {NODE_RULES} -n web --priority 300")
        az(f"network nsg rule update {API_RULE} --source-address-prefixes 192.0.2.0/24")
        az(f"network lb probe update {BALANCER} -n HTTPSProbe --interval 30")
        az(f"network vnet subnet update {SUBNET} --nsg null")
        az(f"vmss scale {POOL} --new-capacity 2")
        az(f"aks update {AKS} --tags team=web")
        az(f"aks scale {AKS} -c 3")
        assert all(before[name] != value for name, value in settings(az).items())

        assert estate.planned() == {
            "networkSecurityGroups/demo-controlplane-nsg": True,
            "loadBalancers/demo-public-lb": True,
            "subnets/node-subnet": True,
            "virtualMachineScaleSets/demo-mp-0": True,
            "managedClusters/managed": True,
            "agentPools/pool0": True,
        }
        estate.apply()
        assert settings(az) == before
        assert az(f"network nsg rule list {NODE_RULES} --query [].name") == ["web"]

        az(f"aks get-credentials {AKS} --file kubeconfig")
        theirs = yaml.safe_load((estate.azkube.folder / "kubeconfig").read_text())
        ours = yaml.safe_load(estate.azkube("kubeconfig", "managed").stdout)
        (theirs,), (ours,) = theirs["clusters"], ours["clusters"]
        shown, (plane,) = az(f"aks show {AKS}"), estate.azkube.items("azuremanagedcontrolplanes")
        assert f"v{shown['currentKubernetesVersion']}" == plane["spec"]["version"]
        assert theirs["cluster"]["server"] == f"https://{shown['fqdn']}:443"
        assert theirs["cluster"][AUTHORITY] == ours["cluster"][AUTHORITY]

        refused = az.attempt("tag list")
        assert refused["status"] == 1
        assert "does not simulate" in refused["errors"]
    assert not (estate.azkube.folder / ".azure").exists()
