"""The three things that selection can compare: vectors, rows of a ready matrix, and described items."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from rerank.diversity.features import Features, blended, expected_overlap
from rerank.lanes import Lanes, gather, repeat
from rerank.loops import INNER, dots

# The rest is identity, so that no window is singular.
SHARED = 0.999


class Vectors(NamedTuple):
    values: NDArray[Any]
    inverse_norms: NDArray[np.float64]


class Matrix(NamedTuple):
    values: NDArray[np.float64]
    diagonal: NDArray[np.float64]


Space = Vectors | Matrix | Features


def _by_type(implementations: dict[type, Callable[..., Any]]) -> Callable[..., Any]:
    """A function for kernels only, whose body is chosen while compiling by the type of its first argument."""

    def function(*_: Any) -> Any:
        raise NotImplementedError

    overload(function, jit_options={**INNER, "forceinline": True}, strict=False)(
        lambda space, *_: implementations[space.instance_class]
    )
    return function


def _shifted_cosines(space: Any, rows: Lanes, member: int) -> Lanes:
    length = space.values.shape[1]
    scales = gather(space.inverse_norms, rows) * (SHARED / 2 * space.inverse_norms[member])
    return SHARED / 2 + dots(space.values, rows * length, repeat(member * length), length) * scales


def _entries(space: Any, rows: Lanes, member: int) -> Lanes:
    return gather(space.values[:, member], rows)


def _blends(space: Any, rows: Lanes, member: int) -> Lanes:
    return SHARED * blended(space, rows, member)


def _nothing(space: Any, rows: Lanes, members: int) -> Lanes:
    return repeat(0.0)


def _expected_overlap(space: Any, rows: Lanes, members: int) -> Lanes:
    return SHARED * expected_overlap(space, rows, members)


def _ones(space: Any, rows: Lanes) -> Lanes:
    return repeat(1.0)


def _diagonal(space: Any, rows: Lanes) -> Lanes:
    return gather(space.diagonal, rows)


similarity_to = _by_type({Vectors: _shifted_cosines, Matrix: _entries, Features: _blends})
"""(space, rows, member): eight rows' similarities to a member."""
own_similarity = _by_type({Vectors: _ones, Matrix: _diagonal, Features: _ones})
"""(space, rows): their similarities to themselves."""
hidden_overlap = _by_type({Vectors: _nothing, Matrix: _nothing, Features: _expected_overlap})
"""(space, rows, members): what they share with a window of that size beyond their similarities."""
