"""From an observation's keys and raw scores to the network's numbers, through what training counted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rerank.catalog import Slots, find_rows, link_rows
from rerank.jit import kernel
from rerank.learning.ranking.features import Keys, Observation
from rerank.learning.ranking.network import Fields, Inputs

Floats = NDArray[np.float32]

SHOWN, CLICKED, INTERACTED, ELSEWHERE = range(4)
"""The counts kept for each key. The last is of clicks and interactions in other business lines."""
ENTRY = np.dtype([("key", "<u8"), ("counts", "<f4", (4,)), ("embedding", "<i4")], align=True)
KNOTS = 33

# Each rate is smoothed twice, lightly and heavily, and the network learns the blend that suits a field.
_SMOOTHED = np.array([CLICKED, CLICKED, INTERACTED, INTERACTED])
_PRIOR_SHOWN = np.array([3, 20, 5, 50], np.float32)
_HALF_SURE = np.array([10, 3], np.float32)

_RANKS = (np.arange(KNOTS) + 0.5) / KNOTS
_KNOT_VALUES = np.log(_RANKS / (1 - _RANKS)) / 2


class Encoder:
    """`entries[0]` stands for every absent or unknown key, and `totals` counts all examples."""

    def __init__(self, entries: NDArray[Any], totals: Floats, knots: NDArray[np.float64]) -> None:
        self.entries, self.totals, self.knots = entries, totals, knots
        self._slots = np.full(2 ** (2 * len(entries)).bit_length(), -1, np.int32)
        link_rows(self._slots, entries, np.arange(len(entries)))
        self.weigh_counts()

    def weigh_counts(self) -> None:
        """Turn each key's counts into evidence. Call it again after changing them."""
        counts = np.ascontiguousarray(self.entries["counts"].T)
        base = ((self.totals[_SMOOTHED] + 1) / (self.totals[SHOWN] + 2)).clip(1e-6, 0.999)[:, None]
        hits, prior = counts[_SMOOTHED], _PRIOR_SHOWN[:, None]
        # The log-odds of the smoothed rate, less those of the overall rate: 0 for an unknown key.
        lift = np.log((1 + hits / (prior * base)) / (1 + (counts[SHOWN] - hits) / (prior * (1 - base))))
        amounts = counts[[SHOWN, ELSEWHERE]]
        # Unlike a count this levels off, so it stays in range as the counts go on growing.
        sureness = amounts / (amounts + _HALF_SURE[:, None])
        self._evidence = np.ascontiguousarray(np.concatenate([lift, sureness]).T)

    def encode(self, seen: Observation) -> Inputs:
        return Inputs(
            self._fields(seen.request),
            self._fields(seen.candidate),
            _placed(seen.amounts, self.knots[2:]),
            _placed(seen.upstream, self.knots[:2]),
            self._fields(seen.clicked).rows,
            seen.likeness,
        )

    def find(self, keys: Keys) -> NDArray[np.int64]:
        return np.maximum(find_rows(self._slots, self.entries, keys.ravel()), 0).reshape(keys.shape)

    def _fields(self, keys: Keys) -> Fields:
        rows, evidence = _look_up(self._slots, self.entries, self._evidence, keys.ravel())
        return Fields(rows.reshape(keys.shape), evidence.reshape(*keys.shape, -1))


def knots_of(seen: Observation) -> NDArray[np.float64]:
    """Quantiles of the recorded scores, interaction rates and each amount; all equal when there are none."""
    given = (column[~np.isnan(column)] for raw in (seen.upstream, seen.amounts) for column in raw[:, 0].T)
    return np.array(
        [
            np.quantile(values, _RANKS, method="nearest") if len(values) else np.zeros(KNOTS)
            for values in given
        ]
    )


@kernel
def _placed(raw: NDArray[np.float64], knots: NDArray[np.float64]) -> Floats:
    """Whether each number is there, and its place among the recorded ones: any scale will do."""
    requests, rows, columns = raw.shape
    placed = np.zeros((requests, rows, 2 * columns), np.float32)
    for request, row, column in np.ndindex(raw.shape):
        number, recorded = float(raw[request, row, column]), knots[column]
        if not np.isnan(number) and recorded[0] < recorded[-1]:
            placed[request, row, column] = 1
            placed[request, row, columns + column] = _place(number, recorded)
    return placed


@kernel(inline="always")
def _place(number: float, recorded: NDArray[np.float64]) -> float:
    passed = 0
    for knot in range(KNOTS):
        passed += recorded[knot] <= number
    if passed in (0, KNOTS):
        return float(_KNOT_VALUES[max(passed - 1, 0)])
    low, high = recorded[passed - 1] / 2, recorded[passed] / 2  # Halved, so that no gap overflows.
    share = (number / 2 - low) / (high - low) if low < high else 0.0
    return float((1 - share) * _KNOT_VALUES[passed - 1] + share * _KNOT_VALUES[passed])


@kernel
def _look_up(
    slots: Slots, entries: NDArray[Any], evidence: Floats, keys: Keys
) -> tuple[NDArray[np.int32], Floats]:
    numbers = find_rows(slots, entries, keys)
    rows, found = np.empty(len(keys), np.int32), np.empty((len(keys), evidence.shape[1]), np.float32)
    for i in range(len(keys)):
        number = max(numbers[i], 0)
        rows[i] = entries[number]["embedding"]
        for column in range(evidence.shape[1]):
            found[i, column] = evidence[number, column]
    return rows, found
