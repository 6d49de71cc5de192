"""Reads every partition of some topics from the beginning, outside any consumer group."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from schemas.messages import Record
from schemas.settings import Settings
from streams.kafka import clients
from streams.kafka.identity import Topic, identify
from streams.kafka.outage import Outage

CHECK_SECONDS = 2


@asynccontextmanager
async def following(settings: Settings, topics: list[str]) -> AsyncIterator["Follower"]:
    async with clients.consumer(settings) as consumer, clients.client(settings, topics) as client:
        yield Follower(consumer, client, topics)


class Follower:
    """Yields chunks of records, each from one partition. Waits out a broker that is down."""

    def __init__(self, consumer: AIOKafkaConsumer, client: AIOKafkaClient, topics: list[str]) -> None:
        self.topics: dict[str, Topic] = {}
        self._consumer = consumer
        self._client = client
        self._names = topics
        self._next: dict[TopicPartition, int] = {}
        self._check_at = 0.0
        self._outage = Outage(f"read {', '.join(topics)}")

    async def catch_up(self, chunk: int = 4096) -> AsyncIterator[list[Record]]:
        """What the topics hold now, and perhaps a little more."""
        ends = None
        while True:
            try:
                if await self._check_topics() or ends is None:
                    ends = None
                    ends = await self._consumer.end_offsets(list(self._consumer.assignment()))
                ends = {at: end for at, end in ends.items() if await self._consumer.position(at) < end}
                if not ends:
                    return
                for records in await self._fetch(chunk, timeout_ms=100):
                    yield records
            except KafkaError as error:
                await self._outage.endure(error)

    async def follow(self, chunk: int = 128) -> AsyncIterator[list[Record]]:
        """Everything that has not been yielded yet, for ever."""
        while True:
            try:
                await self._check_topics()
                for records in await self._fetch(chunk, timeout_ms=1000):
                    yield records
            except KafkaError as error:
                await self._outage.endure(error)

    async def _fetch(self, chunk: int, timeout_ms: int) -> list[list[Record]]:
        await asyncio.sleep(0)  # Buffered records come back with no pause, which would starve other tasks.
        fetched = await self._consumer.getmany(timeout_ms=timeout_ms, max_records=chunk)
        self._next.update({at: records[-1].offset + 1 for at, records in fetched.items()})
        return list(fetched.values())

    async def _check_topics(self) -> bool:
        """Takes on added partitions, and starts over on a topic that was made again."""
        if time.monotonic() < self._check_at:
            return False
        topics = self.topics | await identify(self._client, self._names)
        self._outage.end()
        self._check_at = time.monotonic() + CHECK_SECONDS
        if topics == self.topics:
            return False
        self._next = {
            at: offset for at, offset in self._next.items() if topics[at.topic].id == self.topics[at.topic].id
        }
        self.topics = topics
        self._consumer.assign(
            [
                TopicPartition(name, number)
                for name, topic in topics.items()
                for number in range(topic.partitions)
            ]
        )
        for at, offset in self._next.items():
            self._consumer.seek(at, offset)
        return True
