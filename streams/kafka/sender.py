"""Produces a whole batch of outputs with one request a broker, and never gives one up."""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from aiokafka import AIOKafkaClient, TopicPartition, errors
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from streams.kafka.outage import Outage
from streams.kafka.partitioning import partition_of

ALL_REPLICAS = -1
BROKER_TIMEOUT_MS = 10_000
BATCH_BYTES = 1_000_000
_CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
_INVALID_RECORD = 87
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)


class Sendable(Protocol):
    @property
    def topic(self) -> str: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def partition(self) -> int | None: ...
    @property
    def headers(self) -> Sequence[tuple[str, bytes | None]]: ...


Divert = Callable[[Sendable, str], Sendable | None]
"""Given an output that cannot be delivered and the cause, what to send in its place. `None` keeps trying."""

Queues = dict[tuple[str, int], list[Sendable]]


class Sender:
    """A send whose reply was lost is made again, so a reader can see an output twice."""

    def __init__(self, client: AIOKafkaClient, codec: str, divert: Divert | None = None) -> None:
        self.outage = Outage("produce")
        self._client = client
        self._codec = _CODECS.index(codec)
        self._divert = divert or (lambda output, cause: None)
        self._batch_bytes: dict[str, int] = defaultdict(lambda: BATCH_BYTES)
        partition_of(b"", 1)  # Compiles it, before anyone is waiting.

    async def send(self, outputs: Sequence[Sendable]) -> None:
        """Returns once all in-sync replicas hold every output, in order within each partition."""
        while outputs:
            failures: list[Exception] = []
            queues, unplaced = self._place(outputs)
            if unplaced:
                unplaced = await self._look_up(unplaced, failures)
            await self._produce(queues, failures)
            outputs = [output for queue in queues.values() for output in queue] + unplaced
            if failures:
                self._client.force_metadata_update()
                await self.outage.endure(failures[0])
        self.outage.end()

    def _place(self, outputs: Sequence[Sendable]) -> tuple[Queues, list[Sendable]]:
        """Queues outputs by partition, and sets apart those whose partition is not known to exist."""
        cluster = self._client.cluster
        counts = {
            topic: len(cluster.partitions_for_topic(topic) or ()) for topic in {o.topic for o in outputs}
        }
        anywhere = random.getrandbits(30)
        queues: Queues = defaultdict(list)
        unplaced = []
        for output in outputs:
            topic, partition = output.topic, output.partition
            count = counts[topic]
            if partition is None and count:
                partition = anywhere % count if output.key is None else partition_of(output.key, count)
            if partition is not None and 0 <= partition < count:
                queues[topic, partition].append(output)
            else:
                unplaced.append(output)
        return queues, unplaced

    async def _look_up(self, outputs: list[Sendable], failures: list[Exception]) -> list[Sendable]:
        """Asks for fresh metadata, and diverts the outputs that still have nowhere to go."""
        for output in outputs:
            self._client.add_topic(output.topic)
        if not await self._client.force_metadata_update():
            failures.append(errors.KafkaConnectionError("no broker answers"))
            return outputs
        queues, unplaced = self._place(outputs)
        outputs = [output for queue in queues.values() for output in queue]
        for output in unplaced:
            substitute = self._divert(output, "no_such_partition")
            outputs.append(substitute or output)
            if not substitute:
                failures.append(errors.UnknownTopicOrPartitionError(output.topic))
        return outputs

    async def _produce(self, queues: Queues, failures: list[Exception]) -> None:
        """Sends the head of each queue, and removes what was accepted."""
        by_leader: dict[int, Queues] = defaultdict(dict)
        for at, queue in queues.items():
            by_leader[self._client.cluster.leader_for_partition(TopicPartition(*at))][at] = queue
        requests = [self._request(leader, led, failures) for leader, led in by_leader.items()]
        await (requests[0] if len(requests) == 1 else asyncio.gather(*requests))

    async def _request(self, leader: int, queues: Queues, failures: list[Exception]) -> None:
        batches = defaultdict(list)
        counts = {}
        now = int(time.time() * 1000)
        for (topic, partition), queue in queues.items():
            batch, counts[topic, partition] = self._pack(queue, self._batch_bytes[topic], now)
            batches[topic].append((partition, batch))
        request = ProduceRequest(None, ALL_REPLICAS, BROKER_TIMEOUT_MS, list(batches.items()))
        try:
            response = await self._client.send(leader, request)
        except errors.KafkaError as error:
            failures.append(error)
            return
        for topic, answers in response.topics:
            for partition, code, *_ in answers:
                queue, count = queues[topic, partition], counts[topic, partition]
                if not code:
                    del queue[:count]
                elif not self._mend(code, queue, count):
                    failures.append(errors.for_code(code)(topic))

    def _pack(self, queue: list[Sendable], size: int, now: int) -> tuple[Any, int]:
        """One record batch of as many outputs as fit, and how many that is. The first always fits."""
        builder = DefaultRecordBatchBuilder(2, self._codec, 0, -1, -1, -1, size)
        count = 0
        for output in queue:
            if builder.append(count, now, output.key, output.value, list(output.headers)) is None:
                break
            count += 1
        return builder.build(), count

    def _mend(self, code: int, queue: list[Sendable], count: int) -> bool:
        """After the first `count` outputs were refused for what they are: will the next try differ?"""
        if errors.for_code(code) in _TOO_LARGE:
            if count == 1:
                return self._replace(queue, 0, "too_large")
            self._batch_bytes[queue[0].topic] //= 2
            return True
        if code == _INVALID_RECORD:  # A compacted topic needs keys.
            keyless = [index for index in range(count) if queue[index].key is None]
            return bool(keyless) and all(self._replace(queue, index, "no_key") for index in keyless)
        return False

    def _replace(self, queue: list[Sendable], index: int, cause: str) -> bool:
        substitute = self._divert(queue[index], cause)
        queue[index] = substitute or queue[index]
        return substitute is not None
