"""The three things that selection can compare: vectors, rows of a ready matrix, and described items."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from rerank.diversity.features import Features, blended, expected_overlap
from rerank.lanes import LANES
from rerank.loops import INNER, block_dots

# The rest is identity, so that no window is singular.
SHARED = 0.999


class Vectors(NamedTuple):
    values: NDArray[Any]
    starts: NDArray[np.int64]  # of each row, in the flattened values
    inverse_norms: NDArray[np.float64]


class Matrix(NamedTuple):
    values: NDArray[np.float64]


Space = Vectors | Matrix | Features


def _by_type(implementations: dict[type, Callable[..., Any]]) -> Callable[..., Any]:
    """A function for kernels only, whose body is chosen while compiling by the type of its first argument."""

    def function(*_: Any) -> Any:
        raise NotImplementedError

    overload(function, jit_options={**INNER, "forceinline": True}, strict=False)(
        lambda space, *_: implementations[space.instance_class]
    )
    return function


def _shifted_cosines(space: Any, rows: Any, member: int, found: Any) -> None:
    block_dots(space.values, space.starts, space.values.shape[1], rows, member, found)
    scale = SHARED / 2 * space.inverse_norms[member]
    for lane in range(LANES):
        found[lane] = SHARED / 2 + found[lane] * scale * space.inverse_norms[rows[lane]]


def _entries(space: Any, rows: Any, member: int, found: Any) -> None:
    for lane in range(LANES):
        found[lane] = space.values[rows[lane], member]


def _blends(space: Any, rows: Any, member: int, found: Any) -> None:
    block_dots(space.floats, space.starts, space.dimensions, rows, member, found)
    for lane in range(LANES):
        found[lane] = SHARED * blended(space, rows[lane], member, found[lane]) if rows[lane] >= 0 else 0.0


def _nothing(space: Any, row: int, members: int) -> float:
    return 0.0


def _expected_overlap(space: Any, row: int, members: int) -> float:
    return SHARED * expected_overlap(space, row, members)


def _one(space: Any, row: int) -> float:
    return 1.0


compare_block = _by_type({Vectors: _shifted_cosines, Matrix: _entries, Features: _blends})
"""(space, rows, member, found): write eight rows' similarities to a member; any number for row -1."""
own_similarity = _by_type({Vectors: _one, Matrix: lambda space, row: space.values[row, row], Features: _one})
"""(space, row): the row's similarity to itself."""
hidden_overlap = _by_type({Vectors: _nothing, Matrix: _nothing, Features: _expected_overlap})
"""(space, row, members): what the row shares with a window of that size beyond its similarities."""
