"""Without `--sandbox`: the person's own credential and the real helm, aimed at a simulator."""

import asyncio
import json
import time
from datetime import UTC, datetime
from pathlib import Path

import pexpect
import pytest

from azkube.core import pki
from tests.support.azkube import PROGRAM
from tests.support.charts import VERSION, chart_server
from tests.support.kubernetes import write_certificates
from tests.support.scenarios import OWN_GROUP, template_arguments
from tests.support.yamls import dump_all, load_all

PERSONAL = ("AZURE_TENANT_ID", "AZURE_SUBSCRIPTION_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET")


@pytest.fixture
def azure(azkube):
    """Azure's addresses are the simulator's. Nobody is signed in, and PATH is empty."""
    azkube.start_sandbox()
    variables = azkube.sandbox.env()
    azkube.personal = {name: variables.pop(name) for name in PERSONAL}
    azkube.env |= variables | {"AZKUBE_WORKLOAD_PROXY": azkube.sandbox.info().proxy_url}
    (azkube.folder / "bin").mkdir()
    return azkube


def az_login(azure):
    """Leave what `az login` leaves, and a stand-in for `az` that hands out one token."""
    account = {
        "id": azure.personal["AZURE_SUBSCRIPTION_ID"],
        "tenantId": azure.personal["AZURE_TENANT_ID"],
        "name": "Mine",
        "isDefault": True,
    }
    (azure.folder / ".azure").mkdir()
    profile = json.dumps({"subscriptions": [account]})
    (azure.folder / ".azure/azureProfile.json").write_text(profile, encoding="utf-8-sig")
    token = json.dumps({"accessToken": azure.arm.token, "expires_on": int(time.time()) + 3000})
    az = azure.folder / "bin/az"
    az.write_text(f"#!/bin/sh\necho '{token}'\n")
    az.chmod(0o755)


def chart(name, host):
    return {
        "apiVersion": "addons.cluster.x-k8s.io/v1alpha1",
        "kind": "HelmChartProxy",
        "metadata": {"name": name},
        "spec": {
            "clusterSelector": {},
            "repoURL": f"https://{host}",
            "chartName": name,
            "version": VERSION,
            "releaseName": name,
            "namespace": name,
        },
    }


@pytest.mark.long
async def test_az_login_and_the_real_helm_build_a_cluster_and_delete_it(azure, manifest, programs):
    az_login(azure)
    (azure.folder / "bin/helm").symlink_to(programs.helm)
    now = datetime.now(UTC)
    write_certificates(azure.folder, pki.new_key_pair("ca", now), now)
    both = Path(azure.env["SSL_CERT_FILE"]).read_text() + (azure.folder / "ca.crt").read_text()
    (azure.folder / "trusted.crt").write_text(both)
    azure.env["SSL_CERT_FILE"] = str(azure.folder / "trusted.crt")
    manifest.find("MachineDeployment")["spec"]["replicas"] = 0

    # Our own small charts, under the names that make the simulator's nodes Ready.
    names = ["cloud-provider-azure", "cilium"]
    async with chart_server(azure.folder, names) as server:
        manifest.objects += [chart(name, server.host) for name in names]
        arguments = ["apply", "-f", "-", "--yes", "--no-addons", "--timeout", "3m"]
        result = await asyncio.to_thread(azure.run, *arguments, input=manifest.text, cold=True)

    assert result.stdout == "Cluster demo is Ready.\n"
    assert {f"/{name}.tgz" for name in names} <= {request.path for request in server.requests}
    assert "from az login" in result.stderr
    assert azure.arm.token not in result.stderr
    assert azure.items("all") == []
    config = azure.run("kubeconfig", "demo", "-o", "json").json()
    assert config["clusters"][0]["cluster"]["proxy-url"] == azure.env["AZKUBE_WORKLOAD_PROXY"]
    azure.run("delete", "demo", "--yes")
    assert azure.resources() == []


def test_declining_to_fetch_helm_changes_nothing_and_says_what_else_to_do(azure):
    env = azure.env | azure.personal
    with pexpect.spawn(PROGRAM, ["create", "demo"], env=env, encoding="utf-8") as terminal:
        terminal.expect_exact("Make these changes? [y/N]", timeout=120)
        assert "from AZURE_CLIENT_SECRET" in terminal.before
        terminal.sendline("y")
        terminal.expect(r"Fetch helm .*\[y/N\]")
        terminal.sendline("n")
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == 1
    assert "on PATH" in terminal.before
    assert azure.writes() == []
    assert azure.run("get", "all", "-o", "json").json()["items"] == []
    assert not (azure.home / "programs").exists()


def test_a_service_principal_signs_in_with_its_own_secret_and_no_other(azure, manifest):
    tenant, _, client, secret = azure.personal.values()
    azure.sandbox.configure({"principals": {client: {"secret": secret}}})
    manifest.find("AzureClusterIdentity")["spec"] |= {
        "type": "ServicePrincipal",
        "tenantID": tenant,
        "clientID": client,
        "clientSecret": {"name": "sp", "namespace": "default"},
    }
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "sp"}}
    manifest.objects.append(body | {"stringData": {"clientSecret": "${SECRET}"}})

    def plan(value, status, **variables):
        arguments = ["apply", "-f", "-", "--no-addons"]
        env = {"SECRET": value, **variables}
        shown = azure.run(*arguments, input=manifest.text, env=env, status=status).stderr
        assert value not in shown
        assert "your own credential" not in shown
        return shown

    assert "+ virtualNetworks/demo-vnet" in plan(secret, 2)
    assert "AADSTS7000215" in plan("not-the-right-one", 1, **azure.personal)


def test_a_paused_cluster_is_stored_and_neither_built_nor_deleted(azure, manifest):
    manifest.find("Cluster")["spec"]["paused"] = True
    manifest.objects.append(chart("cilium", "127.0.0.1:1"))
    (azure.folder / "c.yaml").write_text(manifest.text)
    arguments = ["apply", "-f", "c.yaml", "--no-addons"]
    with pexpect.spawn(PROGRAM, arguments, env=azure.env, cwd=azure.folder) as terminal:
        terminal.expect_exact("[y/N]", timeout=120)
        terminal.sendline("y")
        assert terminal.expect_exact(["stored but paused", "Fetch helm"]) == 0
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == 0
    advice = azure.run("describe", "demo").stdout
    assert "paused" in advice
    assert "goes on from here" not in advice
    assert "paused" in azure.run("delete", "demo", "--yes", status=1).stderr
    assert azure.calls() == []


def test_a_plan_warns_of_a_private_endpoint_unless_it_has_a_proxy(azure):
    proxy = azure.env.pop("AZKUBE_WORKLOAD_PROXY")
    objects = load_all(template_arguments("private")[1].read_text())
    next(each for each in objects if each["kind"] == "AzureClusterIdentity")["spec"] |= {
        "type": "ServicePrincipal",
        "tenantID": azure.personal["AZURE_TENANT_ID"],
        "clientID": azure.personal["AZURE_CLIENT_ID"],
        "clientSecret": {"name": "own", "namespace": "default"},
    }
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}}
    secret["stringData"] = {"clientSecret": azure.personal["AZURE_CLIENT_SECRET"]}
    file = azure.folder / "private.yaml"
    file.write_text(dump_all([*objects, secret]))
    plan = ("plan", "-f", file, *template_arguments()[2:], "--no-addons")
    env = azure.personal | OWN_GROUP

    warning = azure.run(*plan, env=env).stderr

    assert "warning[private-api-endpoint]" in warning
    assert "--workload-proxy" in warning
    assert "private-api-endpoint" not in azure.run(*plan, "--workload-proxy", proxy, env=env).stderr
    malformed = azure.run(*plan, "--workload-proxy", "me:hunter2@jump", env=env, status=1).stderr
    assert ("--workload-proxy" in malformed, "hunter2" in malformed) == (True, False)


@pytest.mark.parametrize("proxy", ["me:hunter2@127.0.0.1:1", "http://me:hunter2@127.0.0.1:port"])
def test_a_malformed_proxy_is_refused_before_any_work(azkube, manifest, proxy):
    arguments = ["apply", "-f", "-", "--no-addons"]
    env = {"AZKUBE_WORKLOAD_PROXY": proxy}
    message = azkube.run(*arguments, input=manifest.text, env=env, status=1).stderr
    assert "AZKUBE_WORKLOAD_PROXY" in message
    assert "hunter2" not in message
