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
from rerank.lanes import LANES, larger, load, store, total, zeros
from rerank.loops import inlined, inner

NONE, DPP, MMR, SSD = range(4)

# Only a ready matrix can come near this: every other space keeps residuals above 0.001.
LEAST_RESIDUAL = 1e-6


class Window(NamedTuple):
    """The nth member to enter has slot n % width."""

    method: int
    width: int
    least_penalty: float
    members: NDArray[np.int64]  # per slot: its row
    factor: NDArray[np.float64]  # per line and slot, padded with zeros
    work: NDArray[np.float64]
    seats: NDArray[np.int64]  # per candidate in the queue
    rows: NDArray[np.int64]  # per seat: its row, or -1 once that has entered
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
    rows = np.empty(blocks * LANES, np.int64)
    penalties, explained = np.empty(len(rows)), np.empty(len(rows))
    for seat in range(len(rows)):
        position = seat - shown
        rows[seat] = history + position if position < 0 else -1
        penalties[seat], explained[seat] = least_penalty, least_penalty if method == MMR else 0.0
    seats, caught_up = np.empty(candidates, np.int64), np.empty(blocks, np.int64)
    for block in range(blocks):
        caught_up[block] = -1
    for position, candidate in enumerate(queue):
        seats[candidate], rows[shown + position] = shown + position, history + candidate
    return Window(
        method if width else NONE,
        width,
        least_penalty,
        np.empty(width, np.int64),
        np.zeros((side + 3, side)),  # Lines are read four at a time.
        np.zeros(side),
        seats,
        rows,
        penalties,
        explained,
        caught_up,
        np.empty((blocks, width, LANES)),
    )


@inlined
def known_penalty(window: Window, seat: int, entered: int) -> float:
    """A lower bound that costs nothing: penalties only grow, until a member leaves."""
    return window.penalties[np.uint64(seat)] if entered <= window.width else window.least_penalty


@inlined
def is_behind(window: Window, seat: int, entered: int) -> bool:
    return window.method != NONE and window.entered[seat // LANES] != entered


@inner
def catch_up(window: Window, space: Space, seat: int, entered: int) -> None:
    """Bring the penalties of the seat's block up to date."""
    block = seat // LANES
    seats, similarities = block * LANES, window.similarities[block]
    rows, penalties = window.rows[seats:], window.penalties[seats:]
    size, slid = min(entered, window.width), entered > window.width
    first = max(window.entered[block], entered - size)
    window.entered[block] = entered
    slot = first % window.width if slid else first
    for _ in range(first, entered):
        compare_block(space, rows, window.members[slot], similarities[slot])
        slot = slot + 1 if slot + 1 < size else 0

    if window.method == MMR:
        nearest = zeros(penalties) + window.least_penalty if slid else load(window.explained, seats)
        for slot in range(0 if slid else first, size):
            nearest = larger(nearest, load(similarities[slot], 0))
        store(window.explained, seats, nearest)
        for lane in range(LANES):
            penalties[lane] = window.explained[seats + lane] + hidden_overlap(space, rows[lane], size)
        return

    # Until the window slides F is triangular, and its earlier lines do not change.
    explained = zeros(penalties) if slid else load(window.explained, seats)
    for line in range(0 if slid else first, size, 4):
        a = b = c = d = zeros(penalties)
        lines = window.factor[line : line + 4]
        for slot in range(size if slid else min(line + 4, size)):
            part = load(similarities, slot * LANES)
            a, b = a + part * lines[0, slot], b + part * lines[1, slot]
            c, d = c + part * lines[2, slot], d + part * lines[3, slot]
        explained = explained + a * a + b * b + c * c + d * d
    store(window.explained, seats, explained)
    for lane in range(LANES):
        if rows[lane] >= 0:
            residual = own_similarity(space, rows[lane]) - window.explained[seats + lane]
            residual -= hidden_overlap(space, rows[lane], size)
            residual = residual if residual > LEAST_RESIDUAL else LEAST_RESIDUAL
            penalties[lane] = -math.log(residual) if window.method == DPP else 1 - math.sqrt(residual)


@inner
def admit(window: Window, seat: int, residual: float, entered: int) -> None:
    """Make a seat that has caught up the newest member. `residual` starts as its similarity to itself."""
    newest, size = entered % window.width, min(entered, window.width)
    window.members[newest], window.rows[seat] = window.rows[seat], -1
    if window.method == MMR:
        return
    factor, similarities, slid = window.factor, window.work, entered >= window.width
    if slid:
        _vacate(window, newest)
    for slot in range(size):
        similarities[slot] = window.similarities[seat // LANES, slot, seat % LANES]
    for line in range(size):
        if line != newest:
            slots, products = size if slid else line + 1, zeros(similarities)
            for slot in range(0, slots, LANES):
                products = products + load(factor[line], slot) * load(similarities, slot)
            along = total(products)
            residual -= along * along
            _add(factor[newest], factor[line], -along, slots)
    factor[newest, newest] = 1.0
    # A member that shows a ready matrix to be indefinite has no volume to take away.
    scale = 1 / math.sqrt(max(residual, LEAST_RESIDUAL)) if residual > -LEAST_RESIDUAL else 0.0
    for slot in range(0, min(size + 1, window.width), LANES):
        store(factor[newest], slot, load(factor[newest], slot) * scale)


@inlined
def _vacate(window: Window, oldest: int) -> None:
    """Reflect the slot's column onto its own line (Householder), then clear both."""
    size, factor, shadow = window.width, window.factor, window.work
    for slot in range(0, size, LANES):
        products = zeros(shadow)
        for line in range(size):
            products = products + load(factor[line], slot) * factor[line, oldest]
        store(shadow, slot, products)
    length = math.copysign(math.sqrt(shadow[oldest]), factor[oldest, oldest])
    scale = 1 / (length * (length + factor[oldest, oldest])) if length else 0.0
    _add(shadow, factor[oldest], length, size)
    for line in range(size):
        _add(factor[line], shadow, -scale * factor[line, oldest], size)
        factor[line, oldest] = 0.0
    for slot in range(0, size, LANES):
        store(factor[oldest], slot, zeros(shadow))


@inlined
def _add(target: NDArray[np.float64], source: NDArray[np.float64], times: float, length: int) -> None:
    for at in range(0, length, LANES):
        store(target, at, load(target, at) + load(source, at) * times)
