"""The rule layer: cut a list to a pool in which no type, category or topic crowds out the rest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rerank.hashing import mix
from rerank.items import Rows, Words
from rerank.jit import kernel
from rerank.loops import inlined, inner
from rerank.rules.placement import group_of
from rerank.rules.selectors import CATEGORY, TAG, TYPE, Selectors, match

COUNTER = np.dtype([("key", np.uint64), ("count", np.int64)])


@kernel
def thin_to_pool(
    rows: Rows,
    words: Words,
    tiers: NDArray[np.int8],
    queue: NDArray[np.int64],
    pool: int,
    quotas: NDArray[np.int64],
    level: int,
    pinned: NDArray[np.int64],
    clauses: NDArray[Any],
    values: NDArray[np.uint64],
) -> None:
    """Make all but `pool` of the queue ineligible. `pinned` has a selector for each pinned place."""
    candidates = rows[len(rows) - len(tiers) :]
    most_tags = 0
    for i in range(len(candidates)):
        most_tags = max(most_tags, candidates[i]["tags"])
    size = 8
    while size < 2 * (pool + len(pinned)) * (most_tags + 2):
        size *= 2
    counters = np.zeros(size, COUNTER)
    kept, matched = np.zeros(len(tiers), np.bool_), np.empty(len(tiers), np.bool_)

    room = pool
    for selector in pinned:
        match(Selectors(clauses, values), selector, candidates, words, matched)
        for i in queue:
            # Only from the first tier: a pin never brings a seen item ahead of an unseen one.
            if room and matched[i] and not kept[i] and tiers[i] == tiers[queue[0]]:
                kept[i] = _try_seat(counters, candidates[i], words, quotas, level, len(queue))
                room -= 1
                break

    begin = 0
    while room:
        end = begin
        while end < len(queue) and tiers[queue[end]] == tiers[queue[begin]]:
            end += 1
        # A tier is used up before the next is touched, with quotas doubled as often as that takes.
        allowance = 1
        while room and allowance < 2 * len(queue):
            for i in queue[begin:end]:
                if (
                    room
                    and not kept[i]
                    and _try_seat(counters, candidates[i], words, quotas, level, allowance)
                ):
                    kept[i] = True
                    room -= 1
            allowance *= 2
        begin = end

    for i in queue:
        if not kept[i]:
            tiers[i] = -1


@inner
def _try_seat(
    counters: NDArray[Any], item: Any, words: Words, quotas: NDArray[np.int64], level: int, allowance: int
) -> bool:
    """Count the item if its type, its category and each of its tags have room in its bucket."""
    bucket, tags = np.uint64(item["type"]) << np.uint64(32), words[item["start"] :]
    for counting in range(2):
        for label in range(item["tags"] + 2):
            # Items with no category count as one, or they would take every seat that others are denied.
            field = TYPE if label == 0 else CATEGORY if label == 1 else TAG
            token = tags[label - 2] if field == TAG else group_of(item, field, level)
            key = mix(bucket | np.uint64(token)) + np.uint64(field)
            counter = counters[_slot(counters, key)]
            if counting:
                counter["key"] = key
                counter["count"] += 1
            elif counter["count"] >= quotas[min(label, 2)] * allowance:
                return False
    return True


@inlined
def _slot(counters: NDArray[Any], key: np.uint64) -> int:
    slot = np.int64(key & np.uint64(len(counters) - 1))
    while counters[slot]["count"] and counters[slot]["key"] != key:
        slot = (slot + 1) & (len(counters) - 1)
    return slot  # type: ignore[return-value]
