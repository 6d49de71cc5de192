"""The greedy loop behind every method, in the array functions and in the service."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.diversity.spaces import Space, own_similarity
from rerank.diversity.window import NONE, Window, admit, catch_up, is_behind, known_penalty
from rerank.lanes import short_loops
from rerank.loops import inlined, inner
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

    The queue comes sorted by tier, score and position. Each place walks down it only until scores alone
    rule the rest out, and passes over candidates whose last known penalty already does.
    """
    short_loops()
    shown, k, weight = min(history, window.width), len(penalties), 1 - theta
    for seat in range(shown):
        catch_up(window, space, seat, seat)
        admit(window, seat, own_similarity(space, window.rows[seat]), seat)

    for place in range(k):
        entered, first = shown + place, queue[place]
        # Gains are relative to the best score left, so that large scores do not round the penalties away.
        leading = theta * scores[first]
        best, to_beat, fewest = place, -math.inf, 0
        if standing is not None:
            mark_violations(standing.board, standing.tiers, queue, history, place, k)
            fewest = int(standing.board.violations[first])
        for position in range(place, len(queue)):
            # Unsigned indices spare the check for negative ones.
            candidate = np.uint64(queue[np.uint64(position)])
            relevance = theta * scores[candidate] - leading
            if fewest == 0 and relevance - weight * window.least_penalty <= to_beat:
                break
            if standing is not None:
                violations = standing.board.violations[candidate]
                if standing.tiers[candidate] != standing.tiers[first]:
                    break
                if violations < fewest:
                    best, to_beat, fewest = position, -math.inf, violations
                if violations > fewest or standing.held_place[candidate] >= 0:
                    continue
            seat = window.seats[candidate]
            if relevance - weight * known_penalty(window, seat, entered) > to_beat:
                if is_behind(window, seat, entered):
                    catch_up(window, space, seat, entered)
                gain = relevance - weight * window.penalties[seat]
                if gain > to_beat:
                    best, to_beat = position, gain + TIE
        if standing is not None:
            best = _held_or(best, standing, queue, place, fewest)
            standing.board.broken[place] = fewest

        pick = queue[best]
        for position in range(best, place, -1):
            queue[position] = queue[position - 1]
        queue[place], seat = pick, window.seats[pick]
        if is_behind(window, seat, entered):
            catch_up(window, space, seat, entered)
        penalties[place] = window.penalties[seat]
        if window.method != NONE and place + 1 < k:
            admit(window, seat, own_similarity(space, window.rows[seat]), entered)


@inlined
def _held_or(best: int, standing: Standing, queue: NDArray[np.int64], place: int, fewest: int) -> int:
    """A candidate whose place has come goes first. It cannot be more than `place` deep in the queue."""
    for position in range(place, min(2 * place + 1, len(queue))):
        candidate = queue[position]
        if 0 <= standing.held_place[candidate] <= place and standing.board.violations[candidate] == fewest:
            return position
    return best
