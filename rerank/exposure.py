"""What a user has seen and hidden, as packed records that kernels read in place.

The layouts are a stored format. Entries run from oldest to newest.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rerank.items import LEVELS, Rows, kind_of
from rerank.jit import kernel

# `hours` counts back from the user's clock. `marks` counts showings since the last click, below INTERACTED.
SEEN = np.dtype([("item", "<u4"), ("kind", "<u2"), ("hours", "u1"), ("marks", "u1")])
INTERACTED = 128
# Enough of an item for diversity and rules when it came inline, and so is not in the catalog.
SHOWN = np.dtype([("key", "<u8"), ("path", "<u4", (LEVELS,)), ("author", "<u4"), ("type", "<u4")])
HIDDEN = np.dtype([("item", "<u4"), ("day", "<u4")])

Packed = NDArray[Any]
Bytes = NDArray[np.uint8]
"""Entries as the kernels return them, since NumPy is slow to copy records."""
Indices = NDArray[np.int64]


@kernel
def fingerprint(key: np.uint64) -> np.uint32:
    """Half of a key: with 128 items seen, one candidate in 30 million is taken for one of them."""
    return np.uint32(key >> np.uint64(32))


@kernel
def index_of(entries: Packed) -> NDArray[np.int32]:
    """A hash table for `position_in`."""
    size = 8
    while size < 4 * len(entries):
        size *= 2
    slots = np.zeros(size, np.int32)
    for position in range(len(entries)):
        slot = entries[position]["item"] & (size - 1)
        while slots[slot]:
            slot = (slot + 1) & (size - 1)
        slots[slot] = position + 1
    return slots


@kernel
def position_in(entries: Packed, slots: NDArray[np.int32], key: np.uint64) -> int:
    item = fingerprint(key)
    slot = item & (len(slots) - 1)
    while slots[slot] and entries[slots[slot] - 1]["item"] != item:
        slot = (slot + 1) & (len(slots) - 1)
    return int(slots[slot] - 1)


@kernel
def aged(exposure: bytes, hours: int, lifetime: int) -> Bytes:
    seen = np.frombuffer(exposure, SEEN)
    kept, count = np.empty(len(seen), SEEN), 0
    for entry in seen:
        if entry["hours"] + hours <= lifetime:
            kept[count] = entry
            kept[count]["hours"] += hours
            count += 1
    return kept[:count].view(np.uint8)


@kernel
def with_seen(exposure: bytes, rows: Rows, picks: Indices, mark: int, limit: int) -> Bytes:
    """Move the picked rows to the newest end. `mark` is 1 for a showing, 0 for a click, or INTERACTED."""
    seen = np.frombuffer(exposure, SEEN)
    slots = index_of(seen)
    moved = np.zeros(len(seen), np.bool_)
    entries = np.zeros(len(seen) + len(picks), SEEN)
    for i in range(len(picks)):
        row, entry = rows[picks[i]], entries[len(seen) + i]
        position = position_in(seen, slots, row["key"])
        entry["item"] = fingerprint(row["key"])
        if position >= 0:
            moved[position] = True
            entry["kind"], entry["marks"] = seen[position]["kind"], seen[position]["marks"]
        entry["kind"] = row["kind"] or entry["kind"]
        if mark != 1:
            entry["marks"] = entry["marks"] & INTERACTED | mark
        elif entry["marks"] % INTERACTED < INTERACTED - 1:
            entry["marks"] += 1
    start = len(seen)
    for position in range(len(seen) - 1, -1, -1):
        if not moved[position]:
            start -= 1
            entries[start] = seen[position]
    return entries[max(start, len(entries) - limit) :].view(np.uint8)


@kernel
def with_shown(window: bytes, rows: Rows, picks: Indices, limit: int) -> Bytes:
    shown = np.frombuffer(window, SHOWN)
    entries = np.empty(len(shown) + len(picks), SHOWN)
    for i in range(len(shown)):
        entries[i] = shown[i]
    for i in range(len(picks)):
        copy_outline(rows[picks[i]], entries[len(shown) + i])
    return entries[max(0, len(entries) - limit) :].view(np.uint8)


@kernel
def restore_outline(window: bytes, rows: Rows, kind_depth: int) -> None:
    """Describe the one item in `rows` as it last stood in `window`."""
    for entry in np.frombuffer(window, SHOWN):
        if entry["key"] == rows[0]["key"] and has_outline(entry):
            copy_outline(entry, rows[0])
            rows[0]["kind"] = kind_of(rows[0], kind_depth)


@kernel(inline="always")
def has_outline(entry: Any) -> bool:
    """A blank entry must not hide what the catalog has learnt since."""
    return bool(entry["path"][0] or entry["author"] or entry["type"])


@kernel
def copy_outline(source: Any, target: Any) -> None:
    """The fields that a SHOWN entry and an item's row share."""
    target["key"], target["author"], target["type"] = source["key"], source["author"], source["type"]
    for level in range(LEVELS):
        target["path"][level] = source["path"][level]


@kernel
def kind_seen(exposure: bytes, rows: Rows) -> int:
    """The kind of the one item in `rows`: its own, else the one that it was shown with."""
    for entry in np.frombuffer(exposure, SEEN):
        if entry["item"] == fingerprint(rows[0]["key"]):
            return int(rows[0]["kind"]) or int(entry["kind"])
    return int(rows[0]["kind"])


def with_hidden(hidden: bytes, key: int, day: int, limit: int) -> bytes:
    entries, item = np.frombuffer(hidden, HIDDEN), fingerprint(np.uint64(key))
    added = np.array([(item, day)], HIDDEN)
    return np.append(entries[entries["item"] != item], added)[-limit:].tobytes()


def hidden_since(hidden: bytes, day: int) -> bytes:
    entries = np.frombuffer(hidden, HIDDEN)
    # Day 0 means that no time was known, so the hide has no age.
    return entries.compress((entries["day"] >= day) | (entries["day"] == 0)).tobytes()
