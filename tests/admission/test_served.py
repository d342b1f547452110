"""The webhooks, called by a real API server on behalf of the real kubectl."""

import asyncio
import base64
import ssl
from datetime import timedelta

import pytest

from azkube.manager import webhooks
from azkube.manager.install.crds import CUSTOM_KINDS, crds
from azkube.manager.install.deployment import deployment
from azkube.manager.install.settings import Settings
from azkube.manager.tenancy import confined
from azkube.provider.access import AzureAccess
from azkube.runtime.clock import Clock
from azkube.store.kubernetes.api import KubeApi
from tests.admission.requests import first, template
from tests.support.home import own_home

LOCAL = {"listen": ("127.0.0.1", 0), "url": "https://127.0.0.1"}
FOREIGN = "machinedrainrules.cluster.x-k8s.io"


class Hurried(Clock):
    ahead = timedelta()

    def now(self):
        return super().now() + self.ahead

    async def sleep(self, seconds):
        await asyncio.sleep(seconds / 20)


@pytest.fixture(scope="module")
def home(programs, tmp_path_factory):
    names = {each["kind"] for each in template()} | {"MachineDrainRule"}
    kinds = [kind for kind in CUSTOM_KINDS if kind.name in names]
    definitions = crds(kinds, conversion=webhooks.client_config("/convert"))
    next(each for each in definitions if each["metadata"]["name"] == FOREIGN)["metadata"].pop(
        "labels"
    )
    folder = tmp_path_factory.mktemp("webhooks")
    with own_home(programs, folder, installed=False, collector=False) as home:
        home.mark()
        home.create_crds(definitions)
        home.kubectl("create", "-f", "-", input=webhooks.configurations())
        yield home


async def until(holds):
    async with asyncio.timeout(60):
        while not await holds():
            await asyncio.sleep(0.1)


async def test_kubectl_meets_the_defaults_rules_and_versions_of_azkube(home):
    async def kubectl(*words, **options):
        return await asyncio.to_thread(home.kubectl, *words, **options)

    async def get(*words):
        return await asyncio.to_thread(home.get, *words)

    async def is_answered():
        done = await kubectl("apply", "--dry-run=server", "-f", "-", input=bodies, check=False)
        return done.returncode == 0

    async def versions():
        listed = await get(",".join({each["kind"] for each in bodies}))
        return {
            each["metadata"]["uid"]: each["metadata"]["resourceVersion"] for each in listed["items"]
        }

    bodies = template()
    async with KubeApi(home.kubeconfig) as api, webhooks.serve(api, **LOCAL):
        await until(is_answered)
        assert await versions() == {}

        await kubectl("apply", "-f", "-", input=bodies[::-1])
        cluster, before = await get("cluster", "demo"), await versions()
        assert cluster["spec"]["infrastructureRef"]["apiGroup"] == "infrastructure.cluster.x-k8s.io"
        assert (await get("azurecluster", "demo"))["spec"]["networkSpec"]["apiServerLB"]["name"]
        await kubectl("apply", "-f", "-", input=bodies)
        assert await versions() == before

        await kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", input=bodies)
        before = await versions()
        await kubectl("apply", "--server-side", "-f", "-", input=bodies)
        assert await versions() == before

        # A write in the older version keeps the status.
        plane = ("controlplane.cluster.x-k8s.io/v1beta2", "kubeadmcontrolplanes")
        status = {"readyReplicas": 1, "initialization": {"controlPlaneInitialized": True}}
        name = "demo-control-plane"
        await api.patch(*plane, name, {"status": status}, "default", subresource="status")
        await kubectl("label", "-f", "-", "a=b", input=first(bodies, "KubeadmControlPlane"))
        assert (await api.get(*plane, name, "default"))["status"] == status

        refused = await kubectl("scale", "kcp", name, "--replicas=2", check=False)
        assert (
            f"error[even-control-plane] KubeadmControlPlane/{name} spec.replicas" in refused.stderr
        )
        await kubectl("scale", "kcp", name, "--replicas=5")

        group = first(bodies, "MachineDeployment")
        group["spec"] |= {"revisionHistoryLimit": 1, "replica": 2, "minReadySeconds": 5}
        group["spec"]["template"]["spec"]["nodeDrainTimeout"] = "soon"
        refused = await kubectl("create", "-f", "-", input=group, check=False)
        assert "the check found 2 errors" in refused.stderr
        assert "did you mean replicas?" in refused.stderr
        assert "Warning: [ignored-field]" in refused.stderr

        await api.patch(*plane, name, {"metadata": {"finalizers": ["a.test/b"]}}, "default")
        await kubectl("delete", "kcp", name, "--wait=false")
        assert "caBundle" not in str((await get("crd", FOREIGN))["spec"]["conversion"])

    # With no manager, azkube's own writes and the removal of a finalizer still go through.
    await api_patch(home, {"spec": {"location": "westus"}})
    await kubectl("patch", "kcp", name, "--type=merge", "-p", '{"metadata":{"finalizers":null}}')
    assert (await kubectl("label", "azurecluster", "demo", "a=b", check=False)).returncode


async def api_patch(home, patch):
    async with KubeApi(home.kubeconfig) as api:
        resource = ("infrastructure.cluster.x-k8s.io/v1beta1", "azureclusters")
        await api.patch(*resource, "demo", patch, "default")


async def test_replicas_share_a_certificate_renew_it_and_stand_in_for_each_other(home):
    async def config():
        resource = ("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations")
        return (await api.get(*resource, "azkube"))["webhooks"][0]["clientConfig"]

    async def served(port):
        trusted = base64.b64decode((await config())["caBundle"]).decode()
        context = ssl.create_default_context(cadata=trusted)
        _, writer = await asyncio.open_connection("127.0.0.1", port, ssl=context)
        certificate = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
        writer.close()
        return certificate

    async def has_successor():
        return "next.crt" in (await api.get("v1", "secrets", *secret))["data"]

    async def is_renewed():
        return original != await served(one) == await served(two)

    async def calls_the_first():
        return f":{one}/" in (await config())["url"]

    clock, secret = Hurried(), ("azkube-webhook-tls", "azkube-system")
    clock.ahead = timedelta(days=-300)
    async with KubeApi(home.kubeconfig) as api:
        await api.delete("v1", "secrets", *secret)
        async with webhooks.serve(api, clock=clock, **LOCAL) as one:
            async with webhooks.serve(api, clock=clock, **LOCAL) as two:
                original = await served(one)
                assert await served(two) == original
                clock.ahead = timedelta(days=-1)
                await until(has_successor)
                assert await served(two) == original
                clock.ahead = timedelta()
                await until(is_renewed)
            await until(calls_the_first)


async def test_a_manager_outside_leaves_the_webhooks_to_a_deployment_that_runs(home):
    async def is_called():
        resource = ("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations")
        return "url" in (await api.get(*resource, "azkube"))["webhooks"][0]["clientConfig"]

    body, resource = deployment(Settings())[1], ("apps/v1", "deployments")
    name, ready = body["metadata"]["name"], {"status": {"replicas": 1, "readyReplicas": 1}}
    async with KubeApi(home.kubeconfig) as api:
        await api.delete("v1", "secrets", "azkube-webhook-tls", "azkube-system")
        await api.create(*resource, body)
        await api.patch(*resource, name, ready, "azkube-system", subresource="status")
        async with webhooks.serve(api, clock=Hurried(), **LOCAL):
            assert not await is_called()
            await api.delete(*resource, name, "azkube-system")
            await until(is_called)


async def test_the_labels_of_namespaces_are_followed(home):
    async def is_seen():
        return access.namespace_labels["default"].get("team") == "web"

    access = AzureAccess({}, Clock())
    async with KubeApi(home.kubeconfig) as api, confined(access, api):
        assert not await is_seen()
        await api.patch("v1", "namespaces", "default", {"metadata": {"labels": {"team": "web"}}})
        await until(is_seen)
