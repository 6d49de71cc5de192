"""Every use of a private part of aiokafka, whose version is pinned for this file's sake."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer import fetcher
from aiokafka.errors import UnknownMemberIdError, for_code
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.group import HeartbeatRequest, SyncGroupRequest
from aiokafka.record import default_records, memory_records, util
from aiokafka.structs import OffsetAndMetadata


class Coordinator:
    """A started consumer's line to its group."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self.proven_at = float("-inf")
        """When the last request was sent whose answer showed that this member holds its partitions."""
        self._inner = consumer._coordinator
        self._tasks = [self._inner._coordination_task, consumer._fetcher.error_future]
        self._send = self._inner._send_req
        self._inner._send_req = self._send_and_watch

    async def _send_and_watch(self, request: Any) -> Any:
        sent_at = time.monotonic()
        response = await self._send(request)
        # aiokafka overlooks this error and reports no offsets, and the topics would be read again whole.
        if isinstance(request, OffsetFetchRequest) and response.API_VERSION > 1 and response.error_code:
            raise for_code(response.error_code)
        # It does not tell when it last heard from the group, so a process that was frozen would go on
        # as the owner of partitions that have long moved.
        if isinstance(request, HeartbeatRequest | SyncGroupRequest) and not response.error_code:
            self.proven_at = sent_at
        return response

    async def commit(self, offsets: dict[TopicPartition, OffsetAndMetadata]) -> None:
        # The public commit retries into later generations, and commits as an outsider once the member
        # is expelled. Either can move an offset back past records that users no longer remember.
        if self._inner.generation < 0:
            raise UnknownMemberIdError
        await self._inner._do_commit_offsets(None, offsets)

    async def committed(
        self, partitions: Iterable[TopicPartition]
    ) -> dict[TopicPartition, OffsetAndMetadata]:
        # The public call takes a round trip for each partition, and drops the metadata.
        return dict(await self._inner._do_fetch_commit_offsets(list(partitions)))

    def raise_pending_error(self) -> None:
        # After an error the coordinator does nothing until someone takes it, and only a fetch does.
        self._inner.check_errors()

    def recover(self) -> None:
        # A heartbeat that meets an unexpected error is the last one, and only a join starts them again.
        # Where a background task has died, nothing does: the process would live on and consume nothing.
        for task in self._tasks:
            if task.done():
                raise RuntimeError("the Kafka consumer has stopped") from task.exception()
        heartbeats = self._inner._heartbeat_task
        if heartbeats and heartbeats.done():
            self._inner.request_rejoin()


def has_more(consumer: AIOKafkaConsumer, at: TopicPartition) -> bool:
    """Whether the partition is ours, and may hold records that have not been taken yet."""
    # The public `position` waits for ever on a partition whose topic was deleted.
    if not consumer._subscription.is_assigned(at):
        return False
    state = consumer._subscription.subscription.assignment.state_value(at)
    return bool(state.has_valid_position and (state.lso is None or state.position < state.lso))


def read_any_header_name() -> None:
    # Brokers accept a header name that is not UTF-8, and aiokafka can never read past one.
    fetcher.MemoryRecords = _Fetched
    fetcher.PartitionRecords = _PartitionRecords


class _Fetched:
    """The compiled reader, with its bytes kept for a second try."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        reader = memory_records.MemoryRecords(raw)
        self.has_next, self.next_batch = reader.has_next, reader.next_batch
        self.size_in_bytes = reader.size_in_bytes


class _PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    _records: Any
    _aborted_transactions: list[Any]

    def _unpack_records(self) -> Iterator[Any]:
        aborted = self._aborted_transactions.copy()
        try:
            yield from super()._unpack_records()
        except UnicodeDecodeError:
            resume_at = self.next_fetch_offset
            self._records = _LenientRecords(self._records.raw)
            self._aborted_transactions = aborted
            self._aborted_producers.clear()
            yield from (record for record in super()._unpack_records() if record.offset >= resume_at)


class _LenientRecords(memory_records._MemoryRecordsPy):  # type: ignore[misc]
    def next_batch(self) -> Any:
        batch = _LenientBatch(self._next_slice)
        self._cache_next()
        return batch


class _LenientBatch(default_records._DefaultRecordBatchPy):  # type: ignore[misc]
    _buffer: Any

    def _read_msg(self) -> Any:
        if not isinstance(self._buffer, _LenientBytes):
            self._buffer = _LenientBytes(self._buffer)
        return super()._read_msg(util.decode_varint_py)


class _LenientBytes(bytes):
    def __getitem__(self, at: Any) -> Any:
        part = super().__getitem__(at)
        return _LenientBytes(part) if isinstance(at, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
