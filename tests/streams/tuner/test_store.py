"""The tuner's memory on real Redis."""

import pytest

from rerank.tuning.entries import Entries
from schemas.settings import Settings
from streams.errors import UserError
from streams.redis_link import RedisLink
from streams.tuner.store import Store
from tests.support.tuning import reward


@pytest.fixture
async def opened(servers, namespace):
    settings = Settings(namespace=namespace, redis=servers.redis)
    async with RedisLink.open(settings, patient=False) as link:
        yield Store(settings, link), link.redis


async def test_the_highest_version_is_kept_and_settled_days_are_deleted(opened, namespace):
    store, redis = opened
    for version, clicks in ((2**60 + 1, 1), (2**60 + 2, 7), (2**60, 2), (2**32 - 1, 3)):
        entries = Entries(Settings().tuning)
        for user in range(200):
            entries.add(reward(user, 5 + user % 2, version=version, clicks=clicks))
        await store.keep(entries)
    assert await store.open_days("default", settled=4, newest=5) == {5: 100}
    assert (await store.sums("default", 6)).generations[0].moments[1, 0].sum() == 700
    assert await store.open_days("default", settled=6, newest=9) == {}
    assert [key async for key in redis.scan_iter(f"{namespace}:*", count=10_000)] == []


async def test_of_two_tuners_that_decide_at_once_only_one_is_saved(opened):
    store, _ = opened
    (first, loaded), (second, _) = await store.load("default"), await store.load("default")
    first.reason, second.reason = "first", "second"
    assert [await store.save(first, loaded), await store.save(second, loaded)] == [True, False]
    assert (await store.load("default"))[0].reason == "first"


async def test_an_unreadable_state_is_named_and_left_alone(opened, namespace):
    store, redis = opened
    await redis.set(f"{namespace}:tuning:state:default", b'{"format": 2}')
    with pytest.raises(UserError, match="tuning:state:default: format 2 is newer"):
        await store.load("default")
