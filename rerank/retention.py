"""The four retention features, which are added to the standardised click score."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rerank.exposure import INTERACTED, SEEN
from rerank.items import Rows
from rerank.jit import kernel
from schemas.generations import KindRates

FEATURES = ("interaction", "first_visit", "last_visit", "novelty")

KindTable = NDArray[Any]
Floats = NDArray[np.float64]
_KIND = np.dtype([("kind", np.int64), ("first", np.float64), ("last", np.float64), ("rate", np.float64)])

_LIFT_SCALE = 10.0  # Ten points of next-day return count as one standard deviation of the click score.
_HALF_LIFE_HOURS = 24.0
_DECAY = 0.5 ** (np.arange(256) / _HALF_LIFE_HOURS)
_NOVELTY_PRIOR = 5.0  # In items shown: one exposure must not use up a kind's novelty.
_RATE_PRIOR = 50.0  # In impressions: the weight of everyone's rate against this user's.
_RATE_CAP = 3.0


def kind_table(kinds: Sequence[KindRates]) -> KindTable:
    return np.array(sorted((k.kind, k.first_visit, k.last_visit, k.interaction) for k in kinds), _KIND)


NO_TABLE = kind_table([])


@kernel
def add_retention(
    scores: Floats,
    rows: Rows,
    predicted: Floats,
    exposure: bytes,
    table: KindTable,
    weights: tuple[float, float, float, float],
) -> Floats:
    """Add the weighted features to `scores`, and return them in the order of `FEATURES`.

    The candidates are the last rows. `predicted` is their interaction rates: NaN for one that has none,
    or empty when all have none.
    """
    count = len(scores)
    kinds, shown, decayed, interacted = _exposure_by_kind(exposure)
    total_shown, total_decayed, total_interacted = shown[-1], decayed[-1], interacted[-1]
    usual_rate = total_interacted / max(total_shown, 1.0)
    terms = np.zeros((4, count))
    rate_sum = novelty_sum = rated = described = 0.0
    for i in range(count):
        kind = int(rows[len(rows) - count + i]["kind"])
        rate = novelty = np.nan
        if kind:
            slot, learnt = _slot(kinds, kind), _find(table, kind)
            prior = table[learnt]["rate"] if learnt >= 0 and table[learnt]["rate"] else usual_rate
            if learnt >= 0:
                terms[1, i] = weights[1] * _LIFT_SCALE * table[learnt]["first"]
                terms[2, i] = weights[2] * _LIFT_SCALE * table[learnt]["last"]
            if prior > 0:
                rate = (interacted[slot] + _RATE_PRIOR * prior) / (shown[slot] + _RATE_PRIOR)
            novelty = 1 - decayed[slot] / (total_decayed + _NOVELTY_PRIOR)
            novelty_sum += novelty
            described += 1
        if len(predicted) and not np.isnan(predicted[i]):
            rate = min(max(predicted[i], 0.0), 1e30)
        if not np.isnan(rate):
            rate_sum += rate
            rated += 1
        terms[0, i], terms[3, i] = rate, novelty
    # Both are measured from the list's mean, which is also what an item of unknown kind gets.
    for i in range(count):
        rate, novelty = terms[0, i], terms[3, i]
        known = rate_sum > 0 and not np.isnan(rate)
        terms[0, i] = weights[0] * min(rate * rated / rate_sum - 1, _RATE_CAP) if known else 0.0
        terms[3, i] = 0.0 if np.isnan(novelty) else weights[3] * (novelty - novelty_sum / described)
        # Rounding drops the noise of a mean, which would otherwise break ties between equal scores.
        scores[i] += np.rint((terms[0, i] + terms[1, i] + terms[2, i] + terms[3, i]) * 2.0**30) / 2.0**30
    return terms


@kernel
def _exposure_by_kind(exposure: bytes) -> tuple[NDArray[np.int32], Floats, Floats, Floats]:
    """A hash table of kinds, and sums for each slot; the last entry of a sum is its total."""
    seen = np.frombuffer(exposure, SEEN)
    size = 16
    while size <= len(seen):
        size *= 2
    kinds, sums = np.zeros(size, np.int32), np.zeros((3, size + 1))
    for entry in seen:
        if entry["kind"]:
            slot = _slot(kinds, int(entry["kind"]))
            kinds[slot] = entry["kind"]
            for place in (slot, size):
                sums[0, place] += 1
                sums[1, place] += _DECAY[entry["hours"]]
                sums[2, place] += entry["marks"] >= INTERACTED
    return kinds, sums[0], sums[1], sums[2]


@kernel
def _slot(kinds: NDArray[np.int32], kind: int) -> int:
    slot = kind & (len(kinds) - 1)
    while kinds[slot] and kinds[slot] != kind:
        slot = (slot + 1) & (len(kinds) - 1)
    return slot


@kernel
def _find(table: KindTable, kind: int) -> int:
    low, high = 0, len(table)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if table[middle]["kind"] < kind else (low, middle)
    return low if low < len(table) and table[low]["kind"] == kind else -1
