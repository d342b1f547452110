import base64
import json

import pytest
import yaml
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from azkube.api.errors import UserError
from azkube.operations.account import find_account
from azkube.operations.choices import Choices

KEY = ed25519.Ed25519PrivateKey.generate()
PRIVATE = KEY.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.OpenSSH, forms.NoEncryption())


def openssh(key):
    return (
        key.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH).decode()
    )


def specs(result, kind):
    return [each["spec"] for each in yaml.safe_load_all(result.stdout) if each["kind"] == kind]


def ssh_rule(result):
    subnet = specs(result, "AzureCluster")[0]["networkSpec"]["subnets"][0]
    (rule,) = (r for r in subnet["securityGroup"]["securityRules"] if r["destinationPorts"] == "22")
    return rule


def test_with_no_account_the_fall_backs_are_stated_and_add_ons_are_printed(azkube):
    result = azkube.run("generate", "no")
    assert specs(result, "KubeadmControlPlane")[0]["version"] in result.stderr
    assert "no subscription" in result.stderr
    assert specs(result, "AzureCluster")[0]["resourceGroup"] == "no"  # Not YAML's false.
    charts = {spec["chartName"] for spec in specs(result, "HelmChartProxy")}
    assert charts == {"cloud-provider-azure", "tigera-operator", "azuredisk-csi-driver"}


def test_a_key_opens_no_port_until_a_range_is_given(azkube):
    (azkube.folder / "id.pub").write_text(openssh(KEY) + " me@${HOST}\n")
    closed = azkube.run("generate", "demo", "--ssh-key", "~/id.pub")
    opened = azkube.run("generate", "demo", "--ssh-key", openssh(KEY), "--ssh-from", "203.0.113.7")

    assert ssh_rule(closed)["source"] == "VirtualNetwork"
    assert ssh_rule(opened)["sources"] == ["203.0.113.7/32"]
    keys = [s["template"]["spec"]["sshPublicKey"] for s in specs(closed, "AzureMachineTemplate")]
    assert [base64.b64decode(key).decode() for key in keys] == [openssh(KEY) + " me@${HOST}"] * 2


@pytest.mark.parametrize("form", ["text", "file", "body only"])
def test_a_private_key_is_refused_and_never_repeated(tmp_path, form):
    lines = PRIVATE.decode().splitlines()
    (tmp_path / "id").write_bytes(PRIVATE)
    given = {"text": PRIVATE.decode(), "file": tmp_path / "id", "body only": "".join(lines[1:-1])}
    with pytest.raises(UserError, match="--ssh-key") as refusal:
        Choices("demo", ssh_key=str(given[form])).checked()
    assert not any(line in str(refusal.value) for line in lines[1:-1])


@pytest.mark.parametrize(
    ("choice", "said"),
    [
        ({"name": "Demo_1"}, "cluster name"),
        ({"name": "demo\n"}, "cluster name"),
        ({"resource_group": "a/b"}, "resource group"),
        ({"version": "1.34"}, "three parts"),
        ({"control_plane_count": 2}, "odd number"),
        ({"node_count": "many"}, "whole number"),
        ({"ssh_from": ["10.0.0.0/8"]}, "add --ssh-key"),
        ({"ssh_key": openssh(KEY), "ssh_from": ["everyone"]}, "address range"),
        ({"ssh_key": openssh(ec.generate_private_key(ec.SECP256R1()))}, "does not accept"),
    ],
)
def test_a_bad_choice_is_named(choice, said):
    with pytest.raises(UserError, match=said):
        Choices(**{"name": "demo", **choice}).checked()


def test_the_account_comes_from_the_flag_then_variables_then_az(tmp_path):
    first, second = (f"00000000-0000-0000-0000-00000000000{digit}" for digit in "12")
    government = {"name": "Gov", "environmentName": "AzureUSGovernment"}
    subscriptions = [
        {"id": first, "tenantId": "one", "isDefault": True},
        {"id": second, "tenantId": "two", **government},
    ]
    profile = json.dumps({"subscriptions": subscriptions})
    (tmp_path / "azureProfile.json").write_text(profile, encoding="utf-8-sig")
    az = {"AZURE_CONFIG_DIR": str(tmp_path)}

    assert find_account(az).subscription == first
    assert find_account(az | {"AZURE_SUBSCRIPTION_ID": second}).tenant == "two"
    named = find_account(az | {"AZURE_SUBSCRIPTION_ID": first}, "gov")
    assert (named.subscription, named.cloud) == (second, "AzureUSGovernmentCloud")


def test_a_template_is_filled_from_options_then_the_environment_then_the_env_file(azkube):
    (azkube.folder / "values.env").write_text("CLUSTER_NAME=file\nA=file\nB=file\n")
    template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${CLUSTER_NAME}\ndata:\n"
    template += "  a: ${A}\n  b: ${B}\n  location: ${AZURE_LOCATION}\n"
    arguments = ["demo", "--from", "-", "--env-file", "values.env", "-l", "West Europe"]
    result = azkube.run("generate", *arguments, "-o", "json", input=template, env={"B": "env"})

    (filled,) = result.json()["items"]
    assert filled["metadata"]["name"] == "demo"
    assert filled["data"] == {"a": "file", "b": "env", "location": "westeurope"}
