"""The greedy loop behind every method, in the array functions and in the service."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.diversity.spaces import Space
from rerank.diversity.window import NONE, Window, admit, current_penalties, known_penalties
from rerank.lanes import LANES, Lanes, first_true, gather, lane, largest, load, repeat, where
from rerank.loops import any_true, inlined, inner, larger
from rerank.rules.placement import Board, mark_violations

# Gains this close are a tie, whichever way rounding went.
TIE = 1e-10


class Standing(NamedTuple):
    """What comes before gain in the service. Each array has an entry for each candidate."""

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
    penalties: NDArray[np.float64],
    standing: Standing | None,
) -> None:
    """Fill as many places as `penalties` has, moving each pick from the queue to its front.

    The queue comes sorted by tier, score and position. History enters the window first, at places below 0.
    """
    shown, k = min(history, window.width), len(penalties)
    for place in range(-shown, k):
        seat = entered = shown + place
        if place >= 0:
            pick, settled = queue[place], False
            if standing is not None:
                mark_violations(standing.board, standing.tiers, queue, history, place, k)
                pick, settled = _first_in_standing(standing, queue, place)
                standing.board.broken[place] = standing.board.violations[pick]
            if not settled:
                pick = _largest_gain(space, window, history, scores, theta, pick, entered, standing)
            _move_to_front(queue[place:], pick)
            seat = window.seats[pick]
            window.waiting[seat] = False
        penalty = lane(current_penalties(window, space, seat // LANES, entered), seat % LANES)
        if place >= 0:
            penalties[place] = penalty
        if window.method != NONE and place + 1 < k:
            admit(window, space, seat, entered)


@inlined
def _largest_gain(
    space: Space,
    window: Window,
    history: int,
    scores: NDArray[np.float64],
    theta: float,
    leader: int,
    entered: int,
    standing: Standing | None,
) -> int:
    """Of the leader and its rivals behind it.

    The search stops where scores alone rule the rest out, and passes over blocks whose last known
    penalties already do.
    """
    # Gains are relative to the best score left, so that large scores do not round the penalties away.
    leading, weight = theta * scores[leader], 1 - theta
    best, to_beat = leader, -math.inf
    for block in range(window.seats[leader] // LANES, len(window.entered)):
        candidates = larger(load(window.rows, block * LANES) - history, repeat(0))
        relevances = theta * gather(scores, candidates) - leading
        rivals = load(window.waiting, block * LANES) != 0
        if standing is not None:
            rivals = rivals & _of_equal_standing(standing, candidates, leader)
        if any_true(rivals & (relevances - weight * known_penalties(window, block, entered) > to_beat)):
            gains = relevances - weight * current_penalties(window, space, block, entered)
            gains = where(rivals & (gains > to_beat), gains, -math.inf)
            gain = largest(gains)
            if gain > to_beat:
                best, to_beat = lane(candidates, first_true(gains >= gain - TIE)), gain + TIE
        if lane(relevances, LANES - 1) - weight * window.least_penalty <= to_beat:
            break
    return best


@inlined
def _first_in_standing(standing: Standing, queue: NDArray[np.int64], place: int) -> tuple[int, bool]:
    """The first of the lowest tier with the lowest violations, or one as good whose held place has come."""
    violations, leader = standing.board.violations, queue[place]
    for candidate in queue[place:]:
        if not violations[leader] or standing.tiers[candidate] != standing.tiers[leader]:
            break
        leader = candidate if violations[candidate] < violations[leader] else leader
    # A candidate whose place has come cannot be more than `place` deep in the queue.
    for candidate in queue[place : 2 * place + 1]:
        if 0 <= standing.held_place[candidate] <= place and violations[candidate] == violations[leader]:
            return candidate, True
    return leader, False


@inlined
def _of_equal_standing(standing: Standing, candidates: Lanes, leader: int) -> Lanes:
    same_tier = gather(standing.tiers, candidates) == standing.tiers[leader]
    same_violations = gather(standing.board.violations, candidates) == standing.board.violations[leader]
    return same_tier & same_violations & (gather(standing.held_place, candidates) == -1)


@inlined
def _move_to_front(queue: NDArray[np.int64], pick: int) -> None:
    carried = pick
    for position in range(len(queue)):
        queue[position], carried = carried, queue[position]
        if carried == pick:
            break
