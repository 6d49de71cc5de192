"""The sliding window of recent picks, and what it costs a row to resemble them.

The window keeps a factor F with F'F = inverse(S[W]), so a row with similarities s to the members has
residual = S[i, i] - |F s|^2. While the window grows, F is the inverse of the Cholesky factor of S[W], and
each member appends a line. Once it is full, a reflection gathers all that the oldest member contributes
into one line, which the new member's line replaces.

Rows sit in blocks of eight seats, best first, and a block catches up only when selection asks about it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.diversity.spaces import Space, compare_block, hidden_overlap, own_similarity
from rerank.jit import kernel
from rerank.lanes import LANES, Lanes, indices, lane, load, repeat, sqrt, store, total, where
from rerank.loops import dots, inlined, inner, larger, log

NONE, DPP, MMR, SSD = range(4)

# Only a ready matrix can come near this: every other space keeps residuals above 0.001.
LEAST_RESIDUAL = 1e-6


class Window(NamedTuple):
    """The nth member to enter has slot n % width."""

    method: int
    width: int
    least_penalty: float
    members: NDArray[np.int64]  # per slot: its row
    factor: NDArray[np.float64]  # per line and slot, padded with zeros; the last line is spare
    coefficients: NDArray[np.float64]  # per line: for `_combined`
    seats: NDArray[np.int64]  # per candidate in the queue
    rows: NDArray[np.int64]  # per seat: its row; 0 if it is empty
    waiting: NDArray[np.uint8]  # per seat: whether it holds a candidate that has not entered
    penalties: NDArray[np.float64]  # per seat, as of when its block last caught up
    explained: NDArray[np.float64]  # per seat: |F s|^2 then, or for MMR the largest of s
    entered: NDArray[np.int64]  # per block: how many members had entered by then
    similarities: NDArray[np.float64]  # per block, slot and seat


@kernel(no_cpython_wrapper=True)
def open_window(
    method: int,
    width: int,
    least_penalty: float,
    history: int,
    candidates: int,
    queue: NDArray[np.int64],
    k: int,
) -> Window:
    """Seat the history that fits, then the queue. Candidate i is row `history + i`."""
    shown = min(history, width)
    width = 0 if method == NONE else min(width, shown + k)
    shown, least_penalty = (shown, least_penalty) if width else (0, 0.0)
    blocks, side = (shown + len(queue)) // LANES + 1, 0 if method == MMR else width + -width % LANES
    rows, waiting = np.zeros(blocks * LANES, np.int64), np.zeros(blocks * LANES, np.uint8)
    penalties, explained = np.empty(len(rows)), np.empty(len(rows))
    for seat in range(len(rows)):
        penalties[seat], explained[seat] = least_penalty, least_penalty if method == MMR else 0.0
    seats, caught_up = np.empty(candidates, np.int64), np.empty(blocks, np.int64)
    for block in range(blocks):
        caught_up[block] = -1
    for seat in range(shown):
        rows[seat] = history - shown + seat
    for seat, candidate in enumerate(queue, shown):
        seats[candidate], rows[seat], waiting[seat] = seat, history + candidate, True
    lines = side + 4  # They are read four at a time, and one is spare.
    factor = _aligned(np.zeros(lines * side + LANES), lines, side)
    return Window(
        method if width else NONE,
        width,
        least_penalty,
        np.empty(width, np.int64),
        factor,
        np.empty(side),
        seats,
        rows,
        waiting,
        penalties,
        explained,
        caught_up,
        _aligned(np.empty((blocks * width + 1) * LANES), blocks, width * LANES),
    )


@kernel(no_cpython_wrapper=True)
def _aligned(room: NDArray[np.float64], lines: int, length: int) -> NDArray[np.float64]:
    """A table in which no load of lanes straddles two cache lines. It needs room for eight more numbers."""
    start = -np.int64(room.ctypes.data) // room.itemsize % LANES
    return room[start : start + lines * length].reshape(lines, length)


@inlined
def known_penalties(window: Window, block: int, entered: int) -> Lanes:
    """Lower bounds that cost nothing: penalties only grow, until a member leaves."""
    return load(window.penalties, block * LANES) if entered <= window.width else repeat(window.least_penalty)


@inlined
def current_penalties(window: Window, space: Space, block: int, entered: int) -> Lanes:
    if window.method != NONE and window.entered[block] != entered:
        _catch_up(window, space, block, entered)
    return load(window.penalties, block * LANES)


@inner
def _catch_up(window: Window, space: Space, block: int, entered: int) -> None:
    seats, similarities = block * LANES, window.similarities[block]
    rows, size, slid = load(window.rows, seats), min(entered, window.width), entered > window.width
    first = max(window.entered[block], entered - size)
    window.entered[block] = entered
    slot, unseen = first % window.width if slid else first, entered - first
    while unseen:  # twice if the slots wrap around
        members = window.members[slot : slot + unseen]
        compare_block(space, rows, members, similarities[slot * LANES :])
        slot, unseen = 0, unseen - len(members)

    hidden = hidden_overlap(space, rows, size)
    if window.method == MMR:
        nearest = repeat(window.least_penalty) if slid else load(window.explained, seats)
        for slot in range(0 if slid else first, size):
            nearest = larger(nearest, load(similarities, slot * LANES))
        store(window.explained, seats, nearest)
        store(window.penalties, seats, nearest + hidden)
        return

    # Until the window slides F is triangular, and its earlier lines do not change.
    explained = repeat(0.0) if slid else load(window.explained, seats)
    for line in range(0 if slid else first, size, 4):
        a = b = c = d = repeat(0.0)
        lines = window.factor[line : line + 4]
        for slot in range(size if slid else min(line + 4, size)):
            part = load(similarities, slot * LANES)
            a, b = a + part * lines[0, slot], b + part * lines[1, slot]
            c, d = c + part * lines[2, slot], d + part * lines[3, slot]
        explained = explained + a * a + b * b + c * c + d * d
    store(window.explained, seats, explained)
    residuals = larger(own_similarity(space, rows) - explained - hidden, repeat(LEAST_RESIDUAL))
    store(window.penalties, seats, 0 - log(residuals) if window.method == DPP else 1 - sqrt(residuals))


@inlined
def admit(window: Window, space: Space, seat: int, entered: int) -> None:
    """Make a seat that has caught up the newest member."""
    newest, size = entered % window.width, min(entered, window.width)
    window.members[newest] = window.rows[seat]
    if window.method == MMR:
        return
    factor, along, slid = window.factor, window.coefficients, entered >= window.width
    if slid:
        _vacate(window, newest)
    spare, side = len(factor) - 1, len(along)
    for slot in range(size):
        factor[spare, slot] = window.similarities[seat // LANES, slot * LANES + seat % LANES]
    explained = repeat(0.0)
    for line in range(0, size, LANES):
        slots = side if slid else line + LANES
        products = dots(factor, line + indices(), repeat(spare), slots)
        store(along, line, products)
        explained = explained + products * products
    residual = lane(own_similarity(space, repeat(window.rows[seat])), 0) - total(explained)
    # A member that shows a ready matrix to be indefinite has no volume to take away.
    scale = 1 / math.sqrt(max(residual, LEAST_RESIDUAL)) if residual > -LEAST_RESIDUAL else 0.0
    for slot in range(0, size, LANES):
        store(factor[newest], slot, _combined(window, slot, 0 if slid else slot, size) * -scale)
    factor[newest, newest] = scale


@inlined
def _vacate(window: Window, oldest: int) -> None:
    """Reflect the slot's column onto its own line (Householder), then clear both."""
    size, factor, column = window.width, window.factor, window.coefficients
    squares = 0.0
    for line in range(size):
        column[line] = factor[line, oldest]
        squares += column[line] ** 2
    length = math.copysign(math.sqrt(squares), column[oldest])
    column[oldest] += length
    scale = 1 / (length * column[oldest]) if length else 0.0
    for slot in range(0, size, LANES):
        shadow, kept = _combined(window, slot, 0, size) * scale, slot + indices() != oldest
        for line in range(size):
            store(factor[line], slot, where(kept, load(factor[line], slot) - shadow * column[line], 0))
        store(factor[oldest], slot, repeat(0.0))


@inlined
def _combined(window: Window, slot: int, first: int, end: int) -> Lanes:
    """Eight slots of the sum of these lines, each times its coefficient."""
    sums = repeat(0.0)
    for line in range(first, end):
        sums = sums + load(window.factor[line], slot) * window.coefficients[np.uint64(line)]
    return sums
