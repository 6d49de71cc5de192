"""Diverse selection over a request's items, under placement rules."""

from typing import NewType

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rerank.diversity.features import features_of
from rerank.diversity.selection import Standing, select
from rerank.diversity.spaces import compare_block
from rerank.diversity.window import DPP, MMR, NONE, SSD, open_window
from rerank.items import Items, Rows, Words
from rerank.jit import kernel
from rerank.lanes import LANES, gather, indices, where
from rerank.order import by_tier, presort
from rerank.rules.placement import NO_PLACEMENT, Placement, set_board

METHODS = {"none": NONE, "dpp": DPP, "mmr": MMR, "ssd": SSD}

Blend = NewType("Blend", NDArray[np.float64])
Selection = tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.uint32]]


def blend_of(
    *, tree: float = 0, tags: float = 0, attributes: float = 0, author: float = 0, embedding: float = 0
) -> Blend:
    """Only the ratios matter: each slate renormalises over the fields that its candidates have."""
    weights = np.array([tree, tags, attributes, author, embedding], np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("similarity weights must be finite and not negative")
    return Blend(weights / (weights.max() or 1))


def diversify(
    slate: Items,
    history: int,
    scores: NDArray[np.float64],
    tiers: NDArray[np.int8],
    k: int,
    method: int,
    theta: float,
    window: int,
    blend: Blend,
    placement: Placement = NO_PLACEMENT,
) -> Selection:
    """The picked candidates in order, each one's penalty, and the placement rules that each broke.

    The slate holds `history` shown items, oldest first, then the candidates. A place goes to the lowest
    tier (never -1), then the lowest mask of violations, then the largest
    `theta * score - (1 - theta) * penalty`, then the higher score, then the earlier candidate.
    """
    if not len(scores) == len(tiers) == len(slate.rows) - history:
        raise ValueError("scores and tiers must have an entry for each candidate of the slate")
    ascending, k = presort(scores), max(min(k, len(scores)), 0)
    return _diversify(
        *slate, history, scores, tiers, ascending, k, method, float(theta), window, blend, *placement
    )


def similarities(
    slate: Items, history: int, chosen: ArrayLike, blend: Blend, tiers: NDArray[np.int8] | None = None
) -> NDArray[np.float64]:
    """The matrix that `diversify` sees between the `chosen` rows of the slate, history included."""
    if tiers is None:
        tiers = np.zeros(len(slate.rows) - history, np.int8)
    return _similarities(
        *slate, history, tiers, np.arange(len(slate.rows))[np.asarray(chosen, np.int64)], blend
    )


@kernel
def _diversify(
    rows: Rows,
    words: Words,
    history: int,
    scores: NDArray[np.float64],
    tiers: NDArray[np.int8],
    ascending: NDArray[np.int64],
    k: int,
    method: int,
    theta: float,
    width: int,
    blend: Blend,
    rules: Rows,
    clauses: Rows,
    values: NDArray[np.uint64],
) -> Selection:
    queue = by_tier(scores, ascending, tiers)
    k = min(k, len(queue))
    window = open_window(method if theta < 1 else NONE, width, 0.0, history, len(scores), queue, k)
    features = features_of(rows, words, history, tiers, blend)
    held_place = np.empty(len(scores), np.int64)
    for place, candidate in enumerate(queue):
        held_place[candidate] = place if window.width and not features.described[history + candidate] else -1
    board = set_board(Placement(rules, clauses, values), rows, words, history, k)
    penalties = np.empty(k)
    select(features, window, history, scores, theta, queue, penalties, Standing(tiers, held_place, board))

    return queue[:k], penalties, board.broken


@kernel
def _similarities(
    rows: Rows, words: Words, history: int, tiers: NDArray[np.int8], chosen: NDArray[np.int64], blend: Blend
) -> NDArray[np.float64]:
    features = features_of(rows, words, history, tiers, blend)
    matrix, found = np.empty((len(chosen), len(chosen))), np.empty((len(chosen), LANES))
    for first in range(0, len(chosen), LANES):
        block = first + indices()
        compare_block(features, gather(chosen, where(len(chosen) > block, block, 0)), chosen, found.ravel())
        for i in range(len(chosen)):
            for j in range(first, min(first + LANES, len(chosen))):
                matrix[i, j] = 1.0 if chosen[i] == chosen[j] else found[i, j - first]
    return matrix
