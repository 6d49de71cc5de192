"""The three things that selection can compare: vectors, rows of a ready matrix, and described items."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from rerank.diversity.features import Features, blended
from rerank.loops import INNER, dot

# The rest is identity, so that no window is singular.
SHARED = 0.999


class Vectors(NamedTuple):
    values: NDArray[Any]
    inverse_norms: NDArray[np.float64]


class Matrix(NamedTuple):
    values: NDArray[np.float64]


Space = Vectors | Matrix | Features


def _shifted_cosine(space: Any, row: int, other: int) -> Any:
    if row == other:
        return 1.0
    product = dot(space.values[row], space.values[other], space.values.shape[1])
    return SHARED / 2 * (1 + product * (space.inverse_norms[row] * space.inverse_norms[other]))


def _entry(space: Any, row: int, other: int) -> Any:
    return space.values[row, other]


def _blended(space: Any, row: int, other: int) -> Any:
    return 1.0 if row == other else SHARED * blended(space, row, other)


_MEASURES = {Vectors: _shifted_cosine, Matrix: _entry, Features: _blended}


def similarity(space: Space, row: int, other: int) -> float:
    return float(_MEASURES[type(space)](space, row, other))


@overload(similarity, jit_options={**INNER, "forceinline": True}, strict=False)  # type: ignore[untyped-decorator]
def _choose_while_compiling(space: Any, row: Any, other: Any) -> Any:
    return _MEASURES[space.instance_class]
