"""How the inner loops of selection and rules are compiled, and their dot products."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rerank.jit import kernel
from rerank.lanes import LANES, load, load_until, store, total, totals, zeros

# These allocate nothing, so they can skip reference counting, which would cost more than their work.
# Sums may be reordered into SIMD lanes; infinities and NaN keep their meaning.
INNER = {"_nrt": False, "fastmath": {"reassoc", "contract", "nsz"}, "no_cpython_wrapper": True}
inner = kernel(**INNER)
inlined = kernel(**INNER, forceinline=True)


@inlined
def dot(left: NDArray[Any], right: NDArray[Any], length: int) -> float:
    even = odd = zeros(left)
    at = 0
    while at + 2 * LANES <= length:
        even = even + load(left, at) * load(right, at)
        odd = odd + load(left, at + LANES) * load(right, at + LANES)
        at += 2 * LANES
    while at < length:
        even = even + load_until(left, at, length) * load_until(right, at, length)
        at += LANES
    return total(even + odd)  # type: ignore[no-any-return]


@inlined
def block_dots(
    values: NDArray[Any],
    starts: NDArray[np.int64],
    length: int,
    rows: NDArray[np.int64],
    other: int,
    found: NDArray[np.float64],
) -> None:
    """Of eight rows with another. A row's vector is `values[starts[row]:][:length]`."""
    front = _four_dots(values, starts, length, rows, starts[other])
    store(found, 0, totals(front, _four_dots(values, starts, length, rows[4:], starts[other])))


@inlined
def _four_dots(
    values: NDArray[Any], starts: NDArray[np.int64], length: int, rows: NDArray[np.int64], theirs: int
) -> Any:
    """Still spread over their lanes. Four rows share each load of the other vector."""
    first, second, third, fourth = starts[rows[0]], starts[rows[1]], starts[rows[2]], starts[rows[3]]
    a = b = c = d = zeros(values)
    whole = length & -LANES
    for at in range(0, whole, LANES):
        part = load(values, theirs + at)
        a, b = a + part * load(values, first + at), b + part * load(values, second + at)
        c, d = c + part * load(values, third + at), d + part * load(values, fourth + at)
    if whole < length:
        part = load_until(values, theirs + whole, theirs + length)
        a = a + part * load_until(values, first + whole, first + length)
        b = b + part * load_until(values, second + whole, second + length)
        c = c + part * load_until(values, third + whole, third + length)
        d = d + part * load_until(values, fourth + whole, fourth + length)
    return a, b, c, d
