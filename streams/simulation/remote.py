"""Running workers and a running tuner as a population's ranker, reached through Kafka."""

import asyncio
import sys
import uuid
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from time import monotonic
from typing import Any

import msgspec
import uvloop
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from rerank.days import Calendar
from rerank.measures import NewestRewards
from rerank.simulation.inprocess import Tap
from schemas.generations import Generation, Params
from schemas.messages import Candidate, Event, Feed, Item, Request
from schemas.rewards import Reward
from schemas.settings import Settings
from streams.errors import UserError
from streams.kafka import clients
from streams.kafka.group import workers_group
from streams.kafka.topics import ensure_topics
from streams.simulation.recorder import key_of

WORKER_PATIENCE_SECONDS = 120
"""Enough for a worker that is still compiling its kernels."""
TUNER_PATIENCE_SECONDS = 30
BROKER_PATIENCE_SECONDS = 120

_ANSWERS: dict[str, msgspec.json.Decoder[Any]] = {
    "feeds": msgspec.json.Decoder(Feed),
    "rewards": msgspec.json.Decoder(Reward),
    "params": msgspec.json.Decoder(Params),
}


@contextmanager
def through_kafka(
    settings: Settings,
    items: Sequence[Item],
    start: int,
    *,
    tuned: bool,
    open_tap: Callable[[], Tap | None] = lambda: None,
    check: Callable[[], None] = lambda: None,
) -> Iterator["Remote"]:
    """Publishes the catalog, and yields once workers serve from it. `check` may raise to end any wait.

    `open_tap` is called once the namespace is accepted, so that a refusal overwrites no recording.
    """
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        stack = AsyncExitStack()
        try:
            remote = Remote(settings, runner, start, tuned, check)
            runner.run(remote.connect(stack))
            remote.tap = open_tap()
            runner.run(remote.publish_catalog(items))
            yield remote
        except KafkaError as error:
            raise UserError(f"Kafka at {settings.brokers} failed: {error}") from None
        finally:
            runner.run(stack.aclose())


class Remote:
    """Records carry simulated time, also as their Kafka timestamp."""

    def __init__(
        self,
        settings: Settings,
        runner: asyncio.Runner,
        start: int,
        tuned: bool,
        check: Callable[[], None],
    ) -> None:
        self.rewards = NewestRewards()
        self.params: list[Params] = []
        self.tap: Tap | None = None
        self._settings, self._runner, self._check = settings, runner, check
        self._calendar, self._time, self._tuned = Calendar(settings.days), start, tuned
        self._kinds = {settings.topic(kind): kind for kind in _ANSWERS}
        self._feeds: dict[str, Feed] = {}

    def serve(self, requests: Sequence[Request]) -> list[Feed]:
        feeds = self._runner.run(self._serve(requests))
        if self.tap:
            for feed in feeds:
                self.tap("feeds", feed, self._time)
        return feeds

    def observe(self, events: Sequence[Event]) -> None:
        self._runner.run(self._send("events", events))

    def settle(self) -> None:
        """Wait until the workers have dealt with all that was sent, and take in its rewards."""
        self._runner.run(self._settle())

    async def connect(self, stack: AsyncExitStack) -> None:
        settings = self._settings
        await ensure_topics(settings)
        self._producer = await stack.enter_async_context(clients.producer(settings))
        self._admin = await stack.enter_async_context(clients.admin(settings))
        # A fetch that waits for one topic's records holds up the next fetch of the others.
        self._consumer = await stack.enter_async_context(clients.consumer(settings, fetch_max_wait_ms=20))
        self._consumer.assign(await self._partitions(*_ANSWERS))
        inputs = await self._partitions("candidates", "events", "items")
        for at, end in (await self._consumer.end_offsets(inputs)).items():
            if end:
                raise UserError(
                    f"{at.topic} already holds records. Simulated traffic needs a namespace of its own: "
                    "give this command, the worker and the tuner --set namespace=NEW"
                )

    async def publish_catalog(self, items: Sequence[Item]) -> None:
        """Each partition ends with a withdrawn item. A worker that leaves them all out has read the rest."""
        await self._deliver("items", items)
        markers = []
        for at in await self._partitions("items"):
            markers.append(f"end-of-catalog-{at.partition}")
            await self._deliver("items", [Item(markers[-1], withdrawn=True)], at.partition)
        candidates = [Candidate(marker, score=1.0) for marker in markers]

        for at in await self._partitions("candidates"):

            async def has_catalog(partition: int = at.partition) -> bool:
                probe = Request(f"catalog-probe-{uuid.uuid4().hex}", candidates, ts=self._time, k=10_000)
                await self._deliver("candidates", [probe], partition)
                (feed,) = await self._feeds_for([probe])
                return not any(item.item_id in markers for item in feed.items)

            await self._await_workers(has_catalog)

    async def _serve(self, requests: Sequence[Request]) -> list[Feed]:
        await self._send("candidates", requests)
        return await self._feeds_for(requests)

    async def _send(self, kind: str, messages: Sequence[Request | Event]) -> None:
        if not messages:
            return
        time = messages[-1].ts or self._time
        if self._calendar.day(time) > self._calendar.day(self._time):
            await self._await_generation(self._calendar.day(time))
        self._time = time
        if self.tap:
            for message in messages:
                self.tap(kind, message, message.ts or time)
        await self._deliver(kind, messages)

    async def _deliver(
        self, kind: str, messages: Sequence[Item | Request | Event], partition: int | None = None
    ) -> None:
        topic, sends = self._settings.topic(kind), []
        for message in messages:
            time, value = getattr(message, "ts", self._time), msgspec.json.encode(message)
            sends.append(await self._producer.send(topic, value, key_of(message), partition, time))
        delivery = asyncio.gather(*sends)
        if not (await asyncio.wait([delivery], timeout=BROKER_PATIENCE_SECONDS))[0]:
            raise UserError(f"Kafka took no record for {topic} in {BROKER_PATIENCE_SECONDS} s")
        delivery.result()

    async def _feeds_for(self, requests: Sequence[Request]) -> list[Feed]:
        async def all_answered() -> bool:
            return all(request.request_id in self._feeds for request in requests)

        await self._await_workers(all_answered)
        return [self._feeds.pop(request.request_id) for request in requests]

    async def _settle(self) -> None:
        inputs = await self._consumer.end_offsets(await self._partitions("candidates", "events"))

        async def committed() -> bool:
            group = workers_group(self._settings)
            offsets = await self._admin.list_consumer_group_offsets(group, partitions=list(inputs))
            return all(not end or (at in offsets and offsets[at].offset >= end) for at, end in inputs.items())

        await self._await_workers(committed)
        await self._await_generation(self._calendar.day(self._time) + 1)
        # Workers commit after they have written their rewards.
        outputs = await self._consumer.end_offsets(await self._partitions("rewards"))

        async def all_read() -> bool:
            return all([await self._consumer.position(at) >= end for at, end in outputs.items()])

        await self._await_workers(all_read)

    async def _await_generation(self, day: int) -> None:
        """A simulated day takes seconds, so it could be over before the tuner had planned it."""

        async def planned() -> bool:
            return any(isinstance(params, Generation) and params.start_day >= day for params in self.params)

        if self._tuned and not await self._listen(planned, TUNER_PATIENCE_SECONDS):
            self._tuned = False
            print(f"No generation came in {TUNER_PATIENCE_SECONDS} s; not waiting again.", file=sys.stderr)

    async def _await_workers(self, condition: Callable[[], Awaitable[bool]]) -> None:
        if not await self._listen(condition, WORKER_PATIENCE_SECONDS):
            raise UserError(
                f"no worker answered in {WORKER_PATIENCE_SECONDS} s; "
                f"is `feedloom worker` running with the namespace {self._settings.namespace}?"
            )

    async def _listen(self, condition: Callable[[], Awaitable[bool]], seconds: float) -> bool:
        """Take in feeds, rewards and generations until the condition holds. False if it never does."""
        deadline = monotonic() + seconds
        while not await condition():
            self._check()
            if monotonic() > deadline:
                return False
            for at, records in (await self._consumer.getmany(timeout_ms=50)).items():
                kind = self._kinds[at.topic]
                for record in records:
                    self._take(kind, _ANSWERS[kind].decode(record.value))
        return True

    def _take(self, kind: str, message: Feed | Reward | Params) -> None:
        if isinstance(message, Feed):
            self._feeds[message.request_id] = message
            return
        if isinstance(message, Reward):
            self.rewards.add(message)
        else:
            self.params.append(message)
        if self.tap:
            self.tap(kind, message, self._time)

    async def _partitions(self, *kinds: str) -> list[TopicPartition]:
        topics = map(self._settings.topic, kinds)
        return [TopicPartition(t, n) for t in topics for n in sorted(await self._producer.partitions_for(t))]
