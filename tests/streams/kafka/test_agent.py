import asyncio
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import pytest
from confluent_kafka import Consumer, TopicPartition

from streams.errors import PartitionsLost
from streams.kafka import clients
from streams.kafka.agent import run_agent
from streams.kafka.group import joined, workers_group
from streams.kafka.identity import identify
from streams.kafka.sender import Sender
from tests.support.broker import eventually


@asynccontextmanager
async def agent(settings, handle):
    name = workers_group(settings)
    async with (
        clients.client(settings, [settings.topic("feeds")]) as client,
        joined(settings, name, [settings.topic("candidates")]) as group,
    ):
        sender = Sender(client, "none")
        task = asyncio.create_task(run_agent(name, group, handle, sender))
        try:
            yield SimpleNamespace(task=task, group=group, sender=sender, client=client)
        finally:
            if task.cancel():
                with suppress(asyncio.CancelledError):
                    await task


def collecting(values):
    async def handle(records, group):
        values.extend(record.value for record in records)

    return handle


def echoing(topic, commit_now=False):
    async def handle(records, group):
        outputs = [
            SimpleNamespace(topic=topic, key=None, value=r.value, partition=None, headers=()) for r in records
        ]
        return SimpleNamespace(outputs=outputs, commit_now=commit_now)

    return handle


def rarely_committing(settings):
    return settings.model_copy(update={"worker": settings.worker.model_copy(update={"commit_seconds": 999})})


async def test_a_failing_handler_ends_the_agent_and_its_record_comes_again(settings, broker):
    async def fail(records, group):
        raise ZeroDivisionError

    broker.create("candidates")
    broker.send("candidates", [b"a"])
    async with agent(settings, fail) as running:
        with pytest.raises(ZeroDivisionError):
            await asyncio.wait_for(running.task, 60)
    assert broker.committed() == 0

    async with agent(settings, collecting(values := [])):
        assert await eventually(lambda: values) == [b"a"]


async def test_a_dropped_batch_comes_again_before_what_follows(settings, broker):
    values = []

    async def drop_the_first(records, group):
        values.extend(record.value for record in records)
        if len(values) == 1:
            broker.send("candidates", [b"b"])
            raise PartitionsLost

    broker.create("candidates")
    broker.send("candidates", [b"a"])
    async with agent(settings, drop_the_first):
        await eventually(lambda: broker.committed() == 2)
    assert values == [b"a", b"a", b"b"]


async def test_a_rejected_send_is_kept_and_not_committed_until_it_is_accepted(settings, broker):
    broker.create("candidates")
    broker.create("feeds", cleanup_policy="compact")  # It refuses records with no key.
    broker.send("candidates", [b"a"])
    async with agent(settings, echoing(broker.name("feeds"))) as running:
        await eventually(lambda: running.sender.outage.active)
        await running.group.commit()
        assert broker.committed() == 0

        broker.delete("feeds")
        broker.create("feeds")
        await eventually(lambda: broker.committed() == 1)
    assert [record.value() for record in broker.read("feeds")] == [b"a"]


async def test_a_handler_can_ask_for_a_commit_at_once(settings, broker):
    broker.create("candidates")
    broker.create("feeds")
    broker.send("candidates", [b"a"])
    async with agent(rarely_committing(settings), echoing(broker.name("feeds"), commit_now=True)) as running:
        assert await eventually(lambda: running.group.committed) == {(broker.name("candidates"), 0): 1}


async def test_members_that_join_and_leave_repeat_nothing(settings, broker):
    settings, first, second = rarely_committing(settings), [], []
    broker.create("candidates", 2)

    async def send_round(number):
        for partition in range(2):
            broker.send("candidates", [b"%d-%d" % (number, partition)], partition=partition)
        await eventually(lambda: len(first) + len(second) >= 2 * number)

    async with agent(settings, collecting(first)):
        await send_round(1)
        async with agent(settings, collecting(second)) as other:
            await eventually(lambda: other.group.member)
            await send_round(2)
        await send_round(3)
    assert (len(first), len(second), len({*first, *second})) == (5, 1, 6)
    assert broker.committed() == 6


async def test_partitions_are_merged_by_time_and_each_keeps_its_order(settings, broker):
    broker.create("candidates", 2)
    for partition, timestamp in [(0, 20), (0, 40), (0, 5), (1, 10), (1, 30)]:
        broker.send("candidates", [b"%d" % timestamp], partition=partition, timestamp=timestamp)
    async with agent(settings, collecting(values := [])):
        await eventually(lambda: len(values) == 5)
    assert values == [b"10", b"20", b"30", b"40", b"5"]


@pytest.mark.parametrize("refilled", [1, 5], ids=["shorter", "longer"])
async def test_a_topic_made_again_under_a_running_member_is_read_whole(settings, broker, refilled):
    broker.create("candidates")
    broker.send("candidates", [b"old"] * 3)
    async with agent(settings, collecting(values := [])) as running:
        await eventually(lambda: broker.committed() == 3)
        # These calls block the loop, so the member sees nothing of the gap.
        broker.delete("candidates")
        broker.create("candidates")
        broker.send("candidates", new := [b"%d" % n for n in range(refilled)])

        await eventually(lambda: set(new) <= set(values))
        await eventually(lambda: list(running.group.committed.values()) == [refilled])


@pytest.mark.parametrize(
    ("offset", "note", "expected"),
    [(1, "", [b"b"]), (1, "feedloom topic id 00ff", [b"a", b"b"]), (99, "", [b"a", b"b"])],
    ids=["set by an operator", "of an earlier topic", "past the end"],
)
async def test_where_reading_starts_for_a_committed_offset(settings, broker, offset, note, expected):
    broker.create("candidates")
    broker.send("candidates", [b"a", b"b"])
    outsider = Consumer(broker.config | {"group.id": workers_group(settings)})
    outsider.commit(offsets=[TopicPartition(broker.name("candidates"), 0, offset, note)], asynchronous=False)
    outsider.close()

    async with agent(settings, collecting(values := [])) as running:
        assert await eventually(lambda: values) == expected
        assert (await identify(running.client, [broker.name("candidates")]))[broker.name("candidates")].id
