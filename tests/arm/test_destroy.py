"""Deleting, and dying half way, against the sandbox."""

import itertools

import pytest

from azkube.arm.ledger import Entry
from azkube.arm.resource import Resource
from tests.arm.site import HERE, Home, rule


class Killed(Exception):
    pass


class MortalHome(Home):
    """Dies at one of its saves, just before or just after the text is stored."""

    saves_left = -1
    stores_the_last = False

    async def save(self, text):
        if self.saves_left == 0:
            if self.stores_the_last:
                self.stored, self.stores_the_last = text, False
            raise Killed
        self.saves_left -= 1
        self.stored = text

    async def survives(self, work, saves, stores_the_last):
        self.saves_left, self.stores_the_last = saves, stores_the_last
        try:
            await work
        except Killed:
            return False
        finally:
            self.saves_left = -1
        return True


def kept(result):
    return {each.id.name: each.why for each in result.kept}


async def test_destroy_does_what_its_plan_says_and_no_deletion_comes_too_early(site, home):
    await home.converge(site.network() + site.machine("vm"))
    site.calls()
    plan = await home.plan_destroy()
    assert site.writes() == []
    assert await home.destroy() == plan
    assert {(method, status < 300) for method, _, status in site.writes()} == {("DELETE", True)}
    assert (site.names(), bool(home.ledger())) == (set(), False)


async def test_r01_what_is_already_gone_gets_no_write(site, home, stranger):
    await home.converge(site.network())
    await stranger.delete(site.group)
    site.calls()
    for _ in range(2):
        result = await home.destroy(site.network())
        assert (result.changes, result.kept, site.writes()) == ([], [], [])


async def test_a_group_that_holds_a_strangers_disk_is_kept(site, home, stranger):
    await home.converge(site.network())
    empty = {"diskSizeGB": 8, "creationData": {"createOption": "Empty"}}
    await stranger.put(site.id("Compute/disks", "data"), {**HERE, "properties": empty})
    assert kept(await home.destroy()) == {"demo": "it holds disks/data"}
    assert site.names() == {"demo", "data"}


async def test_what_a_stranger_uses_is_kept_until_they_let_go(site, home, stranger):
    await home.converge(site.network())
    theirs = site.interface("theirs")
    await stranger.put(theirs.id, theirs.body)
    plan, result = await home.plan_destroy(), await home.destroy()
    assert kept(result) == kept(plan)
    assert kept(result)["nodes"] == "it is used by networkInterfaces/theirs"
    assert kept(result)["vnet"] == "it holds subnets/nodes"
    assert kept(result)["nsg"] == "it is used by subnets/nodes"
    assert set(kept(result)) == {"nodes", "nsg", "vnet", "demo"}
    await stranger.delete(theirs.id)
    await home.destroy()
    assert site.names() == set()


def shared_parts(site):
    """An identity and a balancer, and a function that gives a machine which uses both."""
    identity = Resource(site.id("ManagedIdentity/userAssignedIdentities", "who"), HERE)
    id = site.id("Network/loadBalancers", "lb")
    front = {"name": "front", "properties": {"subnet": {"id": site.nodes}}}
    properties = {"frontendIPConfigurations": [front], "backendAddressPools": [{"name": "pool"}]}
    body = {**HERE, "sku": {"name": "Standard"}, "properties": properties}

    def user(name):
        nic, vm, disk = site.machine(name)
        configuration = nic.body["properties"]["ipConfigurations"][0]["properties"]
        pool = id.child("backendAddressPools", "pool")
        configuration["loadBalancerBackendAddressPools"] = [{"id": pool}]
        assigned = {identity.id.replace("resourceGroups", "resourcegroups"): {}}
        vm.body["identity"] = {"type": "UserAssigned", "userAssignedIdentities": assigned}
        return nic, vm, disk

    return [identity, Resource(id, body, (site.nodes,))], user


async def test_an_identity_and_a_balancer_are_kept_only_for_a_strangers_vm(site, home, stranger):
    parts, user = shared_parts(site)
    await home.converge(site.network() + parts)
    await home.converge([*site.network(), *parts, *user("ours")])
    assert kept(await home.plan_destroy()) == {}
    nic, vm, disk = user("theirs")
    for each in (nic, vm):
        await stranger.put(each.id, each.body)
    plan = await home.plan_destroy()
    everywhere = f"/subscriptions/{site.subscription}/providers/Microsoft.Compute/virtualMachines"
    refusal = {"path": everywhere, "status": 403, "code": "AuthorizationFailed"}
    site.sandbox.configure({"rules": [refusal]})
    result = await home.destroy()
    assert kept(result) == kept(plan)
    assert kept(result)["who"] == "it is used by virtualMachines/theirs"
    assert kept(result)["lb"] == "it is used by networkInterfaces/theirs-nic"
    assert {"who", "lb", "ours"} & site.names() == {"who", "lb"}
    for each in (vm, nic, disk):
        await stranger.delete(each.id)
    await home.destroy()
    assert site.names() == set()


async def test_a_security_group_on_a_strangers_subnet_is_kept_with_the_network(
    site, home, stranger
):
    await home.converge(site.network())
    theirs = {"addressPrefix": "10.9.0.0/16", "networkSecurityGroup": {"id": site.nsg}}
    await stranger.put(site.vnet.child("subnets", "theirs"), {"properties": theirs})
    assert set(kept(await home.destroy())) == {"nsg", "vnet", "demo"}


@pytest.mark.parametrize("stores_the_last", [False, True])
@pytest.mark.thorough
async def test_killed_at_any_save_the_next_run_finishes_with_no_write_twice(site, stores_the_last):
    for saves in itertools.count():
        home = MortalHome(site)
        group, vnet, nsg, _, nodes = site.network([rule("api", 2200)])
        wanted = [group, vnet, nsg, nodes]
        built = await home.survives(home.converge(wanted), saves, stores_the_last)
        await home.converge(wanted)
        assert await home.plan(wanted) == []
        gone = await home.survives(home.destroy(), saves, stores_the_last)
        await home.destroy()
        accepted = sorted(write[:2] for write in site.writes() if write[2] < 300)
        assert accepted == sorted(itertools.product(("PUT", "DELETE"), [r.id.name for r in wanted]))
        assert site.names() == set()
        if built and gone:
            break
    assert saves > 6


async def test_a_copy_that_bears_our_tags_keeps_the_group(site, home, stranger):
    await home.converge(site.network())
    empty = {"diskSizeGB": 8, "creationData": {"createOption": "Empty"}}
    copy = {**HERE, "tags": home.owner.marks, "properties": empty}
    await stranger.put(site.id("Compute/disks", "backup"), copy)
    plan = await home.plan_destroy()
    assert kept(plan) == kept(await home.destroy()) == {"demo": "it holds disks/backup"}
    assert site.names() == {"demo", "backup"}


async def test_the_plan_keeps_a_network_that_holds_a_strangers_subnet(site, home, stranger):
    await home.converge(site.network())
    theirs = {"properties": {"addressPrefix": "10.9.0.0/16"}}
    await stranger.put(site.vnet.child("subnets", "theirs"), theirs)
    plan = await home.plan_destroy()
    assert kept(plan)["vnet"] == "it holds subnets/theirs"
    assert await home.destroy() == plan


async def test_an_old_operations_link_that_is_refused_does_not_stop_a_deletion(site, home):
    await home.converge(site.network())
    ledger = home.ledger()
    link = {"url": f"/subscriptions/{site.subscription}/expired", "reports_status": True}
    ledger.entries[site.id("Network/routeTables", "never")] = Entry(intent=HERE, operation=link)
    await ledger.flush()
    site.sandbox.configure({"rules": [{"path": link["url"], "status": 403, "code": "Expired"}]})
    await home.destroy()
    assert (site.names(), bool(home.ledger())) == (set(), False)
