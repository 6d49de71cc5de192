"""Picks the rows that each of our own paths adds to one request."""

from math import gcd
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.catalog import RowNumbers
from rerank.exposure import HIDDEN, SEEN, fingerprint
from rerank.hashing import mix
from rerank.items import Rows, Words
from rerank.jit import kernel
from rerank.recall.shelves import (
    AUTHOR,
    CATEGORY,
    EVERYTHING,
    TAG,
    Racks,
    category_of,
    row_of,
    shelf_of,
    stretch,
)

PATHS = ("neighbours", "authors", "topics", "fresh", "tail")
_NEIGHBOURS, _AUTHORS, _TOPICS, _FRESH, _TAIL = range(len(PATHS))
# Plain integers would each compile the helpers once more.
_WAS_SEEN, _TAKEN = np.int64(1), np.int64(2)
_TRIES_A_SHELF = 16


class Order(NamedTuple):
    quotas: NDArray[np.int64]
    """In the order of `PATHS`."""
    unseen_wanted: int
    """The tail goes on until this many items are added."""
    any_wanted: int
    """If fewer than this many are unseen, it adds seen ones."""
    oldest: int
    fresh_since: int
    now: int


class _Basket(NamedTuple):
    rows: Rows
    marks: NDArray[np.int64]
    """A hash table of fingerprints, each with its mark in the two lowest bits."""
    picked: RowNumbers
    ends: NDArray[np.int64]
    """Path p has `picked[ends[p]:ends[p + 1]]`."""


@kernel
def pick(
    racks: Racks,
    rows: Rows,
    words: Words,
    order: Order,
    sent: NDArray[np.uint64],
    clicked: RowNumbers,
    near: RowNumbers,
    exposure: bytes,
    hides: bytes,
    seed: int,
) -> tuple[RowNumbers, NDArray[np.int64]]:
    """Distinct rows that were not sent, hidden or seen, path after path, and where each path ends."""
    quotas, unseen_wanted, any_wanted, oldest, fresh_since, now = order
    seen, hidden = np.frombuffer(exposure, SEEN), np.frombuffer(hides, HIDDEN)
    most = unseen_wanted
    for quota in quotas:
        most += quota
    size = 8
    while size < 2 * (most + len(sent) + len(clicked) + len(seen) + len(hidden)):
        size *= 2
    marks, ends = np.zeros(size, np.int64), np.zeros(len(PATHS) + 1, np.int64)
    for entry in seen:
        _mark(marks, entry["item"], _WAS_SEEN, _WAS_SEEN)
    for number in clicked:
        _mark(marks, fingerprint(rows[number]["key"]), _WAS_SEEN, _WAS_SEEN)
    for entry in hidden:
        _mark(marks, entry["item"], _TAKEN, _TAKEN)
    for key in sent:
        _mark(marks, fingerprint(key), _TAKEN, _TAKEN)
    basket = _Basket(rows, marks, np.empty(most, np.int64), ends)

    for path in range(len(PATHS)):
        ends[path + 1] = ends[path]
        goal, luck = ends[path] + quotas[path], mix(np.uint64(seed) + np.uint64(path + 1))
        if path == _NEIGHBOURS:
            for number in near:
                if ends[path + 1] < goal and oldest <= rows[number]["published"] <= now:
                    _offer(basket, path, number, _WAS_SEEN)
        elif path == _FRESH:
            begin, end = stretch(racks, rows, EVERYTHING, max(fresh_since, oldest, 1), now)
            _browse(basket, path, goal, racks.entries[begin:end], luck, _WAS_SEEN)
        elif path != _TAIL:
            _follow_clicks(basket, path, goal, racks, words, clicked, oldest, now, luck)
        elif quotas[path]:
            begin, end = stretch(racks, rows, EVERYTHING, oldest, now)
            _browse(basket, path, max(goal, unseen_wanted), racks.entries[begin:end], luck, _WAS_SEEN)
            _browse(basket, path, any_wanted, racks.entries[begin:end], luck, _TAKEN)
    return basket.picked[: ends[-1]], ends


@kernel
def _follow_clicks(
    basket: _Basket,
    path: int,
    goal: int,
    racks: Racks,
    words: Words,
    clicked: RowNumbers,
    oldest: int,
    now: int,
    luck: np.uint64,
) -> None:
    """Each click in turn, newest first, gives one item from one of its shelves."""
    rows, turn, last_found = basket.rows, 0, 0
    while basket.ends[path + 1] < goal and turn - last_found < 2 * len(clicked):
        lap, back = divmod(turn, len(clicked))
        row, by_tag, luck = rows[clicked[-1 - back]], (lap + back) % 2, mix(luck + np.uint64(1))
        turn += 1
        kind, token = (AUTHOR, np.int64(row["author"])) if path == _AUTHORS else (CATEGORY, category_of(row))
        if path == _TOPICS and row["tags"] and (by_tag or not token):
            kind, token = TAG, np.int64(words[row["start"] + np.int64(luck % np.uint64(row["tags"]))])
        if not token:
            continue
        begin, end = stretch(racks, rows, shelf_of(kind, token), oldest, now)
        depth = np.float64(luck >> np.uint64(32)) / 2.0**32
        if begin < end and rows[row_of(racks.entries[begin])]["published"]:
            depth **= 2  # Half of the picks come from the newest quarter.
        for step in range(min(end - begin, _TRIES_A_SHELF)):
            place = begin + (int(depth * (end - begin)) + step) % (end - begin)
            if _offer(basket, path, row_of(racks.entries[place]), _WAS_SEEN):
                last_found = turn
                break


@kernel
def _browse(
    basket: _Basket, path: int, goal: int, entries: NDArray[np.uint64], luck: np.uint64, barred: np.int64
) -> None:
    """Every entry is equally likely, and a stride with no factor of their number meets each once."""
    count = max(len(entries), 1)
    place, stride = np.int64(luck % np.uint64(count)), int(count * 0.618) + 1
    while gcd(stride, count) > 1:
        stride += 1
    for _ in range(len(entries)):
        if basket.ends[path + 1] >= goal:
            return
        _offer(basket, path, row_of(entries[place]), barred)
        place = (place + stride) % count


@kernel
def _offer(basket: _Basket, path: int, number: int, barred: np.int64) -> bool:
    if not _mark(basket.marks, fingerprint(basket.rows[number]["key"]), _TAKEN, barred):
        return False
    basket.picked[basket.ends[path + 1]] = number
    basket.ends[path + 1] += 1
    return True


@kernel
def _mark(marks: NDArray[np.int64], item: np.uint32, mark: np.int64, barred: np.int64) -> bool:
    """Mark the item, unless its mark is `barred` or higher already."""
    slot = item & (len(marks) - 1)
    while marks[slot] and marks[slot] >> 2 != item:
        slot = (slot + 1) & (len(marks) - 1)
    if marks[slot] & 3 >= barred:
        return False
    marks[slot] = np.int64(item) << 2 | mark
    return True
