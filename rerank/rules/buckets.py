"""The rule layer: cut a list to a pool in which no type, category or topic crowds out the rest."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.hashing import mix
from rerank.items import Rows, Words
from rerank.jit import kernel
from rerank.loops import inlined, inner
from rerank.rules.placement import group_of
from rerank.rules.selectors import CATEGORY, TAG, TYPE, Selectors, match

NO_QUOTA = 1 << 32
COUNTER = np.dtype([("key", np.uint64), ("count", np.int64)])


class Seating(NamedTuple):
    counters: NDArray[Any]  # a hash table over each bucket, and its categories and tags
    spare: NDArray[np.int64]  # seats left for items with no category, and with no tags
    quotas: NDArray[np.int64]  # per type, category and tag
    level: int
    unlimited: int  # an allowance that lets everything in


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
    most_labels = all_labels = 0
    for i in range(len(candidates)):
        labels = candidates[i]["tags"] + 2
        most_labels, all_labels = max(most_labels, labels), all_labels + labels
    size = 8
    while size < 2 * min(pool * most_labels, all_labels):
        size *= 2
    counters = np.zeros(size, COUNTER)
    kept, matched = np.zeros(len(tiers), np.bool_), np.empty(len(tiers), np.bool_)

    # No quota holds back items with no category or no tags, so they get only the seats that scores give them.
    spare = np.zeros(2, np.int64)
    for i in queue[:pool]:
        spare[0] += candidates[i]["path"][0] == 0 or quotas[1] == NO_QUOTA
        spare[1] += candidates[i]["tags"] == 0 or quotas[2] == NO_QUOTA
    seating, room = Seating(counters, spare, quotas, level, len(queue)), pool
    for selector in pinned:
        match(Selectors(clauses, values), selector, candidates, words, matched)
        for i in queue:
            # Only from the first tier: a pin never brings a seen item ahead of an unseen one.
            if room and matched[i] and not kept[i] and tiers[i] == tiers[queue[0]]:
                kept[i] = _try_seat(seating, candidates[i], words, len(queue))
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
                if room and not kept[i] and _try_seat(seating, candidates[i], words, allowance):
                    kept[i] = True
                    room -= 1
            allowance *= 2
        begin = end

    for i in queue:
        if not kept[i]:
            tiers[i] = -1


@inner
def _try_seat(seating: Seating, item: Any, words: Words, allowance: int) -> bool:
    """Count the item if its bucket, its category and one of its tags are under quota times `allowance`."""
    counters, spare, quotas = seating.counters, seating.spare, seating.quotas
    category, tags = group_of(item, CATEGORY, seating.level), words[item["start"] :][: item["tags"]]
    of_type, of_category = _key(item, TYPE, 0), _key(item, CATEGORY, category)
    if allowance < seating.unlimited:
        if counters[_slot(counters, of_type)]["count"] >= quotas[0] * allowance:
            return False
        if (
            counters[_slot(counters, of_category)]["count"] >= quotas[1] * allowance
            if category
            else spare[0] <= 0
        ):
            return False
        has_room = len(tags) == 0 and spare[1] > 0
        for tag in tags:
            has_room |= counters[_slot(counters, _key(item, TAG, tag))]["count"] < quotas[2] * allowance
        if not has_room:
            return False
    spare[0] -= category == 0
    spare[1] -= len(tags) == 0
    _count(counters, of_type)
    _count(counters, of_category)
    for tag in tags:
        _count(counters, _key(item, TAG, tag))
    return True


@inlined
def _key(item: Any, field: int, token: int) -> np.uint64:
    return mix(np.uint64(item["type"]) << np.uint64(32) | np.uint64(token)) + np.uint64(field)


@inlined
def _count(counters: NDArray[Any], key: np.uint64) -> None:
    counter = counters[_slot(counters, key)]
    counter["key"] = key
    counter["count"] += 1


@inlined
def _slot(counters: NDArray[Any], key: np.uint64) -> int:
    slot = np.int64(key & np.uint64(len(counters) - 1))
    while counters[slot]["count"] and counters[slot]["key"] != key:
        slot = (slot + 1) & (len(counters) - 1)
    return slot  # type: ignore[return-value]
