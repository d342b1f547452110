"""A cluster that the real Terraform and azurerm built in the sandbox changes hands."""

import json
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import TOOLS, program

PATIENT = ("--yes", "--timeout", "100s")
PREFIX = TOOLS / "terraform"


@pytest.fixture
def terraform(azkube):
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        pytest.skip("the pinned azurerm provider is for linux-64")
    path = program("terraform", PREFIX / "bin")
    sandbox, settings = azkube.arm.env, azkube.folder / "terraformrc"
    mirror = json.dumps(str(PREFIX / "plugins"))
    settings.write_text(f"provider_installation {{\n filesystem_mirror {{ path = {mirror} }}\n}}\n")
    account = ("TENANT_ID", "SUBSCRIPTION_ID", "CLIENT_ID", "CLIENT_SECRET")
    env = {f"ARM_{name}": sandbox[f"AZURE_{name}"] for name in account} | {
        "HOME": str(azkube.folder),
        "SSL_CERT_FILE": sandbox["SSL_CERT_FILE"],
        "ARM_METADATA_HOSTNAME": azkube.arm.endpoint.removeprefix("https://"),
        "ARM_USE_CLI": "false",
        "ARM_USE_MSI": "false",
        "ARM_PROVIDER_ENHANCED_VALIDATION": "false",
        "CHECKPOINT_DISABLE": "1",
        "TF_CLI_CONFIG_FILE": str(settings),
    }

    def run(*arguments):
        done = subprocess.run(
            [path, *arguments],
            env=env,
            cwd=azkube.folder,
            capture_output=True,
            text=True,
            timeout=200,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def planned(terraform):
    terraform("plan", "-out=plan")
    changes = json.loads(terraform("show", "-json", "plan"))["resource_changes"]
    return {c["address"]: c["change"] for c in changes if c["change"]["actions"] != ["no-op"]}


def differing(before, after):
    return {key for key in before | after if before.get(key) != after.get(key)}


@pytest.mark.long
def test_a_cluster_on_a_retired_version_is_imported_scaled_and_let_go_by_terraform(
    azkube, terraform
):
    # Terraform waits 20 seconds after it has made a group.
    azkube.arm.put(f"{azkube.arm.subscription}/resourceGroups/shop", {"location": "eastus"})
    config = Path(shutil.copy(Path(__file__).with_name("shop.tf"), azkube.folder))
    terraform("init")
    terraform("apply", "-auto-approve")
    azkube("sandbox", "retire", "1.33")

    imported = azkube("import", "--terraform", "terraform.tfstate")
    manifest = imported.stdout
    assert azkube("import", "--terraform", "-", input=terraform("show", "-json")).stdout == manifest
    plan = azkube("plan", "--adopt", "-f", "-", input=manifest).stdout
    assert "0 to create, 1 to update, 0 to replace, 0 to delete" in plan
    assert all(line.strip().startswith("tags.") for line in plan.splitlines() if "->" in line)
    azkube("apply", "--adopt", "-f", "-", *PATIENT, input=manifest)
    azkube("scale", "shop", "--pool", "default", "--replicas", 5, *PATIENT)
    (table,) = (id for id in azkube.resources() if id.split("/")[-2] == "routeTables")
    assert len(azkube.arm.get(table)["properties"]["routes"]) == 5

    (change,) = planned(terraform).values()
    assert differing(change["before"], change["after"]) == {"tags", "default_node_pool"}
    pools = (change[side]["default_node_pool"][0] for side in ("before", "after"))
    assert differing(*pools) == {"node_count"}

    network = config.read_text().partition('resource "azurerm_kubernetes_cluster"')[0]
    said = imported.stderr
    config.write_text(network + said[said.index("removed {") : said.rindex("}") + 1] + "\n")
    assert [change["actions"] for change in planned(terraform).values()] == [["forget"]] * 2
