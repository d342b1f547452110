"""The sandbox answers real, recorded requests as Azure did.

`pytest tests/sandbox/test_replay.py -rP` prints how many exchanges of each scenario match.
`replay/counts.txt` holds those numbers, and docs/sandbox.md their sums.
"""

import json
import re
from pathlib import Path

import pytest

from tests.sandbox.replay.allowances import LEFT_OUT
from tests.sandbox.replay.compare import Comparison
from tests.sandbox.replay.player import Player, recording
from tests.sandbox.replay.scenarios import REPLAYED
from tests.support.shared import CHECKOUT, shared

_ROWS = (Path(__file__).with_name("replay") / "counts.txt").read_text().splitlines()[1:]
COUNTS = {name: tuple(map(int, counts)) for name, *counts in map(str.split, _ROWS)}


@pytest.mark.parametrize("name", sorted(REPLAYED))
async def test_the_sandbox_answers_as_azure_did(azure, name):
    outcome = await Player(azure, name, REPLAYED[name]).play()
    counts = (outcome.matched, len(outcome.differing), len(outcome.skipped))
    print("replay {}: {} match, {} differ in a known way, {} not sent".format(name, *counts))  # noqa: T201
    assert outcome.mismatches == {}, json.dumps(outcome.mismatches, indent=1)
    assert outcome.matched or outcome.differing
    assert counts == COUNTS[name]
    assert set().union(*outcome.differing.values()) == set(REPLAYED[name].known)


def test_the_docs_say_how_many_exchanges_match():
    assert COUNTS.keys() == REPLAYED.keys()
    sums = [sum(column) for column in zip(*COUNTS.values(), strict=True)]
    table = (CHECKOUT / "docs" / "sandbox.md").read_text().partition("| Exchanges | Count |")[2]
    table = table.partition("\n\n")[0]
    assert re.findall(r"\| ([\d,]+) \|", table) == [f"{n:,}" for n in (*sums, sum(sums))]
    assert f"in {len(COUNTS)} recordings" in table


def test_every_recording_is_replayed():
    names = {path.stem for path in shared("azure", "recordings").glob("*.jsonl")} - {"errors"}
    assert names == REPLAYED.keys()


def test_azkube_reads_no_field_that_the_sandbox_leaves_out():
    packages = (CHECKOUT / "src" / "azkube" / name for name in ("arm", "provider"))
    # replies.py names the fields that are dropped from a reply, unread.
    paths = [path for each in packages for path in each.rglob("*.py") if path.name != "replies.py"]
    source = "".join(path.read_text() for path in paths)
    names = [name for names in LEFT_OUT.values() for name in names.split() if "." not in name]
    assert [name for name in names if re.search(rf'[".]{name}[".]', source)] == []


@pytest.mark.parametrize(
    "spoil",
    [
        lambda body: body["properties"].pop("addressPrefix"),
        lambda body: body["properties"].update(addressPrefix="10.9.0.0/24"),
        lambda body: body["properties"].update(invented=True),
        lambda body: body.pop("etag"),
    ],
)
def test_the_comparison_notices_a_missing_changed_or_invented_field(spoil):
    exchange, body = recording("cpa-subnet")[5], recording("cpa-subnet")[5]["response"]
    assert Comparison(exchange, {}).differences(200, {}, body) == []
    spoil(body)
    assert len(Comparison(exchange, {}).differences(200, {}, body)) == 1
