"""What each failure of the real `helm template` is taken for, with a plain chart repository."""

from datetime import UTC, datetime

import pytest

from azkube.core import pki
from azkube.workload.helm_arguments import Release
from azkube.workload.registry import Registries
from azkube.workload.registry_names import is_loopback
from azkube.workload.rendering import (
    NoSuchChart,
    Renderer,
    Unavailable,
    Unrenderable,
    versions_on_offer,
)
from tests.support.charts import VERSION, chart_server
from tests.support.kubernetes import write_certificates
from tests.support.registry import real_registry, workload


@pytest.mark.parametrize("helm", ["helm", "helm3"])
async def test_only_a_clear_no_is_taken_for_one(helm, programs, tmp_path, monkeypatch):
    now = datetime.now(UTC)
    write_certificates(tmp_path, pki.new_key_pair("ca", now), now)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.crt"))
    renderer = Renderer(getattr(programs, helm))
    async with chart_server(tmp_path, ["app"]) as server, Registries(is_loopback) as registries:

        def release(chart="app", version=VERSION, values=""):
            return Release("app", "default", f"https://{server.host}", chart, version, values)

        async def failure(kind, **changes):
            with pytest.raises(kind) as raised:
                await renderer.render(release(**changes), "v1.34.3", is_upgrade=False)
            return raised.value

        assert await renderer.version_of(release(version=None)) == VERSION
        assert await versions_on_offer(release(), registries) == [VERSION]
        await failure(NoSuchChart, version="2.0.0")
        await failure(NoSuchChart, chart="other")
        unreadable = await failure(Unrenderable, values="[hush-hush]")
        assert (unreadable.is_certain, "hush" in str(unreadable)) == (True, False)
        quoting = await failure(Unrenderable, values="{text: '', password: timed out}")
        assert (quoting.is_certain, str(quoting).endswith("text (a value)")) == (False, True)
        server.status = 503
        await failure(Unavailable)


async def test_a_registry_on_this_machine_needs_no_tls(programs, tmp_path):
    with real_registry(programs, tmp_path, scheme="http") as registry:
        registry.push_chart("app", VERSION, [workload("Job", "rendered", "a")])
        release = Release("app", "default", registry.repository, "app")
        for renderer in map(Renderer, (programs.helm, programs.helm3)):
            assert "rendered" in await renderer.render(release, None, is_upgrade=False)
        assert await renderer.version_of(release) == VERSION
