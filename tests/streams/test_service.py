import asyncio
from contextlib import suppress

import pytest

from streams.service import together


async def test_a_failure_stops_a_part_that_swallows_a_cancellation_and_lets_the_main_one_clean_up():
    cleaned = []

    async def main():
        try:
            await asyncio.Future()
        finally:
            await asyncio.sleep(0.3)
            cleaned.append(True)

    async def stubborn():
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        await asyncio.Future()

    async def failing():
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        await asyncio.wait_for(together(main(), stubborn(), failing()), 20)
    assert cleaned
