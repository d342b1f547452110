"""What a manager's controllers tell reaches the command that waits for them."""

import json

from azkube.operations.requests import Request, read_answer, write_answer
from azkube.runtime.cache import ClusterKey
from azkube.runtime.notices import LeftBehind
from azkube.runtime.objects import Objects
from azkube.runtime.report import Report


async def test_what_was_kept_arrives_as_a_value_and_as_text_for_earlier_releases():
    told = [LeftBehind("/subscriptions/s/a: b", "it is used"), "kept /subscriptions/s: just words"]
    async with Objects.scratch([]) as objects:
        cache, request = objects.cache, Request.new([ClusterKey("default", "demo")], 0.0)
        cache.record(request.key, await cache.store.create(request.to_json()))

        await write_answer(cache, request, Report(), told)

        assert [(type(each), each) for each in read_answer(cache, request)[1]] == [
            (LeftBehind, told[0]),
            (str, told[1]),
        ]
        answer = json.loads(cache.bodies[request.key]["data"]["answer"])
        assert answer["notices"] == ["kept /subscriptions/s/a: b: it is used", told[1]]
