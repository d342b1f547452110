"""Online checks as a whole: credentials, rights, what cannot be known, and what they cover."""

import pytest
import yaml

from azkube.api.kinds import find_kind
from azkube.manifest.dump import dump
from tests.support.azkube import azkube
from tests.support.online import (
    IDENTITIES,
    LOCATION,
    SHARED,
    SUBSCRIPTION,
    apply,
    check,
    cluster,
    online,
    using,
    verdicts,
)
from tests.support.scenarios import template_arguments
from tests.support.shared import shared

__all__ = ["azkube"]

GALLERY = "ClusterAPI-f72ceb4f-5159-4c26-a0fe-2ea738f0d019/capi-ubun2-2404"
SYSTEM = {"identity": "SystemAssigned"}


def configure(azkube, **settings):
    azkube.start_sandbox()
    azkube.sandbox.configure(settings)


def grant(azkube, *roles):
    azkube.start_sandbox()
    configure(azkube, principals={azkube.sandbox.info().client_id: {"roles": list(roles)}})


def test_r18_one_run_reports_all_that_only_azure_knows_and_nothing_is_written(azkube):
    grant(azkube, {"role": "Contributor"})
    unfit = {
        "vmSize": "Standard_A2_v2",
        "networkInterfaces": [{"acceleratedNetworking": True}],
        "osDisk": {
            "osType": "Linux",
            "cachingType": "ReadOnly",
            "diffDiskSettings": {"option": "Local"},
        },
    }
    objects = cluster("one", version="v1.33.99", vm=unfit | SYSTEM)
    objects += cluster("two", vm=using(f"{IDENTITIES}/lost"))

    found, said = check(azkube, objects), apply(azkube, objects, status=1)

    assert {(each["rule"], each["name"], each["field"].rpartition(".")[2]) for each in found} == {
        ("no-image-for-version", "one", "version"),
        ("size-unfit-for-network", "one", "acceleratedNetworking"),
        ("size-unfit-for-disks", "one", "diffDiskSettings"),
        ("cannot-assign-roles", "one", "identity"),
        ("missing-identity", "two", "providerID"),
    }
    assert all(each["severity"] == "error" and each["rule"] in said for each in found)
    assert azkube.writes() == azkube.items("clusters") == []


def test_upstreams_template_is_told_of_its_missing_image_and_identity(azkube):
    configure(azkube, images={GALLERY: ["1.32.1", "1.33.2", "1.33.7", "1.35.0"]})

    said = azkube(
        "check",
        *template_arguments(),
        "-o",
        "json",
        env={"KUBERNETES_VERSION": "v1.33.5"},
        status=1,
    )

    found = {each["rule"]: each for each in online(said.json())}
    assert found.keys() == {"no-image-for-version", "missing-identity"}
    assert "v1.33.2, v1.33.7" in found["no-image-for-version"]["fix"]
    assert "nor does its resource group capz-ci" in found["missing-identity"]["message"]
    assert "CI_RG=demo" in found["missing-identity"]["fix"]
    assert azkube.writes() == []


@pytest.mark.parametrize(
    ("rule", "settings", "roles", "vm", "words"),
    [
        (
            "unusable-subscription",
            {"missingSubscriptions": [SUBSCRIPTION[-36:]]},
            "Owner",
            {},
            "SubscriptionNotFound",
        ),
        (
            "provider-not-registered",
            {"unregisteredProviders": ["Microsoft.Network"]},
            "Owner",
            {},
            "MissingSubscriptionRegistration",
        ),
        (
            "feature-not-registered",
            {"unregisteredFeatures": ["Microsoft.Compute/EncryptionAtHost"]},
            "Owner",
            {"securityProfile": {"encryptionAtHost": True}},
            "feature is not enabled",
        ),
        ("cannot-assign-roles", {}, "Contributor", SYSTEM, "AuthorizationFailed"),
        (
            "missing-permission",
            {},
            {"actions": ["*"], "notActions": ["microsoft.network/load*/write"]},
            {},
            "AuthorizationFailed",
        ),
        (
            "missing-permission",
            {},
            {"actions": ["*"], "notActions": ["*/assign/action"]},
            using(f"{IDENTITIES}/nodes"),
            "LinkedAuthorizationFailed",
        ),
    ],
)
def test_what_the_subscription_forbids_is_found_and_refused_alike(
    azkube, rule, settings, roles, vm, words
):
    for id in (SHARED, f"{IDENTITIES}/nodes"):
        azkube.arm.put(id, {"location": LOCATION})
    grant(azkube, roles if isinstance(roles, dict) else {"role": roles})
    configure(azkube, **settings)

    assert verdicts(check(azkube, cluster("demo", vm=vm))) == [(rule, "error")]
    assert words in apply(azkube, cluster("demo", vm=vm), "--skip-checks", status=1)


def test_a_reader_is_only_warned_until_it_applies_and_a_role_on_the_group_is_enough(azkube):
    azkube.arm.put(f"{SUBSCRIPTION}/resourceGroups/inside", {"location": LOCATION})
    written = azkube.writes()
    grant(
        azkube,
        {"role": "Reader"},
        {"role": "Contributor", "scope": f"{SUBSCRIPTION}/resourceGroups/inside"},
    )
    outside = cluster("outside", vm=SYSTEM)

    assert verdicts(check(azkube, outside + cluster("inside"))) == [
        ("missing-permission", "warning")
    ]
    azkube("plan", "-f", "-", input=dump(outside))
    assert "missing-permission" in apply(azkube, outside, status=1)
    assert azkube.writes() == written


def test_what_may_not_be_looked_at_is_a_warning_that_it_was_not_checked(azkube):
    configure(
        azkube,
        rules=[
            {"path": "usages|permissions|/shared", "status": 403, "code": "AuthorizationFailed"}
        ],
    )

    (found,) = check(azkube, cluster("demo", vm=using(f"{IDENTITIES}/nodes")))

    assert (found["rule"], found["severity"]) == ("not-checked", "warning")
    assert all(rule in found["message"] for rule in ("missing-identity", "quota-exceeded"))


@pytest.mark.parametrize(
    ("path", "words"), [("/skus", "lists no VM size"), ("/virtualNetworks/", "not understood")]
)
def test_an_empty_or_strange_answer_is_a_warning_that_it_was_not_checked(azkube, path, words):
    configure(azkube, rules=[{"path": path, "status": 200, "code": "Strange"}])

    found = check(azkube, cluster("demo"))

    assert verdicts(found) == [("not-checked", "warning")]
    assert words in found[0]["message"]


def test_no_credential_or_network_is_a_warning_and_a_refused_credential_an_error(azkube):
    azkube.start_sandbox()
    env, text = azkube.sandbox.env(), dump(cluster("demo"))
    configure(azkube, principals={env["AZURE_CLIENT_ID"]: {"secret": "the-new-secret"}})

    def found(env, status):
        said = azkube.run("check", "-f", "-", "-o", "json", env=env, input=text, status=status)
        assert env.get("AZURE_CLIENT_SECRET", "?!") not in said.stdout
        return verdicts(online(said.json()))

    no_helm = ("addon-not-checked", "warning")
    assert found({}, 0) == [no_helm, ("not-checked", "warning")]
    assert found(env, 1) == [no_helm, ("cannot-sign-in", "error")]
    skipped = azkube.run("plan", "-f", "-", "--skip-checks", env=env, input=text, status=1)
    assert "AADSTS7000215" in skipped.stderr
    azkube.sandbox.stop()
    assert found(env, 0) == [no_helm, ("not-checked", "warning")]


def test_quota_is_for_all_clusters_together_and_a_running_one_is_judged_only_on_changes(azkube):
    configure(azkube, quotas={"cores": 2})
    one = cluster("one")
    assert verdicts(check(azkube, one + cluster("two"))) == [("quota-exceeded", "error")]
    assert "no-quota-for-surge" in apply(azkube, one)
    assert verdicts(check(azkube, one)) == [("no-quota-for-surge", "warning")]

    configure(azkube, images={GALLERY: ["1.35.0"]}, quotas={"cores": 0})
    before = len(azkube.calls())
    apply(azkube, one)
    asked = " ".join(call["path"] for call in azkube.calls()[before:])
    assert not any(word in asked for word in ("usages", "permissions", "Galleries"))

    said = apply(azkube, cluster("one", replicas=3), status=1)
    assert "needs 4 more vCPUs" in said
    assert "no-image-for-version" in said


@pytest.mark.parametrize(
    ("case", "kind"), [("aks", "AzureManagedMachinePool"), ("pool", "AzureMachinePool")]
)
def test_pools_are_judged_and_a_kind_that_does_not_run_is_only_noted(azkube, case, kind):
    configure(azkube, sizes={"Standard_D4s_v3": None})
    objects = list(yaml.safe_load_all(shared("cases", f"base-{case}.yaml").read_text()))

    report = azkube("check", "-f", "-", "-o", "json", input=dump(objects), status=1).json()

    assert ("size-not-offered", kind) in {(each["rule"], each["kind"]) for each in online(report)}
    refusals = {e["severity"] for e in report["findings"] if e["rule"] == "unsupported-kind"}
    assert refusals == (set() if find_kind(kind).runs else {"note"})
