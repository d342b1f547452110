"""Each kind of fault, as a plain HTTPS client meets it."""

import asyncio
import time
import uuid

import aiohttp
import pytest

from azkube.sandbox.control import Sandbox

PLACE = {"location": "westeurope"}
CONTRIBUTOR = "b24988ac-6180-42a0-ab88-20f7382dd24c"
FROZEN = 0.001  # A speed at which no bucket refills and no lag ends.


def switch_on(azure, kind, **options):
    azure.configure({"faults": {kind: options}})


def marks(azure):
    return [call.get("fault") for call in Sandbox(azure.info.ca_file.parent).calls()]


def identity(azure, name="id"):
    return azure.id("ManagedIdentity/userAssignedIdentities", name)


async def names(azure, url):
    return [each["name"] for each in (await azure.get(url))["value"]]


async def until(question):
    async with asyncio.timeout(20):
        while not await question():
            await asyncio.sleep(0.02)


async def test_arm_refuses_the_call_after_its_bucket_until_retry_after(azure):
    azure.server.set_speed(FROZEN)
    switch_on(azure, "throttle")
    replies = [await azure.send("DELETE", identity(azure)) for _ in range(201)]
    left = [int(each.headers["x-ms-ratelimit-remaining-subscription-deletes"]) for each in replies]
    assert left == [*range(199, -1, -1), 0]
    assert [each.code for each in replies] == [None] * 200 + ["SubscriptionRequestsThrottled"]
    assert replies[-1].status == 429
    assert 900 < int(replies[-1].headers["Retry-After"]) <= 1 / FROZEN
    assert marks(azure)[-2:] == [None, "throttle"]
    assert await azure.exists(azure.group), "reads have a bucket of their own"
    azure.server.set_speed(1e5)
    assert (await azure.send("DELETE", identity(azure))).status == 204


async def test_compute_and_aks_count_each_resource_apart(azure):
    azure.server.set_speed(FROZEN)
    switch_on(azure, "throttle")
    one, other = (azure.id("Compute/virtualMachines", name) for name in "ab")
    replies = [await azure.send("GET", one) for _ in range(37)]
    assert [each.status for each in replies] == [404] * 36 + [429]
    assert replies[-1].code == "OperationNotAllowed"
    assert replies[-1].error["details"][0]["target"] == "LowCostGetResource"
    assert (await azure.send("GET", other)).headers["x-ms-ratelimit-remaining-resource"] == (
        "Microsoft.Compute/LowCostGetResource;35,"
        "Microsoft.Compute/LowCostGetSubscriptionMaximum;23963"
    )
    cluster = azure.id("ContainerService/managedClusters", "aks")
    replies = [await azure.send("PUT", cluster, {}) for _ in range(21)]
    assert [each.status for each in replies] == [400] * 20 + [429]
    assert replies[-1].body["code"] == "Throttled"


async def test_server_errors_come_in_azures_shapes_and_only_a_timeout_takes_effect(azure):
    switch_on(azure, "server-error", rate=1)
    seen = set()
    for number in range(24):
        reply = await azure.send("PUT", identity(azure, f"id{number}"), PLACE)
        made = azure.cloud.state.get(identity(azure, f"id{number}")) is not None
        seen.add((reply.status, reply.code or reply.headers["Content-Type"][:9], made))
    assert seen == {
        (500, "InternalServerError", False),
        (502, "text/html", False),
        (503, "text/html", False),
        (504, "GatewayTimeout", True),
    }
    form = {"client_id": azure.info.client_id}
    url = f"{azure.info.endpoint}/common/oauth2/v2.0/token"
    assert (await azure.request("POST", url, data=form)).status == 503
    assert marks(azure)[-25:] == ["server-error"] * 25


async def test_a_seed_gives_each_request_the_same_faults_in_any_order(azure):
    async def outcomes(seed, order):
        azure.configure({"faults": None})
        switch_on(azure, "server-error", seed=seed, rate=0.5)
        found = {name: [] for name in order}
        for name in order:
            found[name].append((await azure.send("GET", identity(azure, name))).status)
        return found

    first = await outcomes(7, "abc" * 8)
    assert first == await outcomes(7, sorted("abc" * 8, reverse=True))
    assert first != await outcomes(8, "abc" * 8)
    assert all(404 in statuses and max(statuses) >= 500 for statuses in first.values())


async def test_a_reset_comes_after_the_write_and_only_where_it_matches(azure):
    switch_on(azure, "reset", rate=1, match="/LOST")
    with pytest.raises(aiohttp.ClientConnectionError):
        await azure.send("PUT", identity(azure, "lost"), PLACE)
    assert marks(azure)[-1] == "reset"
    assert await azure.exists(identity(azure, "lost"))
    await azure.put(identity(azure, "kept"), PLACE)


async def test_a_slow_operation_is_due_later_and_still_succeeds(azure):
    id, body = await azure.machine()
    azure.configure({"hold": True})
    azure.server.set_speed(1)
    switch_on(azure, "slow", rate=1)
    reply = await azure.send("PUT", id, body)
    [operation] = azure.cloud.operations.running()
    assert 3 * 50 <= operation.due - operation.started <= 10 * 50
    azure.cloud.operations.finish_all()
    assert (await azure.wait(reply)).body["status"] == "Succeeded"


async def test_a_failed_operation_leaves_the_resource_failed_until_it_is_written_again(azure):
    id = azure.id("Network/routeTables", "routes")
    switch_on(azure, "failed-operation", rate=1)
    for method, body in (("PUT", PLACE), ("DELETE", None)):
        poll = await azure.wait(await azure.send(method, id, body))
        assert (poll.status, poll.body["status"]) == (200, "Failed")
        assert poll.code == "InternalServerError"
        assert (await azure.get(id))["properties"]["provisioningState"] == "Failed"
    azure.configure({"faults": None})
    assert (await azure.put(id, PLACE))["properties"]["provisioningState"] == "Succeeded"


async def test_reads_lag_behind_a_creation_a_change_and_a_deletion(azure):
    collection = identity(azure).rpartition("/")[0]
    for name in ("changed", "deleted"):
        await azure.put(identity(azure, name), PLACE)
    azure.server.set_speed(FROZEN)
    switch_on(azure, "stale-read", rate=1)
    await azure.do("PUT", identity(azure, "new"), PLACE)
    await azure.do("PUT", identity(azure, "changed"), PLACE | {"tags": {"a": "b"}})
    await azure.delete(identity(azure, "deleted"))
    assert (await azure.send("GET", identity(azure, "new"))).code == "ResourceNotFound"
    assert not await azure.exists(identity(azure, "deleted"))
    for url in (collection, f"{azure.group}/resources"):
        assert await names(azure, url) == ["changed", "deleted"]
    assert (await azure.get(collection))["value"][0]["tags"] == {}

    async def has_caught_up():
        return "late" in await names(azure, collection)

    azure.server.set_speed(1000)
    await azure.do("PUT", identity(azure, "late"), PLACE)
    await until(has_caught_up)
    assert await azure.exists(identity(azure, "late"))


async def test_a_new_principal_is_unknown_and_then_its_role_does_not_work_yet(azure):
    made = (await azure.put(identity(azure), PLACE))["properties"]
    switch_on(azure, "identity-lag")
    provider = "providers/Microsoft.Authorization"
    id = f"{azure.group}/{provider}/roleAssignments/{uuid.uuid4()}"
    grant = {
        "principalId": made["principalId"],
        "principalType": "ServicePrincipal",
        "roleDefinitionId": f"/{provider}/roleDefinitions/{CONTRIBUTOR}",
    }
    azure.server.set_speed(FROZEN)
    assert (await azure.send("PUT", id, {"properties": grant})).code == "PrincipalNotFound"

    async def is_granted():
        return (await azure.send("PUT", id, {"properties": grant})).status == 201

    async def may_read():
        return (await azure.send("GET", azure.group)).status == 200

    azure.server.set_speed(1000)
    await until(is_granted)
    [held] = azure.cloud.state.table("grants")[made["principalId"]].values()
    await azure.sign_in(client_id=made["clientId"])
    await until(may_read)
    assert time.time() >= held["from"]


async def test_an_expired_token_stays_expired_and_a_new_one_works(azure):
    async def is_refused():
        return (await azure.send("GET", azure.group)).status == 401

    switch_on(azure, "token-expiry", rate=1)
    await until(is_refused)
    assert (await azure.send("GET", identity(azure))).code == "ExpiredAuthenticationToken"
    await azure.sign_in()
    assert await azure.exists(azure.group)


@pytest.mark.parametrize(
    "path", ["/resourceGroups/demo/resources", "/providers/Microsoft.Authorization/roleDefinitions"]
)
async def test_pages_some_of_them_empty_add_up_to_the_list(azure, path):
    for name in "abcdefgh":
        await azure.do("PUT", identity(azure, name), PLACE)
    whole = await names(azure, azure.subscription + path)
    switch_on(azure, "paging", rate=1)
    sizes = []
    for _ in range(4):
        links, found = [azure.subscription + path], []
        while links[-1]:
            page = await azure.get(links[-1])
            found += [each["name"] for each in page["value"]]
            sizes.append(len(page["value"]))
            links.append(page.get("nextLink"))
        assert found == whole
        assert len(set(links)) == len(links)
    assert min(sizes) == 0 < max(sizes) < len(whole)
