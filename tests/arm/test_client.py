"""Throttling, faults and links, with time that passes only when the client waits."""

import asyncio
from itertools import pairwise

import pytest

from azkube.arm.errors import ArmError, AzureError, Unreachable
from azkube.arm.ids import ResourceId
from azkube.arm.limiter import Lane, Limiter
from azkube.arm.settings import Settings
from tests.arm.standin import REAL_ENDPOINT, SUBSCRIPTION, Answer, StandIn, error

GROUP = ResourceId.of_group(SUBSCRIPTION, "g")
VNET = GROUP.resource("Microsoft.Network/virtualNetworks", "v")
THERE = Answer(200, {"properties": {"provisioningState": "Succeeded"}})
ACCEPTED = Answer(201, {}, {"azure-asyncoperation": f"{REAL_ENDPOINT}/op?s=a%2Fb%7E+c"})
SUCCEEDED = Answer(200, {"status": "Succeeded"})


def gaps(server):
    return [later.at - earlier.at for earlier, later in pairwise(server.seen)]


async def test_r08_throttling_is_waited_out_as_told_and_otherwise_ever_longer(azure, server):
    told = error(429, "OperationNotAllowed", **{"retry-after": "60"})
    untold = error(429, "OperationNotAllowed")
    server.answers(told, ACCEPTED, told, untold, untold, untold, SUCCEEDED, THERE)
    assert await azure.client.put(VNET, {}) == THERE.body
    write, _, poll, first, second, third, _ = gaps(server)
    assert min(write, poll) >= 60
    assert 1 <= first < second < third


@pytest.mark.parametrize(("code", "held"), [("TooManyRequests", True), ("RetryableError", False)])
async def test_only_real_throttling_holds_back_other_writes(azure, server, clock, code, held):
    class GaveUp(Exception):
        pass

    async def give_up(_):
        raise GaveUp

    server.answers(error(429, code, **{"retry-after": "30"}), THERE)
    with pytest.raises((GaveUp, AzureError)):
        await azure.client.start("PUT", VNET, {}, on_wait=give_up)
    await azure.client.start("PUT", GROUP.resource(VNET.type, "other"), {})
    assert gaps(server) == [30 if held else 0]


async def test_writes_never_empty_the_published_bucket_though_it_refills_in_steps(azure, server):
    server.answers(*[THERE] * 220)
    for _ in range(220):
        await azure.client.start("PUT", GROUP, {})
    assert all(sent <= 200 + 10 * int(seen.at) for sent, seen in enumerate(server.seen, 1))
    assert (server.seen[179].at, server.seen[219].at) == (0, pytest.approx(4))


async def test_requests_that_are_held_up_on_their_way_cannot_arrive_in_too_large_a_bunch(clock):
    limiter, arrive, on_their_way = Limiter(clock, Settings()), asyncio.Event(), []

    async def request():
        async with limiter.admitted(Lane.of("GET", GROUP.path)):
            on_their_way.append(clock.monotonic())
            await arrive.wait()

    requests = asyncio.gather(*(request() for _ in range(400)))
    while clock.monotonic() < 60 and len(on_their_way) < 400:
        await asyncio.sleep(0)
    bunch = len(on_their_way)
    arrive.set()
    await requests
    assert (bunch, len(on_their_way)) == (200, 400)


async def test_no_five_minutes_hold_more_than_a_thousand_network_writes(clock):
    limiter, times = Limiter(clock, Settings()), []
    for _ in range(2100):
        async with limiter.admitted(Lane.of("PUT", VNET.path)):
            times.append(clock.monotonic())
    spans = [later - earlier for earlier, later in zip(times, times[1000:], strict=False)]
    assert min(spans) == pytest.approx(300)


@pytest.mark.parametrize(
    ("headers", "waits"),
    [
        ({}, [1, 2, 4, 5, 5]),
        ({"retry-after": "10"}, [10] * 5),
        ({"retry-after": "0", "retry-after-ms": "600"}, [0.6] * 5),
        ({"retry-after": "3", "retry-after-ms": "soon"}, [3] * 5),
    ],
)
async def test_polls_come_when_azure_says_and_otherwise_soon_at_first(
    azure, server, headers, waits
):
    accepted = Answer(201, {}, {"azure-asyncoperation": f"{REAL_ENDPOINT}/op", **headers})
    running = Answer(200, {"status": "InProgress"}, headers)
    server.answers(accepted, *[running] * 4, SUCCEEDED, THERE)
    await azure.client.put(VNET, {})
    assert gaps(server) == pytest.approx([*waits, 0])


@pytest.mark.parametrize(
    "headers",
    [
        {"x-ms-ratelimit-remaining-subscription-reads": "0"},
        {"x-ms-ratelimit-remaining-subscription-global-reads": "0"},
        {"x-ms-ratelimit-remaining-resource": "Microsoft.Compute/A;12,Microsoft.Compute/B;0"},
    ],
)
async def test_an_allowance_that_others_used_up_is_not_overdrawn(azure, server, headers):
    server.answers(THERE, Answer(200, THERE.body, headers), THERE)
    for _ in range(3):
        await azure.client.get(VNET)
    assert gaps(server)[0] == 0 < gaps(server)[1]


async def test_a_token_refused_in_the_middle_of_a_poll_is_renewed(azure, server):
    server.answers(ACCEPTED, error(401, "ExpiredAuthenticationToken"), SUCCEEDED, THERE)
    await azure.client.put(VNET, {})
    assert [seen.headers["Authorization"][-1] for seen in server.seen] == ["1", "1", "2", "2"]
    assert server.seen[1].url == "/op?s=a%2Fb%7E+c"


async def test_a_write_waits_for_a_busy_login_service_and_is_sent_once(azure, server):
    server.token_script.append(Answer(503, {"error": "temporarily_unavailable"}))
    server.answers(Answer(200, {"done": True}))
    assert await azure.client.post(VNET, "restart") == {"done": True}
    assert (len(server.sign_ins), len(server.seen)) == (2, 1)


async def test_of_the_actions_only_one_that_lists_is_repeated_after_a_fault(azure, server):
    server.answers(error(500, "InternalServerError"), Answer(200, {"kubeconfigs": []}))
    assert await azure.client.post(VNET, "listClusterUserCredential") == {"kubeconfigs": []}
    server.answers(error(500, "InternalServerError"), THERE)
    with pytest.raises(AzureError, match="InternalServerError"):
        await azure.client.post(VNET, "restart")


async def test_a_token_that_is_always_refused_ends_in_azures_words(azure, server):
    server.answers(*[error(401, "InvalidAuthenticationTokenTenant", "Wrong issuer.")] * 2)
    with pytest.raises(AzureError, match="Wrong issuer"):
        await azure.client.get(VNET)


@pytest.mark.parametrize(
    "answer",
    [error(500, "InternalServerError"), Answer(503, "<p>Down</p>"), Answer(404, "<p>What?</p>")],
)
async def test_a_fault_is_retried_for_a_bounded_time_and_is_never_gone(azure, server, answer):
    told = []

    async def on_wait(detail):
        told.append(detail)

    server.answers(*[answer] * 100)
    with pytest.raises(AzureError) as caught:
        await azure.client.get(VNET, on_wait=on_wait)
    assert caught.value.transient
    assert 900 <= server.seen[-1].at < 1000
    assert len(told) == len(server.seen) - 1


async def test_a_refusal_is_raised_at_once(azure, server):
    server.answers(error(403, "AuthorizationFailed", **{"x-ms-request-id": "r-1"}))
    with pytest.raises(AzureError) as caught:
        await azure.client.get(VNET)
    assert (caught.value.request_id, caught.value.transient) == ("r-1", False)


async def test_an_endpoint_that_is_down_is_named(azure, server):
    await azure.sign_in()
    await server.stop()
    with pytest.raises(Unreachable, match=f"cannot reach {server.url}"):
        await azure.client.get(VNET)


async def test_the_token_follows_no_link_to_another_server(azure, server, clock, server_pem):
    other = StandIn(clock)
    await other.start(server_pem)
    server.answers(
        Answer(200, {"value": [], "nextLink": f"{other.url}/more"}),
        Answer(202, None, {"location": f"{other.url}/op"}),
        Answer(307, None, {"location": f"{other.url}/moved"}),
    )
    client = azure.client
    for call in (client.list(GROUP, VNET.type), client.delete(VNET), client.get(VNET)):
        with pytest.raises(ArmError, match=r"will not send its token|307"):
            await call
    await other.stop()
    assert other.seen == []


async def test_names_stay_names_in_a_url(azure, server):
    server.answers(THERE)
    await azure.client.get(ResourceId.of_group(SUBSCRIPTION, "a b?c#d%2Fé"))
    assert server.seen[0].url.endswith("/a%20b%3Fc%23d%252F%C3%A9?api-version=2021-04-01")


@pytest.mark.parametrize("name", ["", "..", "a/b"])
def test_a_name_cannot_change_the_shape_of_an_id(name):
    with pytest.raises(ValueError, match="cannot be the name"):
        VNET.child("subnets", name)
