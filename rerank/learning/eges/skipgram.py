"""Skip-gram with negative sampling, where an item is a learnt blend of its features' vectors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.jit import kernel
from rerank.learning.eges.prefetch import prefetch_row

Floats = NDArray[np.float32]

_ATTENTION = 2.0  # How much faster than the vectors the blend's weights learn.
_LIMIT = 8
_STEPS = 64
_SIGMOID = (1 / (1 + np.exp(-np.linspace(-_LIMIT, _LIMIT, 2 * _LIMIT * _STEPS + 1)))).astype(np.float32)


class Weights(NamedTuple):
    """Item i has the features `features[starts[i]:starts[i + 1]]`, each with its entry in `logits`."""

    starts: NDArray[np.int64]
    features: NDArray[np.int32]
    logits: Floats
    vectors: Floats
    """One row a feature."""
    contexts: Floats
    """One row an item: what the item looks like as another's neighbour."""


@kernel(fastmath=True, nogil=True)
def learn(
    weights: Weights,
    walks: NDArray[np.int32],
    reaches: NDArray[np.int32],
    noise: NDArray[np.int32],
    cursor: int,
    negatives: int,
    rate: float,
) -> None:
    """One gradient step a token, against the `reaches` tokens on each side of it.

    Negatives are read from `noise`, starting at `cursor`. Threads may share `weights` without locks.
    """
    starts, features, logits, vectors, contexts = weights
    length, dimensions = walks.shape[1], vectors.shape[1]
    blend, gradient = np.empty(dimensions, np.float32), np.empty(dimensions, np.float32)
    shares = np.empty(_most_features(starts), np.float32)
    targets = np.empty(length * (1 + negatives), np.uint32)
    errors = np.empty(len(targets), np.float32)
    for walk in range(len(walks)):
        for place in range(length):
            item, reach = walks[walk, place], reaches[walk, place]
            if walk + 1 < len(walks):
                coming = walks[walk + 1, place]
                prefetch_row(contexts, coming)
                for entry in range(starts[coming], starts[coming + 1]):
                    prefetch_row(vectors, features[entry])
            positives = 0
            for other in range(max(0, place - reach), min(length, place + reach + 1)):
                if other != place:
                    targets[positives] = walks[walk, other]
                    positives += 1
            count = positives * (1 + negatives)
            for target in range(positives, count):
                cursor = cursor + 1 if cursor + 1 < len(noise) else 0
                targets[target] = noise[cursor]

            first, last = starts[item], starts[item + 1]
            _blend(features, logits, vectors, first, last, shares, blend)
            for target in range(count):
                errors[target] = _dot(contexts, targets[target], blend)
            for target in range(count):
                cell = np.uint32(max(errors[target] + _LIMIT, 0) * _STEPS + 0.5)
                errors[target] = rate * ((target < positives) - _SIGMOID[min(cell, len(_SIGMOID) - 1)])
            for d in range(dimensions):
                gradient[d] = 0
            for target in range(count):
                if cursor + target + 1 < len(noise):
                    prefetch_row(contexts, noise[cursor + target + 1])
                row, error = targets[target], errors[target]
                for d in range(dimensions):
                    gradient[d] += error * contexts[row, d]
                    contexts[row, d] += error * blend[d]

            along_blend = np.float32(0)
            for d in range(dimensions):
                along_blend += gradient[d] * blend[d]
            for entry in range(first, last):
                row, share = np.uint32(features[entry]), shares[entry - first]
                step = _ATTENTION * share * (_dot(vectors, row, gradient) - along_blend)
                logits[entry] = min(max(logits[entry] + step, -_LIMIT), _LIMIT)
                for d in range(dimensions):
                    vectors[row, d] += share * gradient[d]


@kernel(fastmath=True)
def blends(weights: Weights) -> Floats:
    """Every item's vector."""
    starts, features, logits, vectors, _ = weights
    result = np.empty((len(starts) - 1, vectors.shape[1]), np.float32)
    shares = np.empty(_most_features(starts), np.float32)
    for item in range(len(result)):
        _blend(features, logits, vectors, starts[item], starts[item + 1], shares, result[item])
    return result


@kernel(inline="always")
def _blend(
    features: NDArray[np.int32],
    logits: Floats,
    vectors: Floats,
    first: int,
    last: int,
    shares: Floats,
    blend: Floats,
) -> None:
    """shares = softmax(logits), blend = sum of share * vector."""
    total = np.float32(0)
    for entry in range(first, last):
        shares[entry - first] = np.exp(logits[entry])
        total += shares[entry - first]
    for d in range(len(blend)):
        blend[d] = 0
    for entry in range(first, last):
        shares[entry - first] /= total
        row, share = np.uint32(features[entry]), shares[entry - first]
        for d in range(len(blend)):
            blend[d] += share * vectors[row, d]


@kernel(inline="always")
def _dot(matrix: Floats, row: np.uint32, vector: Floats) -> np.float32:
    total = np.float32(0)
    for d in range(len(vector)):
        total += matrix[row, d] * vector[d]
    return total


@kernel
def _most_features(starts: NDArray[np.int64]) -> int:
    most = 0
    for item in range(len(starts) - 1):
        most = max(most, starts[item + 1] - starts[item])
    return most
