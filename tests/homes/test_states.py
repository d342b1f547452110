import pytest

from azkube.api.cluster import Cluster
from azkube.api.errors import TransientError, UserError
from azkube.core.contract import Provided
from azkube.operations.tree import State, state_of
from azkube.runtime.clock import Clock, Timing
from azkube.runtime.controller import Context, Controller, Done, Waiting
from azkube.runtime.objects import Objects
from azkube.runtime.step import step_at
from azkube.store.protocol import Key
from azkube.store.sqlite import SqliteStore
from tests.store.things import cluster

QUOTA = UserError("no quota", fix="raise it", reason="QuotaExceeded")


@pytest.mark.parametrize(
    ("conditions", "state"),
    [
        ({"Available": "True"}, State.READY),
        ({"Available": "False"}, State.WAITING),
        ({"Available": "True", "Ready": "False"}, State.WAITING),
    ],
)
def test_upstreams_available_counts_only_where_there_is_no_ready(conditions, state):
    status = {"conditions": [{"type": name, "status": said} for name, said in conditions.items()]}
    assert state_of({"kind": "Cluster", "metadata": {"generation": 1}, "status": status}) is state


async def test_a_failure_is_told_from_a_wait_whatever_its_text_and_owners_repeat_it():
    results = [
        (UserError("no details", reason="Refused"), State.FAILED),
        (Waiting("Refused", str(QUOTA)), State.WAITING),
        (QUOTA, State.FAILED),
        (TransientError(str(QUOTA)), State.WAITING),
        (Done(), State.READY),
    ]
    part, owner = (Key("Cluster", "default", name) for name in ("part", "owner"))

    async def reconcile(obj, ctx):
        if obj.name == owner.name:
            return Provided(ctx.objects.body(part)).waiting() or Done()
        if isinstance(result, Exception):
            raise result
        return result

    async with SqliteStore(None) as store:
        for key in (part, owner):
            await store.create(cluster(key.name))
        ctx = Context(await Objects.open(store), Clock(), Timing(), print)
        for result, state in results:
            for key in (part, owner):
                await step_at(Controller(Cluster, reconcile), key, ctx)
                assert state_of(await store.get(key)) is state, (result, key)
        assert [each["type"] for each in (await store.get(part))["status"]["conditions"]] == [
            "Ready"
        ]


@pytest.mark.parametrize(
    "left_over", [[], [{"type": "Failed", "status": "False", "reason": "Old"}]]
)
@pytest.mark.parametrize(
    ("message", "state"), [(f"Machine/a: {QUOTA}", State.FAILED), ("booting", State.WAITING)]
)
def test_what_an_earlier_release_stored_still_reads_right(message, state, left_over):
    ready = {"type": "Ready", "status": "False", "reason": "QuotaExceeded", "message": message}
    body = {"metadata": {"generation": 1}, "status": {"conditions": [ready, *left_over]}}
    assert state_of(body) is state
