"""The order in which candidates are considered."""

import numpy as np
from numpy.typing import NDArray

from rerank.jit import kernel


def queue_of(scores: NDArray[np.float64], tiers: NDArray[np.int8]) -> NDArray[np.int64]:
    """The eligible candidates by tier, then score, then position."""
    return _by_tier((-scores).argsort(kind="stable"), tiers)


@kernel
def _by_tier(by_score: NDArray[np.int64], tiers: NDArray[np.int8]) -> NDArray[np.int64]:
    """A counting sort, which keeps score order within a tier."""
    ends = np.zeros(129, np.int32)
    for tier in tiers:
        if tier >= 0:
            ends[tier + 1] += 1
    for tier in range(128):
        ends[tier + 1] += ends[tier]
    queue = np.empty(ends[128], np.int64)
    for candidate in by_score:
        if tiers[candidate] >= 0:
            queue[ends[tiers[candidate]]] = candidate
            ends[tiers[candidate]] += 1
    return queue
