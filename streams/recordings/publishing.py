"""A recording to topics."""

import asyncio
import sys
import time
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError

from rerank.tuning.schedule import decode_params
from schemas.errors import BadRecord
from schemas.settings import Settings
from streams.errors import UserError
from streams.kafka import clients
from streams.kafka.partitioning import partition_of
from streams.kafka.topics import COMPACTED, ensure_topics, topic_configs
from streams.recordings.entries import BadLine, Entry
from streams.recordings.reader import OnBadLine
from streams.tuner.params import params_key

UNCONFIRMED_RECORDS = 4096
CONFIRM_SECONDS = 60
BATCH_BYTES = 256 << 10


async def publish_entries(
    settings: Settings, entries: Iterable[Entry], on_bad_line: OnBadLine, restamp: bool = False
) -> int:
    """Sends each entry to this namespace's topic of its kind. Returns how many the brokers confirmed."""
    async with (
        clients.admin(settings),
        AsyncExitStack() as producers,
    ):  # A wrong address fails before reading.
        publisher = _Publisher(settings, producers, on_bad_line, restamp)
        try:
            for entry in entries:
                await publisher.send(entry)
            await publisher.confirm()
        except (KafkaError, TimeoutError) as error:
            cause = str(error) or f"no answer in {CONFIRM_SECONDS} s"
            raise UserError(f"Kafka failed after {publisher.confirmed:,} records: {cause}") from error
    return publisher.confirmed


class _Outlet(NamedTuple):
    """A producer for each topic, because a batch past the topic's size limit would be refused whole."""

    topic: str
    partitions: int
    largest: int
    producer: AIOKafkaProducer


class _Publisher:
    def __init__(
        self, settings: Settings, producers: AsyncExitStack, on_bad_line: OnBadLine, restamp: bool
    ) -> None:
        self.confirmed = 0
        self._settings = settings
        self._producers = producers
        self._on_bad_line = on_bad_line
        self._restamp = restamp
        self._outlets: dict[str, _Outlet] = {}
        self._sent: list[tuple[asyncio.Future[Any], str, int]] = []

    async def send(self, entry: Entry) -> None:
        record, key = entry.record, entry.record.key
        now = time.time_ns() // 1_000_000
        timestamp = now if self._restamp else min(record.timestamp or now, now)
        outlet = self._outlets.get(entry.kind) or await self._open(entry.kind, now - timestamp)
        topic, partitions, largest, producer = outlet
        if key is None and record.value and entry.kind == "params":
            try:
                key = params_key(decode_params(record.value))
            except BadRecord as error:
                return self._on_bad_line(BadLine(entry.file, entry.line, error.cause, error.detail))
        if key is None and (record.value is None or entry.kind in COMPACTED):
            return self._on_bad_line(BadLine(entry.file, entry.line, "no_key", f"it needs a key in {topic}"))
        partition = record.partition % partitions if key is None else partition_of(key, partitions)
        try:
            sent = await producer.send(topic, record.value, key, partition, timestamp, list(record.headers))
        except MessageSizeTooLargeError:
            detail = f"past the max.message.bytes of {topic} ({largest:,})"
            return self._on_bad_line(BadLine(entry.file, entry.line, "too_large", detail))
        self._sent.append((sent, entry.file, entry.line))
        if len(self._sent) >= UNCONFIRMED_RECORDS:
            await self.confirm()

    async def confirm(self) -> None:
        sent, self._sent = self._sent, []
        async with asyncio.timeout(CONFIRM_SECONDS):
            for future, file, line in sent:
                try:
                    await future
                    self.confirmed += 1
                except KafkaError as error:
                    self._on_bad_line(BadLine(file, line, "refused", f"the broker refused it: {error}"))

    async def _open(self, kind: str, age: int) -> _Outlet:
        await self.confirm()  # The catalog is in place before the first list is sent.
        settings, topic = self._settings, self._settings.topic(kind)
        await ensure_topics(settings, [kind])
        config = (await topic_configs(settings, [topic])).get(topic, {})
        if "delete" in config.get("cleanup.policy", "") and 0 <= int(config.get("retention.ms", -1)) < age:
            print(
                f"warning: the records are older than the retention.ms of {topic}, so Kafka will soon delete"
                " them; --restamp avoids that",
                file=sys.stderr,
            )
        largest = int(config.get("max.message.bytes", settings.kafka.message_max_bytes))
        producer = await self._producers.enter_async_context(
            clients.producer(settings, max_request_size=largest, max_batch_size=min(largest, BATCH_BYTES))
        )
        self._outlets[kind] = _Outlet(topic, len(await producer.partitions_for(topic)), largest, producer)
        return self._outlets[kind]
