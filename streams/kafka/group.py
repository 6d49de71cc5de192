"""Membership of a consumer group: which records are ours, and how far they are done."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from aiokafka.errors import (
    IllegalGenerationError,
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
    RebalanceInProgressError,
    UnknownMemberIdError,
)

from schemas.messages import Record
from schemas.settings import Settings
from streams.errors import PartitionsLost
from streams.kafka import clients
from streams.kafka.interleaving import Interleaver
from streams.kafka.offsets import Offsets
from streams.kafka.outage import Outage
from streams.kafka.overrides import Coordinator, has_more

POLL_MS = 200
HAND_OVER_SECONDS = 3
_REBALANCING = (RebalanceInProgressError, IllegalGenerationError, UnknownMemberIdError)

log = logging.getLogger(__name__)


def workers_group(settings: Settings) -> str:
    return f"{settings.namespace}.workers"


@asynccontextmanager
async def joined(settings: Settings, name: str, topics: list[str]) -> AsyncIterator["Group"]:
    options = {
        "group_id": name,
        "auto_offset_reset": "none",
        "fetch_max_wait_ms": POLL_MS,
        "session_timeout_ms": settings.kafka.session_timeout_ms,
        "heartbeat_interval_ms": settings.kafka.heartbeat_interval_ms,
        # Equal partition numbers go to one worker, so a user's lists and events seldom race.
        "partition_assignment_strategy": [RangePartitionAssignor],
    }
    async with clients.client(settings, topics) as client, clients.consumer(settings, **options) as consumer:
        yield Group(settings, consumer, client, topics)


class Group(ConsumerRebalanceListener):  # type: ignore[misc]
    """Hands out batches and takes their acknowledgements, in order.

    A `term` is an unbroken run of reading. A rebalance, a dropped batch or a topic made again ends it:
    what was handed out no longer counts, and the next term starts from the committed offsets.
    """

    def __init__(
        self, settings: Settings, consumer: AIOKafkaConsumer, client: AIOKafkaClient, topics: list[str]
    ) -> None:
        self.term = 0
        self.batch_term = -1
        self.member = False
        self.outage = Outage("consume")
        self.polled_at = time.monotonic()
        """When a batch was last taken, or a broker last said that there is none."""
        self._settings = settings
        self._consumer = consumer
        self._topics = topics
        self._coordinator = Coordinator(consumer)
        self._offsets = Offsets(self._coordinator, client, topics, on_remade=self.end_term)
        self.committed = self._offsets.committed
        """Of all the group's partitions. It may be behind the truth."""
        # A tenth is left for the write that follows `confirm`.
        self._lease_seconds = 0.9 * settings.kafka.session_timeout_ms / 1000
        self._interleaver = Interleaver(topics, partial(has_more, consumer))
        self._fetched: list[Record] = []
        self._positioned = False
        self._open_batches = 0
        self._settled = asyncio.Event()
        self._settled.set()

    async def next_batch(self) -> list[Record]:
        """Waits for one record, and takes the others that are there. `acknowledge` or `end_term` follows."""
        while not (self._fetched and self.member):
            self._coordinator.recover()
            try:
                await self._fetch()
            except _REBALANCING:
                await asyncio.sleep(0.02)
            except KafkaError as error:
                await self.outage.endure(error)
        size = self._settings.worker.batch_records
        batch, self._fetched = self._fetched[:size], self._fetched[size:]
        self.polled_at = time.monotonic()
        self.batch_term = self.term
        self._open_batches += 1
        self._settled.clear()
        return batch

    async def confirm(self) -> None:
        """Returns only while this process provably owns the partitions of the latest batch."""
        waited = 0.0
        while self.batch_term == self.term and waited < self._lease_seconds:
            if self.proven:
                return
            await asyncio.sleep(0.02)
            waited += 0.02
        raise PartitionsLost

    @property
    def proven(self) -> bool:
        return time.monotonic() - self._coordinator.proven_at < self._lease_seconds

    def acknowledge(self, batch: list[Record], term: int) -> None:
        if term == self.term:
            self._offsets.done.update(
                {(record.topic, record.partition): record.offset + 1 for record in batch}
            )
            self._open_batches -= 1
            if not self._open_batches:
                self._settled.set()

    def end_term(self) -> None:
        self.term += 1
        self._interleaver.held.clear()
        self._fetched = []
        self._positioned = False
        self._open_batches = 0
        self._settled.set()

    async def commit(self) -> None:
        """Commits what is acknowledged and reads what the others have committed, or says why not."""
        try:
            await self._offsets.exchange()
        except _REBALANCING:
            log.debug("a commit met a rebalance")
        except KafkaError as error:
            await self.outage.endure(error)
        else:
            self.outage.end()

    async def keep_committing(self) -> None:
        while True:
            await asyncio.sleep(self._settings.worker.commit_seconds)
            await self.commit()

    async def hand_over(self) -> None:
        """Finishes and commits the open batches if that is quick, so the next owner repeats nothing."""

        async def settle() -> None:
            await self._settled.wait()
            await self._offsets.exchange()

        was_member, self.member = self.member, False
        if was_member:
            await clients.briefly(settle(), HAND_OVER_SECONDS)
        self.end_term()
        self._offsets.done.clear()

    def lag(self) -> dict[tuple[str, int], int]:
        """Records not yet committed, in each of this member's partitions."""
        ends = {at: self._consumer.highwater(at) for at in self._consumer.assignment()}
        return {at: max(0, end - self._offsets.resume_at(at)) for at, end in ends.items() if end is not None}

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        await self.hand_over()

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        log.info("joined the group", extra={"partitions": sorted(f"{t}:{p}" for t, p in assigned)})
        self.end_term()
        self.member = True

    async def _fetch(self) -> None:
        if not self._consumer.subscription():  # Only now, as the whole group waits for a joining member.
            self._consumer.subscribe(self._topics, listener=self)
        if self.member and not self._positioned:
            return await self._position()
        try:
            fetched = await self._consumer.getmany(timeout_ms=POLL_MS)
        except NoOffsetForPartitionError:
            return
        except OffsetOutOfRangeError as error:
            return await self._start_over(error.args[0])
        if not fetched:
            answers = [self._consumer.last_poll_timestamp(at) or 0 for at in self._consumer.assignment()]
            if not answers or time.time() - max(answers) / 1000 < 2 * POLL_MS / 1000:
                self.polled_at = time.monotonic()
        if self._positioned:
            was_held = set(self._interleaver.held)
            self._fetched = self._interleaver.release(fetched, time.monotonic())
            self._consumer.resume(*was_held - self._interleaver.held.keys())
            self._consumer.pause(*self._interleaver.held.keys() - was_held)

    async def _position(self) -> None:
        term = self.term
        self._coordinator.raise_pending_error()
        await self._offsets.exchange()
        assigned = self._consumer.assignment() & self._offsets.partitions()
        self._offsets.first |= await self._consumer.beginning_offsets(list(assigned))
        if term == self.term and self.member:
            self._consumer.resume(*self._consumer.paused())
            for at in assigned:
                self._consumer.seek(at, self._offsets.resume_at(at))
            self._positioned = True
            self.outage.end()

    async def _start_over(self, missing: dict[TopicPartition, int]) -> None:
        """The next record is gone: retention took it, or the partition is shorter than it was."""
        await self._settled.wait()
        await self._offsets.exchange()
        first = await self._consumer.beginning_offsets(list(missing.keys() & self._offsets.partitions()))
        if self._positioned and self.member:
            log.warning("offsets are out of range, reading from the start", extra={"offsets": str(missing)})
            self._offsets.done.update(first)
            self.end_term()
