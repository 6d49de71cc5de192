"""The catalog's rows by category, tag and author, newest first.

An entry is a shelf's token in the high half of a word and a row number in the low half. Entries are sorted
by token, then time, then item key, so their order does not depend on the order of updates. They lie in 64
racks with room to spare, so that an update moves only a few racks' entries.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.catalog import RowNumbers
from rerank.hashing import extend_path, mix
from rerank.items import LEVELS, Items, Rows, Words
from rerank.jit import kernel

Entries = NDArray[np.uint64]

EVERYTHING = 0
CATEGORY, TAG, AUTHOR = 1, 2, 3
_RACKS = 64
_RACK_SHIFT, _HALF, _ONE = np.uint64(58), np.uint64(32), np.uint64(1)


class Racks(NamedTuple):
    entries: Entries
    starts: NDArray[np.int64]
    sizes: NDArray[np.int64]


class Period(NamedTuple):
    oldest: int
    entries: Entries
    """Those of the period, newest first."""


class Shelves:
    def __init__(self) -> None:
        self.racks = Racks(np.zeros(0, np.uint64), np.zeros(_RACKS + 1, np.int64), np.zeros(_RACKS, np.int64))
        # For each row: a hash of all that decides its places, and a bit for each rack that it is in.
        self._placed = np.zeros((0, 2), np.uint64)

    def update(self, items: Items, numbers: RowNumbers, wanted: NDArray[np.bool_]) -> None:
        """These distinct rows have changed, and only the wanted ones belong on the shelves."""
        self._placed = with_room(self._placed, len(items.rows))
        rows = items.rows[numbers]
        order = np.lexsort((rows["key"], -rows["published"]))
        added = _take_out(self.racks, self._placed, *items, numbers[order], wanted[order])
        added = added[np.argsort(added >> _HALF, kind="stable")]
        counts = np.bincount((added >> _RACK_SHIFT).astype(np.int64), minlength=_RACKS)
        self._make_room(self.racks.sizes + counts)
        _put_in(self.racks, items.rows, added, counts)

    def _make_room(self, needed: NDArray[np.int64]) -> None:
        entries, starts, sizes = self.racks
        if (needed > np.diff(starts)).any():
            wider = np.concatenate([[0], np.cumsum(needed + needed // 4 + needed.sum() // 512 + 16)])
            self.racks = Racks(np.empty(wider[-1], np.uint64), wider, sizes)
            for old, new, size in zip(starts, wider, sizes, strict=False):
                self.racks.entries[new : new + size] = entries[old : old + size]


def published_within(racks: Racks, rows: Rows, oldest: int, newest: int) -> Period:
    begin, end = stretch(racks, rows, EVERYTHING, oldest, newest)
    return Period(oldest, racks.entries[begin:end])


def with_room(column: NDArray[Any], rows: int) -> NDArray[Any]:
    """The column itself if it has that many rows, else a longer copy that ends in zeros."""
    if len(column) >= rows:
        return column
    longer = np.zeros((2 * rows, *column.shape[1:]), column.dtype)
    longer[: len(column)] = column
    return longer


@kernel
def shelf_of(kind: int, token: int | np.int64) -> int:
    return int(np.int64(extend_path(np.uint32(kind), np.uint32(token))))


@kernel(inline="always")
def category_of(row: Any) -> int:
    """The token of the whole path; 0 for none."""
    token = 0
    for level in range(LEVELS):
        token = int(row["path"][level]) or token
    return token


@kernel(inline="always")
def row_of(entry: np.uint64) -> int:
    return int(np.int64(np.uint32(entry)))


@kernel
def stretch(racks: Racks, rows: Rows, shelf: int, oldest: int, newest: int) -> tuple[int, int]:
    """Where a shelf's entries from `newest` back to `oldest` begin and end."""
    rack, lowest_key = shelf >> 26, np.uint64(0)
    low, high = racks.starts[rack], racks.starts[rack] + racks.sizes[rack]
    begin = _place(racks.entries, low, high, rows, shelf, newest, lowest_key)
    return begin, _place(racks.entries, begin, high, rows, shelf, oldest - 1, lowest_key)


@kernel
def _place(
    entries: Entries, low: int, high: int, rows: Rows, shelf: int | np.int64, time: int, key: np.uint64
) -> int:
    while low < high:
        middle = (low + high) // 2
        found = np.int64(entries[middle] >> _HALF)
        before = found < shelf
        if found == shelf:
            row = rows[row_of(entries[middle])]
            before = row["published"] > time or (row["published"] == time and row["key"] < key)
        if before:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _take_out(
    racks: Racks, placed: Entries, rows: Rows, words: Words, numbers: RowNumbers, wanted: NDArray[np.bool_]
) -> Entries:
    """Remove the rows whose places have changed, and return their new entries."""
    room = 0
    for number in numbers:
        room += 3 + rows[number]["tags"]
    added, count = np.empty(room, np.uint64), 0
    leaving, touched = np.zeros(len(rows) // 64 + 1, np.uint64), np.uint64(0)
    for i in range(len(numbers)):
        number, first = numbers[i], count
        row, digest, racks_used = rows[number], np.uint64(0), np.uint64(0)
        if wanted[i]:
            count = _write_shelves(row, words, added, count)
            digest = mix(row["key"] + np.uint64(row["published"]))
        for at in range(first, count):
            added[at] = added[at] << _HALF | np.uint64(number)
            digest = mix(digest ^ added[at])
            racks_used |= _ONE << (added[at] >> _RACK_SHIFT)
        if digest == placed[number, 0]:
            count = first
        else:
            leaving[number >> 6] |= _ONE << np.uint64(number & 63)
            touched |= placed[number, 1]
            placed[number, 0], placed[number, 1] = digest, racks_used
    for rack in range(_RACKS):
        if touched >> np.uint64(rack) & _ONE:
            entries = racks.entries[racks.starts[rack] : racks.starts[rack] + racks.sizes[rack]]
            kept = np.uint64(0)
            for entry in entries:
                entries[kept] = entry
                kept += ~leaving[np.uint32(entry) >> np.uint32(6)] >> (entry & np.uint64(63)) & _ONE
            racks.sizes[rack] = kept
    return added[:count]


@kernel
def _write_shelves(row: Any, words: Words, shelves: Entries, at: int) -> int:
    shelves[at] = EVERYTHING
    at += 1
    for kind, token in ((CATEGORY, category_of(row)), (AUTHOR, np.int64(row["author"]))):
        if token:
            shelves[at] = shelf_of(kind, token)
            at += 1
    for tag in range(row["tags"]):
        shelves[at + tag] = shelf_of(TAG, np.int64(words[row["start"] + tag]))
    return at + int(row["tags"])


@kernel
def _put_in(racks: Racks, rows: Rows, added: Entries, counts: NDArray[np.int64]) -> None:
    """Merge sorted entries into each rack from its end, so that nothing moves twice."""
    entries, done = racks.entries, 0
    for rack in range(_RACKS):
        start = racks.starts[rack]
        end = start + racks.sizes[rack]
        for shift in range(counts[rack], 0, -1):
            entry = added[done + shift - 1]
            row = rows[row_of(entry)]
            place = _place(entries, start, end, rows, np.int64(entry >> _HALF), row["published"], row["key"])
            for at in range(end - 1, place - 1, -1):
                entries[np.uint64(at + shift)] = entries[np.uint64(at)]
            entries[place + shift - 1], end = entry, place
        racks.sizes[rack] += counts[rack]
        done += counts[rack]
