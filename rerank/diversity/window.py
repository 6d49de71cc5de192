"""The sliding window of recent picks, and what it costs a row to resemble them.

With S[W] = L L', `factor` is the inverse of L, so a row with similarities s to the window has
residual = S[i, i] - |factor s|^2. A new member appends one line to the factor, and the oldest leaves
by Givens rotations. Rows catch up with those changes only when selection asks about them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.diversity.spaces import Space, similarity
from rerank.jit import kernel
from rerank.loops import dot, inlined, inner

NONE, DPP, MMR, SSD = range(4)

# Only a ready matrix can come near this: every other space keeps residuals above 0.001.
LEAST_RESIDUAL = 1e-6


class Window(NamedTuple):
    method: int
    width: int
    least_penalty: float
    members: NDArray[np.int64]  # every row that has entered, in order; the last `width` count
    factor: NDArray[np.float64]
    departed: NDArray[np.float64]  # the direction that left with the last member to go
    entered: NDArray[np.int64]  # per row: how many members had entered when it last caught up
    similarities: NDArray[np.float64]  # per row: to the window of that moment, oldest first
    residuals: NDArray[np.float64]
    penalties: NDArray[np.float64]


@kernel(no_cpython_wrapper=True)
def open_window(method: int, width: int, least_penalty: float, rows: int, length: int) -> Window:
    """An empty window that at most `length` of the `rows` will pass through."""
    width = 0 if method == NONE else min(width, length)
    least_penalty = least_penalty if width else 0.0
    side = 0 if method == MMR else width
    penalties = np.empty(rows)
    entered = np.empty(rows, np.int64)
    for row in range(rows):
        penalties[row] = least_penalty
        entered[row] = 0
    return Window(
        method if width else NONE,
        width,
        least_penalty,
        np.empty(length, np.int64),
        np.empty((side, side)),
        np.empty(side),
        entered,
        np.empty((rows, width)),
        np.empty(rows),
        penalties,
    )


@inlined
def known_penalty(window: Window, row: int, entered: int) -> float:
    """A lower bound that costs nothing: penalties only grow, until a member leaves."""
    return window.penalties[row] if entered <= window.width else window.least_penalty  # type: ignore[no-any-return]


@inner
def catch_up(window: Window, space: Space, row: int, entered: int) -> float:
    """The row's penalty once `entered` members have entered."""
    before = window.entered[row]
    size, size_before = min(entered, window.width), min(before, window.width)
    gone = (entered - size) - (before - size_before)
    kept = max(size_before - gone, 0)
    similarities = window.similarities[row]

    # Only the last departure is remembered, so a row that missed more than that starts again.
    if before == 0 or window.method == MMR or (gone and entered - before > 1):
        residual, projected = similarity(space, row, row), 0
    else:
        residual, projected = window.residuals[row], kept
        if gone:
            residual += dot(window.departed, similarities, size) ** 2

    if gone:
        for slot in range(kept):
            similarities[slot] = similarities[slot + gone]
    for slot in range(kept, size):
        similarities[slot] = similarity(space, row, window.members[entered - size + slot])

    if window.method == MMR:
        penalty = window.least_penalty if gone else window.penalties[row]
        for slot in range(0 if gone else kept, size):
            penalty = max(penalty, similarities[slot])
    else:
        for line in range(projected, size):
            residual -= dot(window.factor[line], similarities, line + 1) ** 2
        volume = residual if residual > LEAST_RESIDUAL else LEAST_RESIDUAL
        penalty = -math.log(volume) if window.method == DPP else 1 - math.sqrt(volume)
    window.entered[row], window.residuals[row], window.penalties[row] = entered, residual, penalty
    return penalty


@inner
def admit(window: Window, space: Space, row: int, entered: int) -> None:
    """Make the row the newest member. It must have caught up."""
    window.members[entered] = row
    if window.method == MMR:
        return
    factor, similarities, size = window.factor, window.similarities[row], entered
    if entered >= window.width:
        _drop_oldest(factor, window.departed)
        similarities, size = similarities[1:], window.width - 1

    newest = factor[size]
    for slot in range(size):
        newest[slot] = 0.0
    newest[size] = 1.0
    residual = similarity(space, row, row)
    for line in range(size):
        earlier = factor[line]
        along = dot(earlier, similarities, line + 1)
        residual -= along * along
        for slot in range(line + 1):
            newest[slot] -= along * earlier[slot]
    # A member that shows a ready matrix to be indefinite has no volume to take away.
    scale = 1 / math.sqrt(max(residual, LEAST_RESIDUAL)) if residual > -LEAST_RESIDUAL else 0.0
    for slot in range(size + 1):
        newest[slot] *= scale


@inner
def _drop_oldest(factor: NDArray[np.float64], departed: NDArray[np.float64]) -> None:
    """Rotate the first column into `departed`, and move what is left up and to the left."""
    length = departed[0] = factor[0, 0]
    squares = length * length
    for line in range(1, len(factor)):
        source, target, carried = factor[line][1:], factor[line - 1], departed[1:]
        head = factor[line, 0]
        squares += head * head
        longer = math.sqrt(squares)
        cosine, sine = (length / longer, head / longer) if longer else (1.0, 0.0)
        carried[line - 1] = 0.0
        for slot in range(line):
            target[slot] = cosine * source[slot] - sine * carried[slot]
            carried[slot] = cosine * carried[slot] + sine * source[slot]
        length = departed[0] = longer
