"""How the inner loops of selection and rules are compiled, and the arithmetic that they share."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rerank.jit import kernel
from rerank.lanes import (
    LANES,
    Lanes,
    as_type,
    first_true,
    load_strips,
    reinterpret,
    repeat,
    strip_totals,
    strip_width,
    where,
)

# These allocate nothing, so they can skip reference counting, which would cost more than their work.
# Sums may be reordered into SIMD lanes; infinities and NaN keep their meaning.
INNER = {"_nrt": False, "fastmath": {"reassoc", "contract", "nsz"}, "no_cpython_wrapper": True}
inner = kernel(**INNER)
inlined = kernel(**INNER, forceinline=True)

_MANTISSA_BITS = 52
_ATANH_SERIES = 2 / np.arange(19.0, 0, -2)
_ROOT_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.int64)


@inlined
def dot(left: NDArray[Any], right: NDArray[Any], length: int) -> float:
    total = left.dtype.type(0)
    for at in range(length):
        total += left[at] * right[at]
    return total  # type: ignore[no-any-return]


@inlined
def dots(values: NDArray[Any], ours: Lanes, theirs: Lanes, length: int) -> Lanes:
    """Of pairs of vectors, each given by its row in a table or its start in a flat array."""
    step = strip_width(values)
    whole, sums = length & -step, load_strips(values, ours, 0, 0)
    for at in range(0, whole, step):
        sums = sums + load_strips(values, ours, at, step) * load_strips(values, theirs, at, step)
    rest = length - whole
    if rest:
        sums = sums + load_strips(values, ours, whole, rest) * load_strips(values, theirs, whole, rest)
    return as_type(strip_totals(sums), np.float64)


@inlined
def any_true(mask: Lanes) -> bool:
    return first_true(mask) < LANES  # type: ignore[no-any-return]


@inlined
def larger(left: Lanes, right: Lanes) -> Lanes:
    """`right` where `left` is NaN."""
    return where(left > right, left, right)


@inlined
def log(positive: Lanes) -> Lanes:
    """Of normal numbers, to within rounding: log(m 2^e) = 2 atanh((m - 1) / (m + 1)) + e log 2."""
    bits = reinterpret(positive, np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    near_one = reinterpret(bits - exponent * (1 << _MANTISSA_BITS), np.float64)
    ratio, series = (near_one - 1) / (near_one + 1), repeat(0.0)
    for coefficient in _ATANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    return series * ratio + as_type(exponent, np.float64) * math.log(2)
