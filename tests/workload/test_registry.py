"""Looking up images in the real docker-registry, and through servers with other habits."""

from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from azkube.workload.registry import Missing, NoAnswer, OutOfReach, Registries
from azkube.workload.registry_mirrors import Endpoint, origin
from azkube.workload.registry_names import is_loopback, nearest_tags, parse_image
from tests.support.registry import SERVICE, real_registry, registry

__all__ = ["registry"]


@asynccontextmanager
async def serving(answer):
    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def look_up(name, *bases, reaches=is_loopback):
    image = parse_image(name)
    async with Registries(reaches) as registries:
        return await registries.look_up(image, [*map(Endpoint, bases)] or [origin(image.host)])


async def test_tags_indexes_and_digests_are_found_and_their_absence_is_told(registry, monkeypatch):
    digest = registry.push_image("a/plain", "v1", "v2")
    registry.push_image("a/multi", "v1", as_index=True)
    with pytest.raises(NoAnswer, match="not trusted"):
        await look_up(f"{registry.host}/a/plain:v1")
    monkeypatch.setenv("SSL_CERT_FILE", registry.env["SSL_CERT_FILE"])

    for name in ("a/plain:v1", "a/multi:v1", f"a/plain:ignored@{digest}"):
        assert await look_up(f"{registry.host}/{name}") is None
    for name in ("a/plain:v3", f"a/plain:v1@sha256:{'0' * 64}"):
        assert sorted((await look_up(f"{registry.host}/{name}")).tags) == ["v1", "v2"]
    assert await look_up(f"{registry.host}/a/none:v1") == Missing(None)

    mirror, empty = f"{registry.url}/v2/a", f"{registry.url}/v2/b"
    assert await look_up("quay.test/plain:v1", empty, mirror) is None
    assert "not asked" in (await look_up("quay.test/plain:v3", mirror, "https://q.test/v2")).doubt
    with pytest.raises(OutOfReach):
        await look_up("quay.test/plain:v1")


async def test_an_anonymous_token_opens_only_what_is_public(programs, tmp_path, monkeypatch):
    asked = []

    async def token_service(request):
        asked.append(dict(request.query))
        name = request.query["scope"].split(":")[1]
        return web.json_response({"access_token": guarded.token(name, ["pull"] * (name == "open"))})

    async with serving(token_service) as host:
        with real_registry(programs, tmp_path, realm=f"http://{host}/token") as guarded:
            monkeypatch.setenv("SSL_CERT_FILE", guarded.env["SSL_CERT_FILE"])
            guarded.push_image("open", "v1")
            guarded.push_image("private", "v1")

            assert await look_up(f"{guarded.host}/open:v2") == Missing(["v1"])
            assert asked == [{"scope": "repository:open:pull", "service": SERVICE}]
            assert await look_up(f"{guarded.host}/open:v1") is None
            with pytest.raises(NoAnswer, match="wants a sign-in"):
                await look_up(f"{guarded.host}/private:v1")


async def test_no_head_a_busy_moment_pages_and_a_redirect_are_borne():
    busy, passed_on = [429], []

    async def storage(request):
        passed_on.append(request.headers.get("Authorization"))
        return web.json_response({})

    async def quirky(request):
        if request.path == "/token":
            return web.json_response({"token": "t"})
        if request.headers.get("Authorization") != "Bearer t":
            return web.Response(status=401, headers={"WWW-Authenticate": 'Bearer realm="/token"'})
        if request.method == "HEAD":
            return web.Response(status=404)
        if request.path.endswith("/v1"):
            headers = {"Retry-After": "0", "Location": f"http://{elsewhere}/blob"}
            return web.Response(status=busy.pop() if busy else 307, headers=headers)
        if request.path.endswith("/list"):
            link = {} if "last" in request.query else {"Link": '<list?last=v0>; rel="next"'}
            return web.json_response({"tags": ["v0" if link else "v1"]}, headers=link)
        return web.Response(status=404)

    async with serving(storage) as elsewhere, serving(quirky) as host:
        assert await look_up(f"{host}/a:v1") is None
        assert await look_up(f"{host}/a:v2") == Missing(["v0", "v1"])
        assert passed_on == [None]
        with pytest.raises(OutOfReach):
            await look_up(f"{host}/a:v1", reaches=lambda url: f"{host}/" in url)


async def test_a_redirect_to_a_registry_with_its_own_tokens_is_followed():
    at_the_front = []

    async def back(request):
        if request.path == "/token":
            return web.json_response({"token": "t"})
        if request.headers.get("Authorization") != "Bearer t":
            return web.Response(status=401, headers={"WWW-Authenticate": 'Bearer realm="/token"'})
        return web.json_response({})

    async def front(request):
        at_the_front.append(request.headers.get("Authorization"))
        return web.Response(status=307, headers={"Location": f"http://{behind}{request.path}"})

    async with serving(back) as behind, serving(front) as host:
        assert await look_up(f"{host}/a:v1") is None
    assert at_the_front == [None, None]


async def test_the_nearest_tags_are_found_among_more_pages_than_can_be_read():
    tags = [*(f"master-{n:05}" for n in range(5000)), "v3.30.7", "v3.31.6"]

    async def paging(request):
        if not request.path.endswith("/list"):
            return web.Response(status=404)
        page = [tag for tag in tags if tag > request.query.get("last", "")][:50]
        link = {"Link": f'<list?last={page[-1]}>; rel="next"'} if len(page) == 50 else {}
        return web.json_response({"tags": page}, headers=link)

    async with serving(paging) as host:
        missing = await look_up("a.test/node:v3.31.7", f"http://{host}/v2")
    assert nearest_tags("v3.31.7", missing.tags, 2) == ["v3.31.6", "v3.30.7"]


@pytest.mark.parametrize(
    ("status", "headers", "why"),
    [
        (429, {"Retry-After": "21600"}, "limits the rate"),
        (500, {}, "status 500"),
        (401, {"WWW-Authenticate": 'Basic realm="r"'}, "wants a sign-in"),
        (404, {"Content-Type": "text/html"}, "a web page"),
        (302, {"Location": "/again"}, "without end"),
    ],
)
async def test_what_is_no_clear_answer_never_reads_as_missing(status, headers, why):
    async def answer(_):
        return web.Response(status=status, headers=headers)

    async with serving(answer) as host:
        with pytest.raises(NoAnswer, match=why):
            await look_up("a.test/b", f"http://{host}/v2")


async def test_the_proxy_is_used_and_its_password_is_not_told(monkeypatch):
    asked = []

    async def proxy(request):
        asked.append((request.host, "Proxy-Authorization" in request.headers))
        return web.Response()

    async with serving(proxy) as host:
        monkeypatch.setenv("HTTP_PROXY", f"me:hush@{host}")
        assert await look_up("a.test/b", "http://mirror.test/v2", reaches=bool) is None
    assert asked == [("mirror.test", True)]
    with pytest.raises(NoAnswer, match=r"^mirror\.test cannot be reached through the proxy$"):
        await look_up("a.test/b", "http://mirror.test/v2", reaches=bool)
