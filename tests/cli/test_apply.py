import signal

import pexpect
import pytest

from tests.support.azkube import PROGRAM

SHOW_CURSOR = "\x1b[?25h"


def apply(azkube, manifest, *args, **options):
    return azkube("apply", "-f", "-", "--yes", *args, input=manifest.text, **options)


def test_every_problem_is_reported_at_once_with_its_line(azkube, manifest):
    manifest.find("KubeadmControlPlane")["spec"]["replicaz"] = 3
    manifest.find("AzureCluster")["spec"]["identityRef"]["name"] = "demmo"
    manifest.find("AzureMachineTemplate")["spec"]["template"]["spec"]["providerID"] = "a"
    pool = {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachinePool"}
    manifest.objects.append(pool | {"metadata": {"name": "\x1b[2Jpool"}})
    (azkube.folder / "c.yaml").write_text(manifest.text)

    result = azkube.run("apply", "-f", "c.yaml", "--sandbox", "-o", "json", status=1)

    lines = ["", *manifest.text.splitlines()]
    errors = [each for each in result.json()["findings"] if each["severity"] == "error"]
    assert any(each["kind"] == "MachinePool" for each in errors)
    found = {e["rule"]: lines[e["line"]].strip() for e in errors if e["kind"] != "MachinePool"}
    assert found["unknown-field"] == "replicaz: 3"
    assert found["dangling-reference"] in ("identityRef:", "name: demmo")
    assert found["unsupported-field"] == "providerID: a"
    assert len(found) == 3
    assert "\x1b" not in result.stderr
    assert azkube.run("get", "all", "--sandbox", "-o", "json").json()["items"] == []


def test_a_count_beyond_what_kubernetes_supports_is_refused_and_not_planned(azkube, manifest):
    manifest.find("MachineDeployment")["spec"]["replicas"] = 999_999
    result = azkube.run("apply", "-f", "-", "--sandbox", input=manifest.text, status=1)
    assert "MachineDeployment/demo-md-0 spec.replicas" in result.stderr


def test_a_paused_part_ends_the_wait_and_is_named(azkube, manifest):
    paused = {"cluster.x-k8s.io/paused": ""}
    manifest.find("AzureCluster")["metadata"]["annotations"] = paused
    assert "AzureCluster/demo is paused" in apply(azkube, manifest, "--timeout=40", status=1).stderr


def test_a_cluster_that_can_get_no_default_add_ons_is_told_so(azkube, manifest):
    del manifest.find("Cluster")["spec"]["controlPlaneRef"]
    manifest.objects.remove(manifest.find("KubeadmControlPlane"))
    result = azkube("apply", "-f", "-", input=manifest.text, status=2)
    assert "gets no default add-ons" in result.stderr


def test_a_refused_kind_causes_no_further_complaint(azkube, shared):
    template = shared / "upstream/templates/cluster-template-clusterclass-rke2.yaml"
    arguments = ["-f", template, "--env-file", shared / "upstream/templates.env", "-o", "json"]
    findings = azkube.run("apply", *arguments, status=1).json()["findings"]
    assert {each["rule"] for each in findings if each["severity"] == "error"} == {
        "unsupported-kind",
        "unsupported-field",
    }


def test_without_a_terminal_or_yes_the_plan_is_shown_and_nothing_changes(azkube, manifest):
    result = azkube("apply", "-f", "-", input=manifest.text, status=2)
    assert "+ virtualNetworks/demo-vnet" in result.stderr
    assert "--yes" in result.stderr
    assert azkube.writes() == []
    assert azkube.items("all") == []


@pytest.mark.parametrize("command", ["create", "apply"])
def test_a_subscription_that_does_not_exist_is_named_before_anything_is_stored(
    azkube, manifest, command
):
    subscription = manifest.find("AzureCluster")["spec"]["subscriptionID"]
    azkube.start_sandbox()
    azkube.sandbox.configure({"missingSubscriptions": [subscription]})
    arguments = {"create": ["demo"], "apply": ["-f", "-"]}[command]
    result = azkube(command, *arguments, "--yes", input=manifest.text, status=1)
    assert "SubscriptionNotFound" in result.stderr
    assert azkube.items("all") == []


def test_without_add_ons_it_ends_by_saying_what_to_install(azkube, manifest):
    (cluster,) = apply(azkube, manifest, "--no-addons", "-o", "json").json()["clusters"]
    assert cluster["state"] == "Waiting"
    assert [name.split(",")[0] for name in cluster["missingAddons"]] == [
        "cloud-provider-azure",
        "a CNI",
    ]
    assert (
        sum("/virtualMachines/" in id and "/extensions/" not in id for id in azkube.resources())
        == 2
    )


@pytest.mark.thorough
def test_a_failed_first_apply_takes_a_corrected_manifest_and_then_deletes(azkube, manifest):
    azkube.start_sandbox()
    azkube.sandbox.configure({"quotas": {"cores": 3}})
    machine = manifest.find("AzureMachineTemplate", "demo-control-plane")["spec"]["template"]
    machine["spec"]["vmSize"] = "Standard_D4s_v3"
    manifest.find("MachineDeployment")["spec"]["replicas"] = 0
    assert "quota" in apply(azkube, manifest, "--skip-checks", status=1).stderr.lower()
    assert "✗ AzureMachine/" in azkube("describe", "demo").stdout

    machine["spec"]["vmSize"] = "Standard_D2s_v3"
    assert "is Ready" in apply(azkube, manifest).stdout

    azkube("delete", "-f", "-", "--yes", input=manifest.text)
    assert azkube.resources() == []
    assert azkube.items("all") == []
    assert "already deleted" in azkube("delete", "demo").stderr


def test_a_timeout_says_what_was_awaited_and_a_half_done_delete_must_be_finished(azkube, manifest):
    azkube.start_sandbox(speed=1)
    message = apply(azkube, manifest, "--timeout", "1s", status=1).stderr
    assert "AzureCluster/demo" in message.partition("timed out")[2]

    azkube("delete", "demo", "--yes", "--timeout", "0.01s", status=1)
    assert "azkube delete demo" in apply(azkube, manifest, status=1).stderr

    azkube.run("sandbox", "reset")
    assert azkube.items("all") == []
    assert azkube.resources() == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
def test_a_terminal_shows_a_live_tree_and_a_signal_says_how_to_go_on(azkube, stop):
    azkube.start_sandbox(speed=1)
    arguments = ["create", "demo", "--sandbox"]
    env = azkube.env | {"TERM": "xterm"}
    with pexpect.spawn(PROGRAM, arguments, env=env, encoding="utf-8", timeout=120) as terminal:
        terminal.expect_exact("[y/N]")
        terminal.sendline("y")
        terminal.expect(r"├─.*AzureCluster/demo.* 1s")
        terminal.kill(stop)
        terminal.expect_exact(SHOW_CURSOR)
        terminal.expect_exact("run the same command again")
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == 128 + stop


@pytest.mark.thorough
def test_an_identity_stays_for_as_long_as_a_cluster_uses_it(azkube, manifest):
    manifest.find("MachineDeployment")["spec"]["replicas"] = 0
    first = manifest.text
    manifest.objects.remove(manifest.find("AzureClusterIdentity"))
    manifest.find("AzureCluster")["spec"]["identityRef"]["name"] = "SHARED"
    second = manifest.text.replace("demo", "other").replace("SHARED", "demo")
    azkube("apply", "-f", "-", "--yes", input=f"{first}---\n{second}")

    azkube("delete", "demo", "--yes")
    assert len(azkube.items("azureclusteridentities")) == 1
    azkube("delete", "other", "--yes")
    assert azkube.items("all") == []
