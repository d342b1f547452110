"""What is read once, and for how long."""

import asyncio
from itertools import count

from azkube.arm.snapshot import once, reading_once


async def test_an_answer_is_kept_only_within_and_a_missing_one_never():
    numbers = count()

    async def read():
        return [number] if (number := next(numbers)) else None

    with reading_once():
        assert await once("key", read) is None
        (await once("key", read)).append("a caller's edit")
        assert await once("key", read) == [1]
        outliving = [asyncio.create_task(once("key", read)) for _ in range(2)]
    assert await asyncio.gather(*outliving) == [[2], [3]]
    assert await once("key", read) == [4]
