"""One test for each use of aiokafka's private parts."""

import asyncio
import time
from types import SimpleNamespace

import pytest
from aiokafka import TopicPartition
from aiokafka.errors import GroupLoadInProgressError, UnknownError, UnknownMemberIdError
from aiokafka.protocol.commit import OffsetFetchResponse_v3
from aiokafka.protocol.group import HeartbeatRequest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c
from aiokafka.structs import OffsetAndMetadata

from streams.errors import PartitionsLost, UserError
from streams.kafka import clients
from streams.kafka.follower import following
from streams.kafka.group import joined, workers_group
from tests.support.broker import eventually


@pytest.fixture
async def group(settings, broker):
    broker.create("candidates")
    broker.send("candidates", [b"a"])
    kafka = settings.kafka.model_copy(update={"session_timeout_ms": 1500})
    settings = settings.model_copy(update={"kafka": kafka})
    async with joined(settings, workers_group(settings), [broker.name("candidates")]) as group:
        group.acknowledge(await group.next_batch(), group.term)
        yield group


async def test_a_process_frozen_past_its_session_cannot_confirm_its_batch(group):
    await group.confirm()
    time.sleep(2)
    with pytest.raises(PartitionsLost):
        await group.confirm()


async def test_an_expelled_member_cannot_commit_to_the_empty_group(group, broker):
    await group._consumer._coordinator._maybe_leave_group()
    with pytest.raises(UnknownMemberIdError):
        await group._coordinator.commit(
            {TopicPartition(broker.name("candidates"), 0): OffsetAndMetadata(1, "")}
        )


async def test_committed_offsets_come_with_their_note(group, broker):
    at = TopicPartition(broker.name("candidates"), 0)
    await group._coordinator.commit({at: OffsetAndMetadata(1, "note")})
    assert await group._coordinator.committed([at]) == {at: (1, "note")}


@pytest.mark.parametrize("term_ends", [False, True], ids=["while fetching", "while positioning"])
async def test_heartbeats_start_again_after_an_unexpected_error(group, term_ends):
    send, answers = group._coordinator._send, [SimpleNamespace(error_code=UnknownError.errno)]

    async def fail_one_heartbeat(request):
        return answers.pop() if answers and isinstance(request, HeartbeatRequest) else await send(request)

    group._coordinator._send = fail_one_heartbeat
    await eventually(lambda: not answers)
    failed_at = time.monotonic()
    if term_ends:
        group._consumer._coordinator.coordinator_dead()
        group.end_term()

    async def consume():
        while True:
            group.acknowledge(await group.next_batch(), group.term)

    consuming = asyncio.create_task(consume())
    await eventually(lambda: group._coordinator.proven_at > failed_at, 20)
    consuming.cancel()


async def test_a_consumer_whose_fetcher_has_died_stops_the_process(group):
    group._consumer._fetcher._get_actions_per_node = None
    with pytest.raises(RuntimeError, match="consumer has stopped"):
        await asyncio.wait_for(group.next_batch(), 20)


async def test_a_session_timeout_that_the_broker_refuses_is_one_clear_line(settings, broker):
    broker.create("candidates")
    kafka = settings.kafka.model_copy(update={"session_timeout_ms": 100})
    settings = settings.model_copy(update={"kafka": kafka})
    with pytest.raises(UserError, match="InvalidSessionTimeout"):
        async with joined(settings, workers_group(settings), [broker.name("candidates")]) as group:
            await asyncio.wait_for(group.next_batch(), 20)


async def test_a_header_name_that_is_not_utf8_stops_nothing(settings, broker):
    broker.create("events")
    broker.send("events", [b"a"])
    builder = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, -1, 1000)
    for offset, (value, name) in enumerate([(b"b", "fine"), (b"c", "spoilt"), (b"d", "fine")]):
        builder.append(offset, None, None, value, [(name, b"v")])
    batch = bytes(builder.build()).replace(b"spoilt", b"spoil\xff")
    batch = batch[:17] + calc_crc32c(batch[21:]).to_bytes(4) + batch[21:]
    async with clients.client(settings, [broker.name("events")]) as client:
        request = ProduceRequest(None, -1, 10_000, [(broker.name("events"), [(0, batch)])])
        await client.send(client.get_random_node(), request)
    broker.send("events", [b"e"])

    async with following(settings, [broker.name("events")]) as follower:
        records = [record async for chunk in follower.catch_up() for record in chunk]
    assert [record.value for record in records] == [b"a", b"b", b"c", b"d", b"e"]
    assert records[2].headers == (("spoil\ufffd", b"v"),)


async def test_a_coordinator_that_is_still_loading_is_not_taken_for_a_group_with_no_offsets(group, broker):
    async def loading(request):
        return OffsetFetchResponse_v3(0, [], GroupLoadInProgressError.errno)

    send, group._coordinator._send = group._coordinator._send, loading
    with pytest.raises(GroupLoadInProgressError):
        await group._coordinator.committed([TopicPartition(broker.name("candidates"), 0)])
    group._coordinator._send = send


async def test_an_idle_member_shows_progress_and_one_that_no_longer_fetches_does_not(group):
    reading, idle_since = asyncio.create_task(group.next_batch()), time.monotonic()
    await eventually(lambda: group.polled_at > idle_since)

    group._consumer.pause(*group._consumer.assignment())
    await eventually(lambda: time.monotonic() - group.polled_at > 1)
    reading.cancel()
