"""Azure says no, or is having a bad day."""

import pytest

from tests.support.scenarios import SUBSCRIPTION, apply_template, is_ready, nodes, of_type

REFUSAL = "Resource 'demo-vnet' was disallowed by policy. " + "Ask the platform team. " * 100


def configure(azkube, **settings):
    azkube.start_sandbox()
    azkube.sandbox.configure(settings)


def test_a_permanent_error_ends_the_command_with_the_whole_message_and_the_field(azkube):
    rule = {"method": "PUT", "path": "virtualNetworks/demo-vnet$", "status": 403}
    configure(azkube, rules=[{**rule, "code": "RequestDisallowedByPolicy", "message": REFUSAL}])

    failed = apply_template(azkube, status=1)

    for shown in (failed.stderr, azkube("describe", "demo").stdout):
        assert REFUSAL.strip() in " ".join(shown.replace("│", " ").split())
        assert "RequestDisallowedByPolicy" in shown
        assert "AzureCluster/demo spec.networkSpec.vnet" in shown
    assert [call["status"] for call in azkube.writes()].count(403) == 1

    configure(azkube, rules=[])
    apply_template(azkube)


@pytest.mark.thorough
def test_throttling_paging_short_tokens_and_server_faults_pass_quietly(azkube, programs):
    def fault(method, path, status, code, **more):
        return {"method": method, "path": path, "status": status, "code": code, "times": 2, **more}

    rules = [
        fault("PUT", "publicIPAddresses", 429, "TooManyRequests", headers={"Retry-After": 1}),
        fault("GET", "operations", 429, "TooManyRequests"),
        fault("PUT", "virtualMachines", 500, "InternalServerError", when="after"),
        fault("GET", "networkInterfaces", 503, "ServiceUnavailable"),
    ]
    configure(azkube, rules=rules, pageSize=1, tokenLife=2, principalLag=30)

    result = apply_template(azkube)

    assert {429, 500, 503} <= {call["status"] for call in azkube.calls()}
    assert not [line for line in result.stderr.splitlines() if line.startswith("error")]
    assert [is_ready(node) for node in nodes(azkube, programs)] == [True] * 3
    assert len(of_type(azkube, "virtualMachines")) == 3


@pytest.mark.parametrize(("status", "code"), [(403, "AuthorizationFailed"), (500, "InternalError")])
def test_r01_a_refusal_or_a_fault_never_counts_as_gone(built, status, code):
    before = built.resources()
    configure(built, rules=[{"path": "resourceGroups/demo", "status": status, "code": code}])

    failed = built("delete", "demo", "--yes", "--timeout", "5s", status=1)

    assert code in failed.stderr
    assert built.resources() == before
    assert len(built.items("machines")) == 3


def test_r02b_a_cluster_in_a_subscription_that_never_existed_deletes_cleanly(azkube):
    configure(azkube, missingSubscriptions=[SUBSCRIPTION.split("/")[-1]])

    failed = apply_template(azkube, status=1)
    azkube("delete", "demo", "--yes")

    assert "SubscriptionNotFound" in failed.stderr
    assert "spec.subscriptionID" in failed.stderr
    assert azkube.items("clusters") == azkube.writes() == []


def test_r04a_a_vm_refused_for_quota_leaves_no_interface_in_a_backend_pool(azkube):
    message = "Operation could not be completed as it results in exceeding approved Total Regional "
    rule = {"method": "PUT", "path": "virtualMachines/", "status": 409}
    configure(
        azkube, rules=[{**rule, "code": "OperationNotAllowed", "message": message + "Cores quota."}]
    )

    failed = apply_template(azkube, status=1)

    assert "Total Regional Cores quota" in failed.stderr
    assert "AzureMachineTemplate/demo-control-plane spec.template.spec.vmSize" in failed.stderr
    (balancer,) = [azkube.arm.get(id) for id in of_type(azkube, "loadBalancers")]
    (pool,) = balancer["properties"]["backendAddressPools"]
    assert not pool["properties"].get("backendIPConfigurations")

    configure(azkube, rules=[])
    apply_template(azkube)
    assert len(of_type(azkube, "networkInterfaces")) == 3
