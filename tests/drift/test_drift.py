"""What azkube set is put back, and what others added survives each kind of write."""

import pytest

from tests.plan.outsider import net_changes, planned_changes, snapshot
from tests.support.others import NETWORK, Others, dig
from tests.support.scenarios import GROUP, of_type
from tests.support.schemas import put_problems
from tests.support.wiretap import wiretapped

API, SERVICES = f"{NETWORK}/loadBalancers/demo-public-lb", f"{NETWORK}/loadBalancers/demo"
VNET = f"{NETWORK}/virtualNetworks/demo-vnet"
NODES = f"{VNET}/subnets/node-subnet"
PLANE_RULES = f"{NETWORK}/networkSecurityGroups/demo-controlplane-nsg"
NODE_RULES = f"{NETWORK}/networkSecurityGroups/demo-node-nsg"
POOLS = ("properties", "ipConfigurations", "pipConfig", "properties")


@pytest.fixture
def tapped(stored):
    """The built cluster. `stored.sent()` gives the bodies that have reached Azure."""
    with wiretapped(stored) as stored.sent:
        yield stored


def apply_validly(azkube, draft):
    """Apply, holding each body to Microsoft's schema. Gives the plan and the types written."""
    earlier = len(azkube.sent())
    plan = draft.run(azkube, "apply", "--yes", "-o", "json", "--timeout", "3m").json()
    puts = [write[1:] for write in azkube.sent()[earlier:] if write[0] == "PUT"]
    assert [problem for put in puts for problem in put_problems(*put)] == []
    return plan, {path.split("/")[-2] for path, _, _ in puts}


def add_everything(others):
    plane, worker = (others.one("networkInterfaces", part) for part in ("control-plane", "-md-"))
    traces = [*others.service(API), *others.service(SERVICES), *others.subnet(VNET)]
    traces += [others.join_pool(plane, API), others.join_pool(worker, SERVICES)]
    traces += [others.security_rule(PLANE_RULES), others.security_rule(NODE_RULES)]
    traces += [others.peering(VNET), others.route(others.one("routeTables"))]
    traces += others.volume(others.one("virtualMachines", "control-plane"))
    tagged = [GROUP, API, VNET, PLANE_RULES, plane, others.one("virtualMachines")]
    return traces + [others.tag(id) for id in tagged]


def meddle(others):
    """Change or delete one of each kind of thing that azkube set."""

    def balancer(body):
        dig(body, "properties", "probes", "HTTPSProbe", "properties")["port"] = 1234
        rules = body["properties"]["loadBalancingRules"]
        rules.remove(dig(rules, "LBRuleHTTPS"))

    def as_the_portal_edits(body):
        rule = dig(body, "properties", "securityRules", "allow_apiserver", "properties")
        del rule["sourceAddressPrefix"]
        rule["sourceAddressPrefixes"] = ["192.0.2.1", "192.0.2.2"]

    def unlink(body):
        for link in ("natGateway", "networkSecurityGroup", "routeTable"):
            del body["properties"][link]

    plane = others.one("networkInterfaces", "control-plane")
    others.edit(API, balancer)
    others.edit(PLANE_RULES, as_the_portal_edits)
    others.arm.delete(f"{PLANE_RULES}/securityRules/allow_ssh")
    others.edit(NODES, unlink)
    others.arm.delete(others.one("natGateways"))
    others.arm.delete(others.one("roleAssignments"))
    others.edit(plane, lambda nic: dig(nic, *POOLS, "loadBalancerBackendAddressPools").pop(0))
    for id in (GROUP, VNET, others.one("virtualMachines")):
        others.tag(id, "Name", "mine")


def essence(azkube):
    """Azure as it is, apart from the order of lists and what a new incarnation changes."""

    def plain(value):
        if isinstance(value, dict):
            fresh = ("resourceGuid", "createdOn", "updatedOn", "ipAddress")
            return {key: plain(item) for key, item in sorted(value.items()) if key not in fresh}
        return sorted(map(plain, value), key=str) if isinstance(value, list) else value

    return plain(snapshot(azkube))


def test_drift_is_planned_and_put_back_and_all_that_others_added_stays(tapped, draft):
    others = Others(tapped)
    traces = add_everything(others)
    assert draft.plan(tapped)["changes"] == []
    sound = essence(tapped)
    meddle(others)

    plan, _ = apply_validly(tapped, draft)

    assert [change["id"] for change in plan["changes"] if not change["drift"]] == []
    assert plan["machines"] == []
    assert essence(tapped) == sound
    assert others.lost(traces) == []


def test_what_others_added_survives_an_edit_of_everything_that_holds_it(tapped, draft):
    others = Others(tapped)
    traces = add_everything(others)
    network = draft.spec("AzureCluster")["networkSpec"]
    draft.spec("AzureCluster")["additionalTags"] = {"team": "blue"}
    network["apiServerLB"] = {"idleTimeoutInMinutes": 9}
    network["vnet"]["cidrBlocks"] = ["10.0.0.0/8", "172.16.0.0/16"]
    network["subnets"][1]["serviceEndpoints"] = [{"service": "Microsoft.Sql", "locations": ["*"]}]
    rule = {"name": "mine", "description": "a rule", "priority": 300, "protocol": "Tcp"}
    for subnet in network["subnets"]:
        subnet["securityGroup"] = {"securityRules": [rule | {"direction": "Inbound"}]}
    for id in of_type(tapped, "networkInterfaces"):
        others.edit(id, lambda nic: nic["properties"].update(enableIPForwarding=True))

    _, written = apply_validly(tapped, draft)

    assert written == {
        *("loadBalancers", "virtualNetworks", "subnets"),
        *("networkSecurityGroups", "networkInterfaces"),
    }
    assert others.lost(traces) == []
    assert draft.plan(tapped)["changes"] == []


def test_a_deleted_balancer_and_address_come_back_and_the_machines_wait_to_rejoin(built, draft):
    sound = essence(built)
    built.arm.delete(API)
    built.arm.delete(f"{NETWORK}/publicIPAddresses/pip-demo-apiserver")
    before = snapshot(built)

    plan = draft.run(built, "apply", "--yes", "-o", "json", "--timeout", "3m").json()

    assert net_changes(before, snapshot(built)) == planned_changes(plan)
    assert essence(built) == sound


@pytest.mark.thorough
def test_no_volume_goes_with_a_machine_in_a_rollout_a_scale_down_or_a_deletion(tapped, draft):
    others = Others(tapped)
    traces = [*others.service(API), others.security_rule(NODE_RULES), *others.subnet(VNET)]
    traces.append(others.route(others.one("routeTables")))
    old = of_type(tapped, "virtualMachines")
    disks = [others.volume(machine, "Delete")[0] for machine in old]
    draft.spec("MachineDeployment")["replicas"] = 1
    draft.template("AzureMachineTemplate")["vmSize"] = "Standard_D4s_v3"

    apply_validly(tapped, draft)

    assert [id for id in of_type(tapped, "virtualMachines") if id in old] == old[:1]
    assert others.lost(traces + disks) == []

    tapped("delete", "demo", "--yes", "--timeout", "3m")

    assert of_type(tapped, "disks") == sorted(disk.id for disk in disks)
