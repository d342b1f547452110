import base64
import json
import signal
from types import SimpleNamespace

import pytest

from azkube.api.errors import UserError
from azkube.operations import plan_file
from azkube.store.home import SqliteHome
from tests.plan.outsider import net_changes, planned_changes, snapshot
from tests.support.scenarios import interrupt, of_type

SECRET = "correct-horse-battery"


def test_a_plan_from_standard_input_and_variables_applies_once_and_shows_no_secret(built, draft):
    draft.add("Secret", "password", stringData={"value": "${PASSWORD}"})
    draft.add_workers("demo-md-1")
    draft.template("KubeadmConfigTemplate", "demo-md-1")["preKubeadmCommands"] = ["use ${PASSWORD}"]
    script = {"name": "CustomScript", "publisher": "Microsoft.Azure.Extensions", "version": "2.1"}
    draft.template("AzureMachineTemplate", "demo-md-1")["vmExtensions"] = [
        script | {"settings": {"commandToExecute": "use ${PASSWORD}"}}
    ]
    plan = draft.plan(built, "--out", "saved", env={"PASSWORD": SECRET})

    file = built.folder / "saved"
    header = json.loads(file.read_text())
    assert file.stat().st_mode & 0o777 == 0o600
    assert SECRET.encode() not in base64.b64decode(header.pop("sealed"))
    assert header.keys() == {"kind", "format", "azkube", "target"}
    assert SECRET not in json.dumps(plan)

    changed = built("apply", "--plan", "saved", env={"PASSWORD": "another"}, status=1).stderr
    assert "the variable PASSWORD has another value" in changed
    built("apply", "--plan", "saved")
    (extension,) = of_type(built, "extensions")
    assert built.arm.get(extension)["properties"]["settings"]["commandToExecute"].endswith(SECRET)
    assert "applied already" in built("apply", "--plan", "saved", status=1).stderr


def test_a_stale_plan_is_refused_by_naming_what_has_changed(built, draft):
    def refusal():
        written = len(built.writes())
        result = built("apply", "--plan", "saved", status=1)
        assert len(built.writes()) == written
        return result.stderr

    draft.spec("AzureCluster")["networkSpec"]["vnet"]["tags"] = {"team": "blue"}
    manifest, planned = built.folder / "c.yaml", draft.text
    manifest.write_text(planned)
    built("plan", "-f", "c.yaml", "--out", "saved")

    manifest.write_text(planned.replace("blue", "red"))
    assert f"the manifest has changed since it was made\n  cause: {manifest}" in refusal()

    manifest.unlink()
    table = of_type(built, "routeTables")[0]
    body = built.arm.get(table)
    built.arm.put(table, body | {"tags": body["tags"] | {"Name": "mine"}})
    assert body["name"] in refusal().partition("Azure has changed")[2]

    built("apply", "-f", "-", "--yes", input=planned.replace("blue", "green"))
    assert "AzureCluster/demo" in refusal().partition("the stored state has changed")[2]


def test_a_plan_holds_only_for_its_target_its_home_and_as_it_was_saved(azkube, draft):
    draft.run(azkube, "plan", "--out", "saved")
    file = azkube.folder / "saved"
    text = file.read_text()

    assert "a plan for the sandbox" in azkube.run("apply", "--plan", file, status=1).stderr
    assert "plan.key" in azkube.other_home()("apply", "--plan", file, status=1).stderr
    file.write_text(text.replace("the sandbox", "Azure"))
    assert "a plan for Azure" in azkube("apply", "--plan", file, status=1).stderr
    assert "altered" in azkube.run("apply", "--plan", file, status=1).stderr
    file.write_text(text.replace('"format": 1', '"format": 2'))
    assert "format 2" in azkube("apply", "--plan", file, status=1).stderr
    file.write_text(draft.text)
    assert "not a saved plan" in azkube("apply", "--plan", file, status=1).stderr
    draft.run(azkube, "plan", "--out", file, status=1)
    assert file.read_text() == draft.text
    azkube("apply", "--plan", file, "--prune", status=2)
    assert azkube.writes() == []


def test_a_plan_of_another_release_is_refused(tmp_path, monkeypatch):
    file, state = tmp_path / "saved", tmp_path / "state.db"
    target = SimpleNamespace(name="Azure", state=state, home=SqliteHome(state))
    with monkeypatch.context() as earlier:
        earlier.setattr(plan_file, "__version__", "0.0.1")
        plan_file.write(file, target, {})

    with pytest.raises(UserError) as refusal:
        plan_file.read(file, target)

    assert "azkube 0.0.1 made it" in refusal.value.cause


@pytest.mark.thorough
def test_an_interrupted_plan_is_finished_by_the_same_command(azkube, draft):
    plan = draft.plan(azkube, "--out", "saved")
    assert interrupt(azkube, azkube.spawn("apply", "--plan", "saved"), signal.SIGTERM, writes=4)
    assert "the rest of it" in azkube("apply", "--plan", "saved").stderr
    assert net_changes({}, snapshot(azkube)) == planned_changes(plan)
