"""A secret that someone put in free text stays out of an imported manifest."""

import json

import pytest

from azkube.manifest.dump import dump
from azkube.manifest.load import Source
from azkube.operations.importing.from_terraform import from_terraform
from tests.importing.states import SECRET, cluster, pool, shown, state_file
from tests.importing.test_manifests import ACCOUNT, CLUSTER, alone, imported_from, spec


def tags_of(imported):
    return spec(imported, "AzureManagedControlPlane", "shop").get("additionalTags")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("note", SECRET),
        ("note", f"sign in with {SECRET}."),
        (SECRET, "on"),
        ("DB_Password", "hunter2"),
        ("storage", "AccountName=a;AccountKey=hunter2"),
        ("db", "postgres://me:hunter2@db.test/shop"),
        ("backup", "https://a.test/c?sv=1&sig=hunter2"),
        ("repo", "ghp_" + "hunter2" * 5),
        ("app", "abc8Q~" + "hunter2" * 5),
    ],
    ids=range(9),
)
def test_a_secret_in_a_tag_or_label_is_left_out_and_listed(name, value):
    texts = {name: value, "team": "till"}
    imported = alone(tags=texts, default_node_pool=[pool("default", tags=texts, node_labels=texts)])
    assert tags_of(imported) == {"team": "till"}
    assert sum("seems to hold a secret" in each for each in imported.unexpressed) == 3
    said = dump(imported.items) + str(imported.unexpressed)
    assert SECRET not in said
    assert "hunter2" not in said


def test_ordinary_tags_stay():
    tags = {"secret": "false", "cost-key": "4711", "repo": "https://git.test/a/b", "empty": ""}
    tags |= {"commit": "0123abcd" * 5, "owner": "me@shop.test", "vault": cluster()["id"]}
    assert tags_of(alone(tags=tags)) == tags


def test_what_terraform_calls_sensitive_is_left_out_in_every_format():
    tags = {"a": "from-a-variable", "b": "an-output", "c": "generated", "team": "till"}
    resources = [
        ("", CLUSTER, "this", {None: cluster(tags=tags)}),
        ("", "random_password", "db", {None: {"result": "generated"}}),
    ]
    outputs = {"b": {"value": "an-output", "sensitive": True}, "team": {"value": "till"}}
    stored = json.loads(state_file(resources)) | {"outputs": outputs}
    path = [{"type": "get_attr", "value": "tags"}, {"type": "index", "value": {"value": "a"}}]
    stored["resources"][0]["instances"][0]["sensitive_attributes"] = [path]
    show = json.loads(shown(resources))
    show["values"]["outputs"] = outputs
    plan = {
        "format_version": "1.2",
        "prior_state": json.loads(json.dumps(show)),
        "variables": {"a": {"value": "from-a-variable"}},
        "configuration": {"root_module": {"variables": {"a": {"sensitive": True}}}},
    }
    show["values"]["root_module"]["resources"][0]["sensitive_values"] = {"tags": {"a": True}}
    for document in (stored, show, plan):
        imported = from_terraform(Source("state", json.dumps(document)), ACCOUNT)
        assert tags_of(imported) == {"team": "till"}


def test_an_extension_is_listed_and_none_of_its_settings_shown():
    extension = {"cluster_id": cluster()["id"].lower(), "configuration_settings": {"a": SECRET}}
    imported = imported_from(
        ("", CLUSTER, "this", {None: cluster()}),
        ("", f"{CLUSTER}_extension", "flux", {None: extension}),
        ("", "azurerm_role_assignment", "ops", {None: {"scope": cluster()["id"]}}),
    )
    assert imported.unexpressed.count(f"{CLUSTER}_extension.flux") == 1
    assert imported.terraform.endswith("_extension.flux\n#   azurerm_role_assignment.ops")
    assert SECRET not in dump(imported.items)
