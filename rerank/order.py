"""The order in which candidates are considered: by tier, then score, then position."""

import numpy as np
from numpy.typing import NDArray

from rerank.jit import kernel

# Up to this many, counting who is ahead of each candidate is quicker than calling a sort.
FEW = 160
_NOT_SORTED = np.zeros(0, np.int64)


def presort(scores: NDArray[np.float64]) -> NDArray[np.int64]:
    """The `ascending` that the kernels below take. NumPy's unstable sort is much its fastest."""
    return scores.argsort() if len(scores) > FEW else _NOT_SORTED


def queue_of(scores: NDArray[np.float64], tiers: NDArray[np.int8]) -> NDArray[np.int64]:
    """The eligible candidates, in order."""
    return by_tier(scores, presort(scores), tiers)


@kernel
def by_score(scores: NDArray[np.float64], ascending: NDArray[np.int64]) -> NDArray[np.int64]:
    count = len(scores)
    queue, ahead, placed = np.empty(count, np.int64), np.empty(count, np.int64), np.zeros(count, np.int64)
    if len(ascending):
        run, previous = 0, np.nan
        for position in range(count):
            candidate = ascending[count - 1 - position]
            run, previous = run if scores[candidate] == previous else position, scores[candidate]
            ahead[candidate] = run
    else:
        for candidate in range(count):
            score, higher = -np.inf if np.isnan(scores[candidate]) else scores[candidate], 0
            for other in range(count):
                higher += scores[other] > score
            ahead[candidate] = higher
    for candidate in range(count):
        queue[ahead[candidate] + placed[ahead[candidate]]] = candidate
        placed[ahead[candidate]] += 1
    return queue


@kernel
def by_tier(
    scores: NDArray[np.float64], ascending: NDArray[np.int64], tiers: NDArray[np.int8]
) -> NDArray[np.int64]:
    ranked, queue = by_score(scores, ascending), np.empty(len(scores) + 1, np.int64)
    last, count = -1, 0
    for candidate in range(len(tiers)):
        last = max(last, tiers[candidate])
    for tier in range(last + 1):
        for candidate in ranked:
            queue[count] = candidate
            count += tiers[candidate] == tier
    return queue[:count]
