"""Puts fetched records in time order, so that a click comes after its list even in a backlog.

A fetch is limited in bytes, so it holds many more hours of events than of lists. Partitions with the
same number hold the same users, and none of them may run ahead of one that has more to fetch.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Mapping
from itertools import takewhile
from operator import attrgetter

from aiokafka import TopicPartition

from schemas.messages import Record

PATIENCE_SECONDS = 2
"""A partition that yields nothing for so long, as when its leader is down, holds up no other."""

_time = attrgetter("timestamp")


class Interleaver:
    def __init__(self, topics: Iterable[str], has_more: Callable[[TopicPartition], bool]) -> None:
        self.held: dict[TopicPartition, list[Record]] = {}
        """At most one fetch of each partition, provided that these are not fetched meanwhile."""
        self._topics = list(topics)
        self._has_more = has_more
        self._awaited_since: dict[TopicPartition, float] = {}

    def release(self, fetched: Mapping[TopicPartition, list[Record]], now: float) -> list[Record]:
        """The records that are due. Each partition keeps its own order, and ties go by the topics'."""
        for at, records in fetched.items():
            self.held[at] = self.held.get(at, []) + records
            self._awaited_since.pop(at, None)
        due = []
        for number in {at.partition for at in self.held}:
            siblings = [TopicPartition(topic, number) for topic in self._topics]
            horizon = min(self._known_until(at, now) for at in siblings)
            due += [self._take(at, horizon) for at in siblings if at in self.held]
        return due[0] if len(due) == 1 else list(heapq.merge(*due, key=_time))

    def _known_until(self, at: TopicPartition, now: float) -> float:
        if not self._has_more(at):
            self._awaited_since.pop(at, None)
            return math.inf
        if at in self.held:
            return float(max(map(_time, self.held[at])))
        return -math.inf if now - self._awaited_since.setdefault(at, now) < PATIENCE_SECONDS else math.inf

    def _take(self, at: TopicPartition, horizon: float) -> list[Record]:
        records = self.held.pop(at)
        due = list(takewhile(lambda record: record.timestamp <= horizon, records))
        if len(due) < len(records):
            self.held[at] = records[len(due) :]
        return due
