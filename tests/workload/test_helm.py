"""The installer, with the real helm 3 and 4, a real API server and a chart served on loopback."""

import asyncio
import base64
import json
import tempfile
from dataclasses import replace

import pytest

from azkube.api.errors import TransientError, UserError
from azkube.api.helm import HelmOptions
from azkube.core import kubeconfig
from azkube.workload.cni import installed_cni
from azkube.workload.helm import HelmInstaller, Release
from azkube.workload.helm_arguments import problems
from azkube.workload.programs import HELM_VERSION, find_helm
from tests.support.charts import VERSION, chart_server
from tests.support.kubernetes import SERVER_NAME

SOUND = Release("hello", "default", "https://127.0.0.1", "greeter", VERSION)


@pytest.fixture(params=["helm3", "helm"])
def helm(request, programs):
    return HelmInstaller(getattr(programs, request.param))


@pytest.fixture
async def charts(kubernetes, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(kubernetes.folder / "ca.crt"))
    async with chart_server(kubernetes.folder, ["greeter", "cilium"]) as server:
        yield server


@pytest.fixture
def release(charts, namespace):
    return replace(SOUND, namespace=f"{namespace}-new", repo_url=f"https://{charts.host}")


async def greeting(workload, release):
    found = await workload.get("v1", "ConfigMap", "greeting", release.namespace)
    return found and found["data"]["text"]


async def test_a_release_follows_its_values_and_waits_for_no_pod(helm, release, workload):
    await helm.install(replace(release, values="text: '--set a=$(b), \"é\"'"), workload)
    assert await greeting(workload, release) == '--set a=$(b), "é"'
    await helm.install(release, workload)
    assert await greeting(workload, release) == "hello"
    for _ in range(2):
        await helm.uninstall(release, workload)
    assert await greeting(workload, release) is None


async def test_a_chart_comes_from_a_registry_to_a_cluster_behind_a_proxy(
    helm, release, charts, workloads, kubernetes, proxy
):
    named = kubernetes.kubeconfig.replace("127.0.0.1", SERVER_NAME)
    workload = workloads.connect(kubeconfig.with_proxy(named, proxy.url))
    await helm.install(replace(release, repo_url=f"oci://{charts.host}/charts"), workload)
    assert await greeting(workload, release) == "hello"


async def test_a_private_registry_needs_its_login_and_its_ca(helm, kubernetes, namespace, workload):
    login, ca = base64.b64encode(b"me:hush").decode(), (kubernetes.folder / "ca.crt").read_text()
    async with chart_server(kubernetes.folder, ["greeter"], login) as server:
        bare = replace(SOUND, namespace=namespace, repo_url=f"oci://{server.host}/charts")
        signed = replace(
            bare, registry_config=json.dumps({"auths": {server.host: {"auth": login}}})
        )
        with pytest.raises(UserError, match="x509"):
            await helm.install(signed, workload)
        with pytest.raises(UserError, match=r"credential not found|401|nauthorized"):
            await helm.install(replace(bare, ca=ca), workload)
        await helm.install(replace(signed, ca=ca), workload)
        await helm.install(replace(signed, skips_tls_check=True, values="text: hi"), workload)
    assert await greeting(workload, bare) == "hi"


async def test_a_repository_may_have_a_ca_of_its_own(
    helm, release, kubernetes, workload, monkeypatch
):
    monkeypatch.delenv("SSL_CERT_FILE")
    await helm.install(replace(release, ca=(kubernetes.folder / "ca.crt").read_text()), workload)
    assert await greeting(workload, release) == "hello"


async def test_the_persons_helm_set_up_is_neither_read_nor_written(
    helm, release, workload, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in ("HOME", "TMPDIR", "HELM_CACHE_HOME", "HELM_REPOSITORY_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("HELM_KUBECONTEXT", "production")
    await helm.install(release, workload)
    assert await greeting(workload, release) == "hello"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("revision", [1, 2])
async def test_a_release_left_pending_by_a_killed_helm_is_finished(
    helm, release, workload, revision
):
    if revision == 2:
        await helm.install(release, workload)
    stuck = replace(release, values="text: stuck", options={"wait": True})
    task = asyncio.create_task(helm.install(stuck, workload))
    while not task.done() and await greeting(workload, release) != "stuck":
        await asyncio.sleep(0.05)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    record = f"sh.helm.release.v1.hello.v{revision}"
    left = await workload.get("v1", "Secret", record, release.namespace)
    assert left["metadata"]["labels"]["status"].startswith("pending-")

    await helm.install(replace(release, values="text: finished"), workload)
    assert await greeting(workload, release) == "finished"


async def test_cancelling_ends_helm(helm, release, charts, workload):
    charts.answering.clear()
    task = asyncio.create_task(helm.install(release, workload))
    await charts.asked.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    async with asyncio.timeout(30):
        while charts.requests[0].transport is not None:
            await asyncio.sleep(0.01)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": "9.9.9"}, "9.9.9"),
        ({"version": "--debug"}, "--debug"),
        ({"chart": "absent"}, "absent"),
        ({"values": "text: ''"}, "text timed out"),
        ({"values": "{text: '', apiToken: timed out}"}, "text (a value)"),
        ({"values": "text: ["}, "YAML"),
    ],
)
async def test_a_mistake_is_permanent_and_in_helms_words(helm, release, workload, change, words):
    with pytest.raises(UserError) as raised:
        await helm.install(replace(release, **change), workload)
    assert words in raised.value.cause


@pytest.mark.parametrize("status", [429, 503])
async def test_a_busy_repository_is_worth_another_try(helm, release, charts, workload, status):
    charts.status = status
    with pytest.raises(TransientError, match=str(status)):
        await helm.install(release, workload)


async def test_every_option_that_is_not_refused_reaches_helm(helm, release, workload):
    def switches(model, *without):
        fields = model.model_fields
        return {
            n: True for n, f in fields.items() if "bool" in str(f.annotation) and n not in without
        }

    blank = HelmOptions()
    options = HelmOptions(
        **switches(HelmOptions),
        timeout="1s",
        upgrade=type(blank.upgrade)(**switches(type(blank.upgrade), "recreate")),
    )
    # No pod can start here, so a helm that understood them all waits, gives up and rolls back.
    with pytest.raises(
        (TransientError, UserError),
        match="has been uninstalled",
    ):
        await helm.install(replace(release, options=options.to_json()), workload)


@pytest.mark.thorough
async def test_a_crd_that_is_served_late_is_waited_for(programs, release, charts, workload):
    late = replace(release, values="group: late.test")
    task = asyncio.create_task(HelmInstaller(programs.helm).install(late, workload))
    while not task.done() and [each.path for each in charts.requests].count("/index.yaml") < 2:
        await asyncio.sleep(0.01)
    schema = {"openAPIV3Schema": {"type": "object"}}
    await workload.create(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "widgets.late.test"},
            "spec": {
                "group": "late.test",
                "scope": "Namespaced",
                "names": {"kind": "Widget", "plural": "widgets"},
                "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
            },
        }
    )
    await task
    assert await workload.get("late.test/v1", "Widget", "widget", release.namespace)


@pytest.mark.thorough
async def test_a_crd_that_never_comes_is_a_permanent_error(programs, release, workload):
    never = replace(release, values="group: never.test")
    with pytest.raises(UserError, match='no matches for kind "Widget"'):
        await HelmInstaller(programs.helm).install(never, workload)


async def test_history_is_kept_if_asked(helm, release, workload):
    release = replace(release, options={"uninstall": {"keepHistory": True, "description": "-x y"}})
    await helm.install(release, workload)
    for _ in range(2):
        await helm.uninstall(release, workload)
    (record,) = await workload.list("v1", "Secret", release.namespace)
    assert record["metadata"]["labels"]["status"] == "uninstalled"


async def test_a_cni_is_known_by_its_chart_whatever_the_release_is_called(
    programs, release, workload
):
    helm, release = HelmInstaller(programs.helm), replace(release, chart="cilium")
    await helm.install(release, workload)
    try:
        assert await installed_cni(workload) == "cilium"
    finally:
        await helm.uninstall(release, workload)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"name": "--debug"}, "spec.releaseName"),
        ({"namespace": "a,b"}, "spec.namespace"),
        ({"chart": "--post-renderer=x"}, "spec.chartName"),
        ({"chart": "../local"}, "spec.chartName"),
        ({"repo_url": "file:///charts"}, "spec.repoURL"),
        ({"repo_url": "https://me:hunter2@127.0.0.1"}, "spec.repoURL"),
        ({"options": {"upgrade": {"recreate": True}}}, "spec.options.upgrade.recreate"),
        ({"options": {"install": {"includeCRDs": True}}}, "spec.options.install.includeCRDs"),
    ],
)
def test_what_helm_cannot_be_given_is_refused_by_name(change, field):
    (error,) = problems(replace(SOUND, **change))
    assert error.field == field
    assert "hunter2" not in str(error)


async def test_a_missing_helm_is_a_clear_error(tmp_path, workload):
    with pytest.raises(UserError, match="install Helm 3 or 4"):
        await HelmInstaller(tmp_path / "helm").install(SOUND, workload)


def test_helm_is_found_on_path_but_not_in_half_a_download(tmp_path, programs):
    assert find_helm(tmp_path, str(programs.helm.parent)) == programs.helm
    unfinished = tmp_path / "programs" / f"helm-{HELM_VERSION}" / "bin"
    unfinished.mkdir(parents=True)
    (unfinished / "helm").symlink_to(programs.helm)
    assert find_helm(tmp_path, "") is None
