"""Which candidates are eligible or seen, and their click scores on one scale."""

import numpy as np
from numpy.typing import NDArray

from rerank.exposure import HIDDEN, INTERACTED, SEEN, index_of, position_in
from rerank.hashing import mix
from rerank.items import CATALOGUED, WITHDRAWN, Rows
from rerank.jit import kernel

Floats = NDArray[np.float64]
Tiers = NDArray[np.int8]

UNSEEN, ALREADY_SEEN, INELIGIBLE = 0, 1, -1
# Why a candidate is not eligible; 0 when it is.
DUPLICATE, USER_HID, IS_WITHDRAWN = 1, 2, 3

_OUTLIER_DEVIATIONS = 25.0
_LINEAR_UP_TO = 6.0


@kernel
def screen(
    rows: Rows, scores: Floats, exposure: bytes, hides: bytes
) -> tuple[Tiers, Tiers, NDArray[np.int64], int]:
    """Tiers, reasons for ineligibility, showings since the last click, and the count of catalog misses.

    The candidates are the last rows. Of an item's duplicates, the first with the highest score stays.
    """
    count = len(scores)
    rows = rows[len(rows) - count :]
    seen, hidden = np.frombuffer(exposure, SEEN), np.frombuffer(hides, HIDDEN)
    seen_slots, hidden_slots = index_of(seen), index_of(hidden)
    tiers, reasons, repeats = np.zeros(count, np.int8), np.zeros(count, np.int8), np.zeros(count, np.int64)
    size = 8
    while size < 4 * count:
        size *= 2
    kept = np.zeros(size, np.int32)
    misses = 0
    for i in range(count):
        key = rows[i]["key"]
        misses += not rows[i]["flags"] & CATALOGUED
        position = position_in(seen, seen_slots, key)
        if rows[i]["flags"] & WITHDRAWN:
            reasons[i] = IS_WITHDRAWN
        elif position_in(hidden, hidden_slots, key) >= 0:
            reasons[i] = USER_HID
        elif position >= 0:
            tiers[i], repeats[i] = ALREADY_SEEN, seen[position]["marks"] % INTERACTED
        slot = np.int64(key & np.uint64(size - 1))
        while kept[slot] and rows[kept[slot] - 1]["key"] != key:
            slot = (slot + 1) & (size - 1)
        twin = kept[slot] - 1
        # One withdrawn copy withdraws the item, so it wins over every other copy.
        if twin >= 0 and (reasons[twin] or not (reasons[i] or scores[i] > scores[twin])):
            reasons[i] = reasons[i] or DUPLICATE
        else:
            kept[slot] = i + 1
            if twin >= 0:
                reasons[twin] = DUPLICATE
    for i in range(count):
        if reasons[i]:
            tiers[i] = INELIGIBLE
    return tiers, reasons, repeats, misses


@kernel
def standardised(scores: Floats, tiers: Tiers) -> Floats:
    """Eligible scores in standard deviations from their mean, in the same order.

    Outliers, such as a sentinel of -999, have no say in the scale, and are drawn in logarithmically.
    """
    result, work = np.zeros(len(scores)), np.empty(len(scores))
    lowest, highest = np.inf, -np.inf
    for i in range(len(scores)):
        if tiers[i] >= 0:
            lowest, highest = min(lowest, scores[i]), max(highest, scores[i])
    if not lowest < highest:
        return result
    # Halves cannot overflow when subtracted. Each extreme counts once, or enough sentinels would be typical.
    work[0], work[1], count = lowest / 2, highest / 2, 2
    for i in range(len(scores)):
        if tiers[i] >= 0 and lowest < scores[i] < highest:
            work[count] = scores[i] / 2
            count += 1
    median = _select(work, count, count // 2)
    apart = 0
    for i in range(count):
        work[apart] = abs(work[i] - median)
        apart += work[apart] > 0
    if not apart:
        return result
    typical = _select(work, apart, (apart - 1) // 2)
    inliers = total = squares = 0.0
    for i in range(len(scores)):
        result[i] = value = min(max((scores[i] / 2 - median) / typical, -1e300), 1e300)
        # The margin keeps rounding from deciding about a score that lies exactly on the fence.
        if tiers[i] >= 0 and abs(value) <= _OUTLIER_DEVIATIONS + 1e-3:
            inliers, total, squares = inliers + 1, total + value, squares + value * value
    mean = total / inliers
    scale = 1 / np.sqrt(squares / inliers - mean * mean)
    for i in range(len(scores)):
        result[i] = value = (result[i] - mean) * scale
        if abs(value) > _LINEAR_UP_TO:
            result[i] = np.copysign(_LINEAR_UP_TO + np.log1p(abs(value) - _LINEAR_UP_TO), value)
    return result


@kernel
def _select(values: Floats, count: int, rank: int) -> float:
    """The value at `rank` among the first `count` in sorted order, by quickselect with no branch on data."""
    low, high, draw = 0, count, np.uint64(1)
    while True:
        draw = mix(draw + np.uint64(high))
        pivot = values[low + np.int64(draw % np.uint64(high - low))]
        below = low
        for i in range(low, high):
            value = values[i]
            values[i], values[below] = values[below], value
            below += value < pivot
        if rank < below:
            high = below
            continue
        equal = below
        for i in range(below, high):
            value = values[i]
            values[i], values[equal] = values[equal], value
            equal += value <= pivot
        if rank < equal or equal == below:
            return float(pivot)
        low = equal
