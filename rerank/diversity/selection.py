"""The greedy loop behind every method, in the array functions and in the service."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.diversity.spaces import Space
from rerank.diversity.window import NONE, Window, admit, catch_up, known_penalty
from rerank.loops import inlined, inner
from rerank.rules.placement import Board, mark_violations

# Gains this close are a tie, whichever way rounding went.
TIE = 1e-10


class Standing(NamedTuple):
    """What comes before gain in the service. Each array has one entry a candidate."""

    tiers: NDArray[np.int8]
    held_place: NDArray[np.int64]  # its place in score order if nothing is known about it, else -1
    board: Board


@inner
def select(
    space: Space,
    window: Window,
    history: int,
    scores: NDArray[np.float64],
    theta: float,
    queue: NDArray[np.int64],
    k: int,
    standing: Standing | None,
) -> None:
    """Move the `k` picks to the front of `queue`, which comes sorted by tier, score and position.

    Candidate i is row `history + i` of the space.
    """
    entered = min(history, window.width)
    for age in range(entered):
        catch_up(window, space, history - entered + age, age)
        admit(window, space, history - entered + age, age)

    for place in range(k):
        if standing is not None:
            mark_violations(standing.board, standing.tiers, queue, history, place, k)
        position = _best(space, window, entered, history, scores, theta, queue, place, standing)
        pick = queue[position]
        for later in range(position, place, -1):
            queue[later] = queue[later - 1]
        queue[place] = pick
        if standing is not None:
            standing.board.broken[place] = standing.board.violations[pick]
        if window.method != NONE:
            if window.entered[history + pick] != entered:
                catch_up(window, space, history + pick, entered)
            admit(window, space, history + pick, entered)
            entered += 1


@inlined
def _best(
    space: Space,
    window: Window,
    entered: int,
    history: int,
    scores: NDArray[np.float64],
    theta: float,
    queue: NDArray[np.int64],
    place: int,
    standing: Standing | None,
) -> int:
    """Walk down the queue until scores alone rule the rest out."""
    # Relative to the best score left, so that large scores do not round the penalties away.
    leading = theta * scores[queue[place]]
    weight = 1 - theta
    least_cost = weight * window.least_penalty
    best, to_beat = place, -math.inf
    fewest = 0 if standing is None else 1 << 32
    for position in range(place, len(queue)):
        candidate = queue[position]
        relevance = theta * scores[candidate] - leading
        if standing is not None and standing.tiers[candidate] != standing.tiers[queue[place]]:
            break
        if fewest == 0 and relevance - least_cost <= to_beat:
            break
        if standing is not None:
            violations = standing.board.violations[candidate]
            if violations > fewest:
                continue
            if violations < fewest:
                best, to_beat, fewest = position, -math.inf, violations
            if standing.held_place[candidate] >= 0:
                continue
        row = history + candidate
        if relevance - weight * known_penalty(window, row, entered) > to_beat:
            penalty = 0.0 if window.method == NONE else catch_up(window, space, row, entered)
            if relevance - weight * penalty > to_beat:
                best, to_beat = position, relevance - weight * penalty + TIE

    if standing is not None:
        # No more than `place` candidates can be ahead of one whose place has come.
        for position in range(place, min(2 * place + 1, len(queue))):
            candidate = queue[position]
            if (
                0 <= standing.held_place[candidate] <= place
                and standing.board.violations[candidate] == fewest
            ):
                return position
    return best
