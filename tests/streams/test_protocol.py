"""Steps 1 to 3 on a real Redis, with the group's part played by hand."""

import asyncio
import json
import time

import pytest

from rerank.world import World
from schemas.messages import Record
from schemas.settings import Settings
from streams import user_admin
from streams.drafts import PENDING_CAP
from streams.errors import PartitionsLost
from streams.protocol import Processor
from streams.users import Users
from tests.support.messages import HOUR, T, event, ids, request, scored


class Worker:
    def __init__(self, settings, users):
        self.settings, self.users, self.committed = settings, users, {}
        self.processor = Processor(World(settings), users)
        self.after_reading = []

    async def confirm(self):
        if self.after_reading:
            await self.after_reading.pop()()

    async def run(self, *records):
        self.batch = await self.processor.process(records, self)
        outputs = [
            (output.topic.rpartition(".")[2], json.loads(output.value)) for output in self.batch.outputs
        ]
        return [[value for topic, value in outputs if topic == kind] for kind in ("feeds", "rewards")]

    def record(self, offset, message, partition=0, timestamp=None):
        topic = self.settings.topic("candidates" if "candidates" in message else "events")
        return Record(
            topic, partition, offset, timestamp or message["ts"], None, json.dumps(message).encode()
        )

    async def stored(self):
        return await user_admin.inspect(self.settings, "u", ["a"])


@pytest.fixture
async def pair(servers, namespace):
    settings = Settings(namespace=namespace, redis=servers.redis)
    async with Users.open(settings) as users:
        yield Worker(settings, users), Worker(settings, users)


async def test_a_redelivery_long_after_the_retry_window_sends_the_same_and_changes_nothing(pair):
    one, other = pair
    records = one.record(0, request(scored("abc"), k=1)), one.record(0, event("click", "a"))
    outputs = await one.run(*records)
    await other.run(other.record(0, request(scored("abc"), k=1, ts=T + 9 * 24 * HOUR), partition=1))
    before = await one.stored()
    assert await other.run(*records) == outputs
    assert await one.stored() == before


async def test_a_retry_after_its_commit_gets_the_same_feed_and_no_reward(pair):
    one, _ = pair
    listed = request(scored("abc"), k=1)
    feeds, _ = await one.run(one.record(0, listed))
    one.committed[one.settings.topic("candidates"), 0] = 1
    assert await one.run(one.record(1, listed)) == [feeds, []]
    assert (await one.stored())["records_pending"] == 1


async def test_a_served_request_retried_past_its_deadline_gets_its_feed(pair):
    one, _ = pair
    listed = request(scored("abc"))
    feeds, _ = await one.run(one.record(0, listed))
    assert await one.run(one.record(1, listed | {"deadline_ms": 1})) == [feeds, []]


async def test_a_deadline_may_have_a_fraction(pair):
    one, _ = pair
    lists = (request(scored("a"), deadline_ms=time.time() * 1000 + ms + 0.5) for ms in (HOUR, -HOUR))
    feeds, _ = await one.run(*(one.record(offset, listed) for offset, listed in enumerate(lists)))
    assert [feed.get("error") for feed in feeds] == [None, "expired"]


@pytest.mark.parametrize(("fault", "user"), [({"k": "ten"}, "u"), ({"user_id": ["u"]}, None)])
async def test_an_error_reply_carries_the_context_and_the_user(servers, namespace, fault, user):
    settings = Settings(namespace=namespace, redis=servers.redis, topics={"replies": ["replies"]})
    async with Users.open(settings) as users:
        one = Worker(settings, users)
        await one.run(one.record(0, request([], reply_topic="replies", context={"line": 7}) | fault))
    (reply,) = (output for output in one.batch.outputs if output.topic == "replies")
    feed = json.loads(reply.value)
    assert (feed["context"], feed["user_id"], reply.key) == ({"line": 7}, user, user and user.encode())
    assert feed["error"].startswith("invalid_field")


@pytest.mark.parametrize("timestamp", [-1, 2 * T])
async def test_a_wild_kafka_timestamp_gives_way_to_the_clock(pair, timestamp):
    one, _ = pair
    _, (reward,) = await one.run(one.record(0, event("click", "a", ts=None), timestamp=timestamp))
    assert reward["ts"] == pytest.approx(time.time() * 1000, abs=HOUR)


async def test_a_list_reaches_its_own_user_wherever_the_id_is_written(pair):
    one, _ = pair
    decoy = {"context": {"user_id": "other", "candidates": 1}}
    lists = decoy | request(scored("abc"), k=1), {"candidates": []} | request(scored("abc"), k=1)
    twice = one.record(2, request(scored("abc")))
    twice.value = twice.value[:-1] + b', "user_id": "other"}'
    feeds, _ = await one.run(one.record(0, lists[0]), one.record(1, lists[1]), twice)
    assert ([ids(feed) for feed in feeds], one.batch.causes) == ([["a"], ["b"]], ["invalid_field"])


async def test_a_topic_made_again_is_not_taken_for_a_redelivery(pair):
    one, _ = pair
    feeds = [(await one.run(one.record(0, request(scored("abc"), k=1))))[0][0] for _ in range(2)]
    assert [ids(feed) for feed in feeds] == [["a"], ["b"]]


async def test_a_conflict_is_redone_on_the_other_workers_value(pair):
    one, other = pair
    one.after_reading.append(lambda: other.run(other.record(0, event("hide", "a"))))
    (feed,), (reward,) = await one.run(one.record(0, request(scored("ab"))))
    assert (ids(feed), reward["impressions"], one.batch.notes) == (["b"], 1, ["conflict"])


async def test_a_long_run_gets_through_a_stream_of_single_clicks(pair):
    one, other = pair
    clicks = [other.record(offset, event("click", "z")) for offset in range(6)]
    one.after_reading += [lambda click=click: other.run(click) for click in clicks]
    feeds, rewards = await one.run(
        *(one.record(n, request(scored(range(99)), k=1)) for n in range(PENDING_CAP))
    )
    assert [ids(feed) for feed in feeds] == [[str(n)] for n in range(PENDING_CAP)]
    assert (rewards[-1]["clicks"], rewards[-1]["lists"], one.batch.commit_now) == (6, PENDING_CAP, True)


async def test_a_worker_that_lost_its_partitions_writes_nothing(pair):
    one, _ = pair

    async def lose():
        raise PartitionsLost

    one.after_reading.append(lose)
    with pytest.raises(PartitionsLost):
        await one.run(one.record(0, event("click", "a")))
    assert await one.users.read([one.users.key("u")]) == [None]


async def test_a_forgotten_user_is_not_brought_back_and_rewards_keep_rising(pair):
    one, _ = pair
    _, (before,) = await one.run(one.record(0, request(scored("ab"), k=1)))
    one.after_reading.append(lambda: user_admin.forget(one.settings, "u"))
    assert await one.run(one.record(0, event("click", "a"))) == [[], []]
    assert (await one.stored())["items"]["a"] == {
        "seen": False,
        "showings_since_click": 0,
        "clicked": False,
        "hidden": False,
    }
    await asyncio.sleep(0.01)
    (feed,), (after,) = await one.run(one.record(1, request(scored("ab")), timestamp=int(time.time() * 1000)))
    assert ids(feed) == ["a", "b"]
    assert after["version"] > before["version"]


async def test_a_key_of_another_redis_type_is_set_aside(pair):
    one, _ = pair
    key = one.users.key("u")
    await one.users.redis.rpush(key, "x")
    (feed,), _ = await one.run(one.record(0, request(scored("a"))))
    assert ids(feed) == ["a"]
    assert await one.users.redis.exists(one.users.aside_key(key))


async def test_a_value_lives_as_long_as_what_it_holds(pair):
    one, _ = pair
    days = []
    for offset, kind in enumerate(["click", "hide"]):
        await one.run(one.record(offset, event(kind, "a")))
        days.append(round(await one.users.redis.ttl(one.users.key("u")) / 86_400))
    await one.run(one.record(0, request([], user_id=None, request_id="r")))
    assert days == [30, 91]
    assert 590 < await one.users.redis.ttl(one.users.anonymous_key("r")) <= 600
