"""`dpp`, `mmr` and `ssd` for plain arrays."""

import math
import operator
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rerank.diversity.selection import select
from rerank.diversity.spaces import Matrix, Vectors
from rerank.diversity.window import DPP, MMR, NONE, SSD, open_window
from rerank.jit import kernel
from rerank.loops import dot
from rerank.order import by_score, presort

_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
# From here on, vectors are read often enough to pay for a copy of half the size.
_MANY_PICKS = 50


def dpp(
    scores: ArrayLike,
    embeddings: ArrayLike | None = None,
    k: int = 10,
    theta: float = 0.7,
    window: int | None = None,
    history: ArrayLike | None = None,
    *,
    similarity: ArrayLike | None = None,
) -> NDArray[np.int64]:
    """Greedy MAP for a determinantal point process: the indices of `k` items, in pick order.

    Each pick has the largest `theta * score + (1 - theta) * log(residual)`, where
    `residual = det S[W + i] / det S[W]`. `theta` 1 is score order and 0 is diversity alone.

    S is `0.999 * (1 + cosine) / 2` between two `embeddings` and 1 on the diagonal, or a ready
    `similarity` matrix. W is the last `window` (None: all) of `history` and the earlier picks;
    `history` holds the embeddings of what was shown before, oldest first.
    """
    return _order(DPP, scores, embeddings, k, theta, window, history, similarity)


def mmr(
    scores: ArrayLike,
    embeddings: ArrayLike | None = None,
    k: int = 10,
    theta: float = 0.7,
    window: int | None = None,
    history: ArrayLike | None = None,
    *,
    similarity: ArrayLike | None = None,
) -> NDArray[np.int64]:
    """Maximal marginal relevance: `dpp` with the gain `theta * score - (1 - theta) * max S[i, W]`."""
    return _order(MMR, scores, embeddings, k, theta, window, history, similarity)


def ssd(
    scores: ArrayLike,
    embeddings: ArrayLike | None = None,
    k: int = 10,
    theta: float = 0.7,
    window: int | None = None,
    history: ArrayLike | None = None,
    *,
    similarity: ArrayLike | None = None,
) -> NDArray[np.int64]:
    """Sliding spectrum decomposition: `dpp` with the gain `theta * score + (1 - theta) * sqrt(residual)`."""
    return _order(SSD, scores, embeddings, k, theta, window, history, similarity)


def _order(
    method: int,
    scores: Any,
    embeddings: Any,
    k: int,
    theta: float,
    window: int | None,
    history: Any,
    similarity: Any,
) -> NDArray[np.int64]:
    if (embeddings is None) == (similarity is None):
        raise ValueError("give either embeddings or similarity")
    if not 0 <= theta <= 1:
        raise ValueError(f"theta must be between 0 and 1, not {theta}")
    scores = _numbers("scores", scores, 1)
    k = _count("k", k, len(scores))
    past = None if history is None else _numbers("history", history, 2)
    shown = 0 if past is None else len(past)
    width = shown + k if window is None else _count("window", window, shown + k)
    method = NONE if theta == 1 else method
    ascending = presort(scores)

    if similarity is not None:
        if shown:
            raise ValueError("history holds embeddings, so it cannot be used with similarity")
        _require_finite("scores", scores)
        matrix = _square(similarity, len(scores))
        return _select_by_matrix(matrix, scores, ascending, k, method, float(theta), width)

    vectors = embeddings = _numbers("embeddings", embeddings, 2)
    if len(vectors) != len(scores):
        raise ValueError(f"embeddings has {len(vectors)} rows for {len(scores)} scores")
    if past is not None and shown:
        if len(vectors) and past.shape[1] != vectors.shape[1]:
            raise ValueError(f"history row 0 has {past.shape[1]} dimensions, not {vectors.shape[1]}")
        _require_finite("history", past)
        vectors = np.concatenate((past, vectors)) if len(vectors) else past
    if width >= vectors.shape[1]:
        # The window can span the whole space, and residuals are then too small for single precision.
        vectors = vectors.astype(_DOUBLE, copy=False)
    elif k >= _MANY_PICKS and method != NONE:
        with suppress(FloatingPointError), np.errstate(over="raise", under="raise"):
            vectors = vectors.astype(_SINGLE, copy=False)
    while (picks := _select_by_vectors(vectors, scores, ascending, k, method, float(theta), width)) is None:
        _require_finite("scores", scores)
        _require_finite("embeddings", embeddings)
        largest = np.abs(vectors).max(axis=1, keepdims=True)
        vectors = vectors / np.where(largest > 0, largest, 1)
    return picks


def _count(name: str, value: int, most: int) -> int:
    try:
        value = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if value < 0:
        raise ValueError(f"{name} must not be negative, not {value}")
    return value if value < most else most


def _numbers(name: str, given: Any, axes: int) -> NDArray[Any]:
    """A C-ordered float array, copied only if need be. Tables of float32 stay as they are."""
    try:
        array = np.asarray(given, order="C")
        if array.dtype is not _DOUBLE and (axes == 1 or array.dtype is not _SINGLE):
            if array.dtype == object and array.ndim < axes:  # A data frame's column, with a row in each cell.
                array = np.array(array.tolist())
            if axes == 1 or array.dtype is not _SINGLE:
                array = array.astype(_DOUBLE, casting="unsafe" if array.dtype == object else "same_kind")
    except (TypeError, ValueError, OverflowError):
        _refuse(name, given, axes)
    if array.ndim != axes:
        if array.shape != (0,):
            raise ValueError(f"{name} must have {axes} axes, not shape {array.shape}")
        return array.reshape(0, 0)
    return array


def _refuse(name: str, given: Any, axes: int) -> NoReturn:
    shapes = []
    for index, row in enumerate(given if np.iterable(given) else ()):
        try:
            shapes.append(np.asarray(row, _DOUBLE).shape if np.isrealobj(row) else None)
        except (TypeError, ValueError, OverflowError):
            shapes.append(None)
        if shapes[-1] is None or len(shapes[-1]) != axes - 1:
            wanted = "a real number" if axes == 1 else "a list of real numbers"
            raise ValueError(f"{name} row {index} is not {wanted}") from None
        if shapes[-1] != shapes[0]:
            raise ValueError(f"{name} row {index} has {len(row)} dimensions, unlike row 0") from None
    raise ValueError(f"{name} must be a list or array of real numbers") from None


def _require_finite(name: str, array: NDArray[Any]) -> None:
    finite = np.isfinite(array)
    if not finite.all():
        raise ValueError(f"{name} row {np.argwhere(~finite)[0, 0]} is NaN or infinite")


def _square(similarity: Any, side: int) -> NDArray[np.float64]:
    matrix = _numbers("similarity", similarity, 2).astype(_DOUBLE, copy=False)
    if matrix.shape != (side, side):
        raise ValueError(f"similarity has shape {matrix.shape} for {side} scores")
    _require_finite("similarity", matrix)
    return matrix


@kernel
def _select_by_vectors(
    vectors: NDArray[Any],
    scores: NDArray[np.float64],
    ascending: NDArray[np.int64],
    k: int,
    method: int,
    theta: float,
    width: int,
) -> NDArray[np.int64] | None:
    """None if a number is not finite, or a vector so long or short that products would leave float32."""
    rows, dimensions = vectors.shape
    for score in scores:
        if not math.isfinite(score):
            return None
    inverse_norms = np.empty(rows)
    for row in range(rows):
        squares = np.float64(dot(vectors[row], vectors[row], dimensions))
        if 1e-24 < squares < 1e24:
            inverse_norms[row] = 1 / math.sqrt(squares)
            continue
        inverse_norms[row] = 0.0
        for value in vectors[row]:
            if value != 0:
                return None
    history, queue = rows - len(scores), by_score(scores, ascending)
    window = open_window(method, width, 0.0, history, len(scores), queue, k)
    select(Vectors(vectors, inverse_norms), window, history, scores, theta, queue, np.empty(k), None)
    return queue[:k]


@kernel
def _select_by_matrix(
    matrix: NDArray[np.float64],
    scores: NDArray[np.float64],
    ascending: NDArray[np.int64],
    k: int,
    method: int,
    theta: float,
    width: int,
) -> NDArray[np.int64]:
    # Its entries can be anything, so no penalty is known to be the least.
    queue = by_score(scores, ascending)
    history = len(matrix) - len(scores)
    window = open_window(method, width, -math.inf, history, len(scores), queue, k)
    select(Matrix(matrix, np.diag(matrix)), window, history, scores, theta, queue, np.empty(k), None)
    return queue[:k]
