"""A group's committed offsets, each tied to the id of its topic."""

import asyncio
import logging
from collections.abc import Callable

from aiokafka import AIOKafkaClient, TopicPartition
from aiokafka.structs import OffsetAndMetadata

from streams.kafka.identity import Topic, identify
from streams.kafka.overrides import Coordinator

_TAG = "feedloom topic id "

log = logging.getLogger(__name__)


class Offsets:
    def __init__(
        self,
        coordinator: Coordinator,
        client: AIOKafkaClient,
        names: list[str],
        on_remade: Callable[[], None],
    ) -> None:
        self.committed: dict[tuple[str, int], int] = {}
        self.done: dict[tuple[str, int], int] = {}
        """What to commit next."""
        self.first: dict[tuple[str, int], int] = {}
        """Where partitions begin."""
        self._coordinator = coordinator
        self._client = client
        self._names = names
        self._on_remade = on_remade
        self._topics: dict[str, Topic] = {}
        self._lock = asyncio.Lock()

    def partitions(self) -> set[TopicPartition]:
        return {
            TopicPartition(name, n) for name, topic in self._topics.items() for n in range(topic.partitions)
        }

    def resume_at(self, at: tuple[str, int]) -> int:
        return max(self.committed.get(at, 0), self.first.get(at, 0))

    async def exchange(self) -> None:
        """Commits `done`, then reads the whole group's offsets into `committed`."""
        async with self._lock:
            await self._check_topics()
            offsets = {
                TopicPartition(*at): OffsetAndMetadata(offset, _TAG + self._topics[at[0]].id)
                for at, offset in self.done.items()
                if offset != self.committed.get(at)
            }
            await self._coordinator.commit(offsets)
            stored = await self._coordinator.committed(self.partitions())
            self.committed.clear()
            for at, (offset, note) in stored.items():
                # A commit can land just after its topic was made again. One with no tag is an operator's.
                if not (note or "").startswith(_TAG) or note == _TAG + self._topics[at.topic].id:
                    self.committed[at] = offset

    async def _check_topics(self) -> None:
        before, self._topics = self._topics, await identify(self._client, self._names)
        for name in self._names:
            old, new = before.get(name), self._topics.get(name)
            if old and (not new or new.id != old.id):
                log.warning("a topic was deleted; it will be read from its start", extra={"topic": name})
                for offsets in (self.done, self.committed, self.first):
                    for at in [at for at in offsets if at[0] == name]:
                        del offsets[at]
            if new != old:
                self._on_remade()
