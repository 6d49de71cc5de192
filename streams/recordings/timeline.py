"""Puts the entries of recordings in the order in which a worker should meet them."""

import heapq
import time
from collections.abc import Iterator

from rerank.days import event_time
from schemas.messages import Record
from streams.recordings.entries import Entry
from streams.recordings.sorting import Row, Sorter

_UNTIMED_ITEM = -2
_UNTIMED = -1
_NEVER = 2**63
_TRAFFIC = ("candidates", "events")


class Timeline:
    """Merges by each message's own time.

    Items and params often have only a Kafka timestamp. In a backfill that is years from the traffic's `ts`,
    so they are placed by the traffic's Kafka timestamps instead.
    """

    def __init__(self) -> None:
        self._timed = Sorter()
        self._stamped = {"items": Sorter(), "params": Sorter()}
        self._now = time.time_ns() // 1_000_000
        self._previous = _UNTIMED
        self._earliest = self._first_item = _NEVER
        self._last_traffic = _UNTIMED
        self._position = 0
        self._newest: dict[tuple[int, bytes], tuple[int, int]] = {}
        self._forgotten: set[bytes | None] = set()

    def start_file(self) -> None:
        self._previous = _UNTIMED

    def add(self, entry: Entry, own_time: int | None) -> None:
        kind, record = entry.kind, entry.record
        sorter, stamp = self._timed, record.timestamp
        if stamp >= 0:
            moment = self._previous = event_time(own_time, stamp)
            if own_time is None:
                sorter = self._stamped.get(kind, sorter)
                if kind == "items":
                    moment = stamp = self._in_offset_order(record)
        elif own_time is None and kind == "items" and self._is_opening(record):
            moment = stamp = _UNTIMED_ITEM
            entry.opening = True
        else:
            moment = self._previous = self._previous if own_time is None else own_time
            stamp = record.timestamp = min(moment, self._now)

        if 0 <= stamp < self._earliest:
            self._earliest = stamp
        if kind == "items":
            self._first_item = min(self._first_item, _UNTIMED_ITEM if sorter is self._timed else stamp)
        elif stamp > self._last_traffic and kind in _TRAFFIC:
            self._last_traffic = stamp
        self._position += 1
        sorter.add((moment, stamp, self._position, entry))

    def _in_offset_order(self, record: Record) -> int:
        """Producers' clocks differ, and an item's later offset must win here as it does in a worker."""
        place = record.partition, record.key or b""
        offset, stamp = self._newest.get(place, (-1, 0))
        if record.offset <= offset or not record.key:
            return record.timestamp
        self._newest[place] = record.offset, max(stamp, record.timestamp)
        return self._newest[place][1]

    def _is_opening(self, record: Record) -> bool:
        """An untimed item goes first, unless it is a tombstone or follows its own."""
        if record.value is None:
            self._forgotten.add(record.key)
        return record.key not in self._forgotten

    def __len__(self) -> int:
        return self._position

    def __iter__(self) -> Iterator[Entry]:
        items, params = (sorter.sorted() for sorter in self._stamped.values())
        if self._first_item > self._last_traffic:
            # A catalog that is newer than all the traffic is a snapshot, taken to go with it.
            yield from (row[3] for row in items)
        stamped = heapq.merge(items, params)
        waiting: Row | None = next(stamped, None)
        for _, _, _, entry in self._timed.sorted():
            record = entry.record
            if record.timestamp < 0:
                record.timestamp = 0 if self._earliest == _NEVER else self._earliest
            while waiting and waiting[0] <= record.timestamp and entry.kind in _TRAFFIC:
                yield waiting[3]
                waiting = next(stamped, None)
            yield entry
        if waiting:
            yield waiting[3]
            yield from (row[3] for row in stamped)

    def close(self) -> None:
        for sorter in (self._timed, *self._stamped.values()):
            sorter.close()
