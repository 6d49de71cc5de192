"""The three things that selection can compare: vectors, rows of a ready matrix, and described items."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from rerank.diversity.features import Features, blended, expected_overlap
from rerank.lanes import LANES, Lanes, gather, joined, repeat, store
from rerank.loops import INNER, dots, inlined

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


@inlined
def _shifted_cosines(space: Vectors, ours: Lanes, theirs: Lanes) -> Lanes:
    scales = gather(space.inverse_norms, ours) * (SHARED / 2 * gather(space.inverse_norms, theirs))
    return SHARED / 2 + dots(space.values, ours, theirs, space.values.shape[1]) * scales


def _cosines(space: Any, rows: Lanes, members: Any, found: Any) -> None:
    # Loads are the limit, and two members share each load of the rows.
    paired = len(members) & -2
    for at in range(0, paired, 2):
        pair = joined(repeat(members[at]), repeat(members[at + 1]))
        store(found, at * LANES, _shifted_cosines(space, joined(rows, rows), pair))
    if paired < len(members):
        store(found, paired * LANES, _shifted_cosines(space, rows, repeat(members[paired])))


def _entries(space: Any, rows: Lanes, members: Any, found: Any) -> None:
    for at, member in enumerate(members):
        store(found, at * LANES, gather(space.values[:, member], rows))


def _blends(space: Any, rows: Lanes, members: Any, found: Any) -> None:
    for at, member in enumerate(members):
        store(found, at * LANES, SHARED * blended(space, rows, member))


def _nothing(space: Any, rows: Lanes, members: int) -> Lanes:
    return repeat(0.0)


def _expected_overlap(space: Any, rows: Lanes, members: int) -> Lanes:
    return SHARED * expected_overlap(space, rows, members)


def _ones(space: Any, rows: Lanes) -> Lanes:
    return repeat(1.0)


def _diagonal(space: Any, rows: Lanes) -> Lanes:
    return gather(space.diagonal, rows)


compare_block = _by_type({Vectors: _cosines, Matrix: _entries, Features: _blends})
"""(space, rows, members, found): write eight rows' similarities to each member in turn."""
own_similarity = _by_type({Vectors: _ones, Matrix: _diagonal, Features: _ones})
"""(space, rows): their similarities to themselves."""
hidden_overlap = _by_type({Vectors: _nothing, Matrix: _nothing, Features: _expected_overlap})
"""(space, rows, members): what they share with a window of that size beyond their similarities."""
