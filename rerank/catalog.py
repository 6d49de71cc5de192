"""Every known item, in arrays, found by the hash of its id."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from rerank.hashing import keys
from rerank.items import CATALOGUED, ROW, Items, Rows, Words, describe, word_count, words_in
from rerank.jit import kernel
from schemas.messages import Item

Slots = NDArray[np.int32]
RowNumbers = NDArray[np.int64]


class Catalog:
    """A row keeps its number until its item is forgotten; a forgotten row is all zeros until it is reused."""

    def __init__(self, kind_depth: int = 1) -> None:
        self.kind_depth = kind_depth
        self.ids: list[str] = []
        self.listeners: list[Callable[[RowNumbers], None]] = []
        """Each is told which rows have just changed."""
        self.slots: Slots = np.full(64, -1, np.int32)
        self._rows: Rows = np.zeros(16, ROW)
        self._words: Words = np.zeros(1024, np.uint32)
        self._words_used = 0
        self._free: list[int] = []
        self.items = Items(self._rows[:0], self._words)

    def __len__(self) -> int:
        return len(self.ids) - len(self._free)

    def find(self, item_keys: NDArray[np.uint64]) -> RowNumbers:
        """The row of each key, or -1."""
        return find_rows(self.slots, self._rows, item_keys)

    def put(self, items: Sequence[Item]) -> None:
        if not items:
            return
        latest = list({item.item_id: item for item in items}.values())
        rows, words = describe(latest, self.kind_depth)
        numbers = self.find(np.ascontiguousarray(rows["key"]))
        new = np.flatnonzero(numbers < 0)
        numbers[new] = [self._allocate(latest[i].item_id) for i in new.tolist()]
        self._make_room(len(words))
        rows["start"] += self._words_used
        rows["flags"] |= CATALOGUED
        self._rows[numbers] = rows
        self._words[self._words_used : self._words_used + len(words)] = words
        self._words_used += len(words)
        link_rows(self.slots, self._rows, numbers[new])
        self._changed(numbers)

    def forget(self, item_id: str) -> None:
        numbers = self.find(keys([item_id]))
        if (number := int(numbers[0])) >= 0:
            _unlink(self.slots, self._rows, number)
            self._rows[number] = np.zeros((), ROW)
            self.ids[number] = ""
            self._free.append(number)
            self._changed(numbers)

    def _allocate(self, item_id: str) -> int:
        if self._free:
            self.ids[self._free[-1]] = item_id
            return self._free.pop()
        self.ids.append(item_id)
        return len(self.ids) - 1

    def _make_room(self, words: int) -> None:
        if len(self.ids) > len(self._rows):
            # Zeroed pages cost no memory until they are written, so doubling is cheap.
            grown = np.zeros(2 ** len(self.ids).bit_length(), ROW)
            grown[: len(self._rows)] = self._rows
            self._rows, self.slots = grown, np.full(2 * len(grown), -1, np.int32)
            link_rows(self.slots, grown, np.flatnonzero(grown["flags"]))
        if self._words_used + words > len(self._words):
            wanted = words + words_in(self._rows)
            # NumPy asks for huge pages and a kernel does not, and requests read all over the pool.
            pool = np.empty(wanted + wanted // 2, np.uint32)
            self._words, self._words_used = pool, _compact(self._rows, self._words, pool)

    def _changed(self, numbers: RowNumbers) -> None:
        self.items = Items(self._rows[: len(self.ids)], self._words)
        for listener in self.listeners:
            listener(numbers)


@kernel(inline="always")
def _home(slots: Slots, key: np.uint64) -> int:
    return int(np.int64(key & np.uint64(len(slots) - 1)))


@kernel
def find_rows(slots: Slots, rows: Rows, item_keys: NDArray[np.uint64]) -> RowNumbers:
    numbers = np.empty(len(item_keys), np.int64)
    # A pass with no branches lets the processor wait for all the cache misses at once.
    for i in range(len(item_keys)):
        numbers[i] = slots[_home(slots, item_keys[i])]
    for i in range(len(item_keys)):
        slot = _home(slots, item_keys[i])
        while numbers[i] >= 0 and rows[numbers[i]]["key"] != item_keys[i]:
            slot = (slot + 1) & (len(slots) - 1)
            numbers[i] = slots[slot]
    return numbers


@kernel
def link_rows(slots: Slots, rows: Rows, numbers: RowNumbers) -> None:
    for number in numbers:
        slot = _home(slots, rows[number]["key"])
        while slots[slot] >= 0:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = number


@kernel
def _unlink(slots: Slots, rows: Rows, number: int) -> None:
    """Close the gap with the entries that had probed past it, so that lookups need no tombstones."""
    mask = len(slots) - 1
    gap = _home(slots, rows[number]["key"])
    while slots[gap] != number:
        gap = (gap + 1) & mask
    slot = (gap + 1) & mask
    while slots[slot] >= 0:
        if (slot - _home(slots, rows[slots[slot]]["key"])) & mask >= (slot - gap) & mask:
            slots[gap], gap = slots[slot], slot
        slot = (slot + 1) & mask
    slots[gap] = -1


@kernel
def _compact(rows: Rows, words: Words, pool: Words) -> int:
    """Move the words that are still in use to `pool`, and return how many they are."""
    at = 0
    for row in rows:
        if row["flags"]:
            for i in range(word_count(row)):
                pool[at + i] = words[row["start"] + i]
            row["start"] = at
            at += word_count(row)
    return at
