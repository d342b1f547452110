"""Calls that creating need not spend, and what must hold without them."""

import asyncio

import pytest

from azkube.arm.errors import NotOurs
from tests.arm.site import Home


async def test_plans_of_new_machines_share_one_read_of_their_missing_group(site, home):
    async with site.session() as azure:
        plan = azure.engine.plan
        plans = await asyncio.gather(
            *(plan(site.machine(name), home.ledger(), home.owner) for name in "abc")
        )
    for name, changes in zip("abc", plans, strict=True):
        made = {(change.action, change.id.name) for change in changes}
        assert made == {("create", name), ("create", f"{name}-nic")}
    assert [call["path"] for call in site.calls()] == [site.group.path]


async def test_what_another_built_since_such_a_plan_is_not_written_over(site, home):
    wanted = site.network() + site.machine("vm")
    async with site.session() as azure:
        await azure.engine.plan(site.network(), home.ledger(), home.owner)
        await azure.engine.plan(site.machine("vm"), home.ledger(), home.owner)
        await Home(site, "another").converge(wanted)
        site.calls()
        with pytest.raises(NotOurs):
            await azure.engine.converge(site.machine("vm"), home.ledger(), home.owner)
    assert site.writes() == []


async def test_a_new_vm_is_read_once_before_it_is_created(site, home):
    await home.converge(site.network() + site.machine("vm"))
    calls = [(c["method"], c["status"]) for c in site.calls() if c["path"].endswith("/vm")]
    assert calls == [("GET", 404), ("PUT", 201), ("GET", 200)]
