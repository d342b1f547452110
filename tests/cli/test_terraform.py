"""A cluster that the real Terraform and azurerm built in the sandbox changes hands."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.terraform import HAS_PROVIDER, NO_PROVIDER, terraform_for

PATIENT = ("--yes", "--timeout", "100s")


@pytest.fixture
def terraform(azkube):
    if not HAS_PROVIDER:
        pytest.skip(NO_PROVIDER)
    return terraform_for(azkube)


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
