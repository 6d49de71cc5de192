"""The event time before which all input has been ranked, and its rewards have been stored."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from statistics import median_low
from typing import NamedTuple

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from rerank.days import event_time
from schemas.decoding import decode_event, decode_request
from schemas.errors import BadRecord
from schemas.messages import Record
from schemas.settings import Settings
from streams.kafka import clients
from streams.kafka.group import workers_group
from streams.kafka.identity import identify
from streams.kafka.outage import Outage

POLL_SECONDS = 0.25
_WINDOW = 4
"""Records read on each side of a committed offset, so that no single one decides."""
_WITNESSES = 3
_PATIENCE_SECONDS = 30


def tuners_group(settings: Settings) -> str:
    return f"{settings.namespace}.tuners"


class Span(NamedTuple):
    start: int
    committed: int
    end: int


class Around(NamedTuple):
    """Event times of one partition's records, on either side of the workers' offset."""

    done: list[int]
    waiting: list[int]


def slowest(partitions: list[Around]) -> int | None:
    """A partition with nothing waiting holds nothing back. Time is only what several records bear out."""
    reached = sorted(moment for partition in partitions for moment in partition.done)[-_WITNESSES:]
    behind = [median_low(done + waiting) for done, waiting in partitions if waiting]
    return min([reached[0], *behind]) if len(reached) == _WITNESSES else None


@asynccontextmanager
async def watermark(settings: Settings) -> AsyncIterator["Watermark"]:
    topics = [settings.topic(kind) for kind in ("candidates", "events", "rewards")]
    async with (
        clients.admin(settings) as admin,
        clients.client(settings, topics) as client,
        clients.consumer(settings, max_partition_fetch_bytes=32 << 10, fetch_max_wait_ms=20) as consumer,
    ):
        yield Watermark(settings, admin, client, consumer)


class Watermark:
    def __init__(
        self,
        settings: Settings,
        admin: AIOKafkaAdminClient,
        client: AIOKafkaClient,
        consumer: AIOKafkaConsumer,
    ) -> None:
        self._settings, self._admin, self._client, self._consumer = settings, admin, client, consumer
        self._lists = settings.topic("candidates")
        self._read: dict[TopicPartition, tuple[Span, Around]] = {}
        self._outage = Outage("follow the workers' progress")

    async def times(self) -> AsyncIterator[int | None]:
        """Yields at every poll, for ever: a time, or None while there is none to be sure of."""
        previous = None
        while True:
            began = time.process_time()
            try:
                current = await self._workers_time()
                # Workers commit after their rewards are written, so these ends lie past all that counts.
                ends = await self._spans([self._settings.topic("rewards")], tuners_group(self._settings))
                pause = min(max(POLL_SECONDS, 10 * (time.process_time() - began)), 10)
                while not await self._stored(ends):
                    yield None
                    await asyncio.sleep(POLL_SECONDS)
            except (KafkaError, TimeoutError) as error:
                await self._outage.endure(error)
                continue
            self._outage.end()
            # A partition also looks idle while a producer's batch for it is on its way, so look twice.
            yield None if current is None or previous is None else min(current, previous)
            previous = current
            await asyncio.sleep(pause)

    async def _stored(self, ends: dict[TopicPartition, Span]) -> bool:
        if all(span.committed == span.end for span in ends.values()):
            return True
        now = await self._spans([self._settings.topic("rewards")], tuners_group(self._settings))
        return all(span.committed >= min(span.end, ends.get(at, span).end) for at, span in now.items())

    async def _workers_time(self) -> int | None:
        spans = await self._spans(
            [self._lists, self._settings.topic("events")], workers_group(self._settings)
        )
        self._read = {at: known for at, known in self._read.items() if known[0] == spans.get(at)}
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await self._read_around({at: span for at, span in spans.items() if at not in self._read})
        return slowest([around for _, around in self._read.values()])

    async def _spans(self, topics: list[str], group: str) -> dict[TopicPartition, Span]:
        found = await identify(self._client, topics)
        partitions = [
            TopicPartition(name, n) for name, topic in found.items() for n in range(topic.partitions)
        ]
        if not partitions:
            return {}
        committed = await self._admin.list_consumer_group_offsets(group, partitions=partitions)
        starts = await self._consumer.beginning_offsets(partitions)
        ends = await self._consumer.end_offsets(partitions)
        spans = {}
        for at in partitions:
            offset = committed[at].offset if at in committed else -1
            spans[at] = Span(starts[at], offset if starts[at] <= offset <= ends[at] else starts[at], ends[at])
        return spans

    async def _read_around(self, spans: dict[TopicPartition, Span]) -> None:
        consumer = self._consumer
        found = {at: Around([], []) for at, span in spans.items() if span.start < span.end}
        if not found:
            return
        consumer.assign(list(found))
        try:
            for at in found:
                consumer.seek(at, max(spans[at].start, spans[at].committed - _WINDOW))
            while found:
                for at, records in (await consumer.getmany(*found, timeout_ms=100)).items():
                    for record in records[: 2 * _WINDOW + 1]:
                        found[at][record.offset >= spans[at].committed].append(self._time(record))
                # By position, because transaction markers take up offsets and yield no record.
                for at in list(found):
                    if len(found[at].waiting) > _WINDOW or await consumer.position(at) >= spans[at].end:
                        self._read[at] = spans[at], found.pop(at)
                        consumer.pause(at)
        finally:
            consumer.unsubscribe()

    def _time(self, record: Record) -> int:
        try:
            message = (
                decode_request(record.value, scores_required=False)
                if record.topic == self._lists
                else decode_event(record.value)
            )
        except BadRecord:
            return record.timestamp
        return event_time(message.ts, record.timestamp)
