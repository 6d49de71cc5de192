"""Every use of a private part of aiokafka or Faust. Their versions are pinned for this file's sake."""

import time
from collections.abc import Iterable
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import UnknownMemberIdError
from aiokafka.protocol.group import HeartbeatRequest, SyncGroupRequest
from aiokafka.structs import OffsetAndMetadata


class Coordinator:
    """A started consumer's line to its group."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self.proven_at = float("-inf")
        """When the last request was sent whose answer showed that this member holds its partitions."""
        self._inner = consumer._coordinator
        self._tasks = [self._inner._coordination_task, consumer._fetcher.error_future]
        self._send = self._inner._send_req
        self._inner._send_req = self._send_and_note_proof

    async def _send_and_note_proof(self, request: Any) -> Any:
        # aiokafka does not tell when it last heard from the group, so a process that was frozen
        # would go on as the owner of partitions that have long moved.
        sent_at = time.monotonic()
        response = await self._send(request)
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
