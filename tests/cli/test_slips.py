"""What a newcomer is told after a slip, or a habit from another tool."""

import pytest

from azkube.cli.options import Options


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("apply -f a --dry-run", "--dry-run: `azkube plan` shows what it would change"),
        ("create -f a", "-f: a manifest goes to `azkube apply -f FILE`"),
        ("apply a.yaml", "(a.yaml): put -f before each manifest"),
        ("delete cluster demo", "(demo): give one cluster's name, with no kind before it"),
        ("destroy", "'destroy': use `azkube delete`"),
        ("craete", "Did you mean 'create'?"),
        ("sandbox destroy", "No such command 'destroy'."),
        ("apply", "Error: give either -f with a manifest, or --plan with a saved plan"),
        ("get -o wide", "'-o': 'wide' is not one of 'json', 'yaml'."),
    ],
)
def test_wrong_usage_names_the_right_way(azkube, words, said):
    assert azkube.run(*words.split(), "--sandbox", status=2).stderr.endswith(f"{said}\n")


def test_files_that_are_no_manifest_are_named_for_what_they_are(azkube):
    (azkube.folder / "saved").write_text('{\n  "kind": "azkube plan",\n  "format": 1\n}')
    (azkube.folder / "backup").mkdir()
    (azkube.folder / "backup" / "azkube-backup.yaml").write_text("[")
    (azkube.folder / "config").write_text("{apiVersion: v1, kind: Config}")

    told = azkube("plan", "-f", "saved", "-f", "backup", status=1).stderr
    assert "azkube apply --plan saved --sandbox" in told
    assert "azkube move --from-directory backup --sandbox" in told
    done = azkube("apply", "-f", "config")
    assert "Config of v1 is not a kind that azkube knows" in done.stderr
    assert done.stdout == "There was nothing new to store, and no cluster to build.\n"


def test_an_empty_list_points_to_the_sandbox_once_that_has_been_used(azkube):
    azkube.home.mkdir()
    (azkube.home / "sandbox.db").touch()
    assert "add --sandbox" in azkube.run("get").stderr


def test_a_command_suggested_in_the_sandbox_is_not_aimed_at_azure():
    said = "`azkube delete demo --orphan`, `azkube manager --sandbox` or `azkube check --explain a`"
    assert Options(sandbox=True).aimed(said) == said.replace("demo", "demo --sandbox")
    assert Options().aimed(said) == said
