"""From behaviour to walks, and from walks to one unit vector an item."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rerank.learning.eges.features import Features
from rerank.learning.eges.graph import Behaviour, Nodes, link_graph, random_walks, session_links
from rerank.learning.eges.prefetch import aligned_zeros
from rerank.learning.eges.skipgram import Floats, Weights, blends, learn

WALK_LENGTH = 10
_FEWEST_WALKS = 50_000
_WALKS_A_TASK = 2_000
_NOISE_POWER = 0.75
_UNLEARNT = -20.0  # The logit of a feature that no walk has taught: it counts only where no other does.


@dataclass(frozen=True)
class Options:
    dimensions: int = 64
    session_minutes: float = 30
    reach: int = 3
    """Items up to this many steps apart in a session are linked."""
    walks: int | None = None
    """For each linked item. By default from 10 to 100, more where an item has more links."""
    window: int = 2
    negatives: int = 5
    rate: float = 0.1
    seed: int = 0
    threads: int = 1
    """Only one thread gives the same vectors every time."""


def walks_over(behaviour: Behaviour, items: int, options: Options) -> Nodes:
    """No rows if no session holds two items."""
    links = session_links(behaviour, round(options.session_minutes * 60_000), options.reach)
    graph = link_graph(*links, items)
    linked = len(graph.linked)
    if not linked:
        return np.empty((0, WALK_LENGTH), np.int32)
    enough = max(min(max(len(graph.ends) // WALK_LENGTH, 10 * linked), 100 * linked), _FEWEST_WALKS)
    count = options.walks * linked if options.walks else enough
    return random_walks(graph, count, WALK_LENGTH, np.random.default_rng([options.seed, 0]))


def train(
    walks: Nodes, features: Features, options: Options, advance: Callable[[int], None] = lambda walks: None
) -> Floats:
    """A unit vector for each item; zeros for one that is on no walk and has no attributes."""
    random = np.random.default_rng([options.seed, 1])
    visits = np.bincount(walks.ravel(), minlength=len(features.starts) - 1)
    weights = _initial_weights(features, options.dimensions, random)
    odds = visits**_NOISE_POWER
    # Negatives are drawn ahead and read in order, which lets the kernel see which rows it will need.
    draws = random.multinomial(max(min(walks.size, 1 << 22), 16 * len(visits)), odds / odds.sum())
    noise = random.permutation(np.repeat(np.arange(len(visits), dtype=np.int32), draws))

    def learn_from(start: int) -> int:
        part = walks[start : start + _WALKS_A_TASK]
        luck = np.random.default_rng([options.seed, 2, start])
        reaches = luck.integers(1, options.window + 1, part.shape, np.int32)
        rate = options.rate * (1 - start / len(walks))
        learn(weights, part, reaches, noise, int(luck.integers(len(noise))), options.negatives, rate)
        return len(part)

    pool = ThreadPoolExecutor(options.threads)
    try:
        for done in pool.map(learn_from, range(0, len(walks), _WALKS_A_TASK)):
            advance(done)
    finally:
        pool.shutdown(cancel_futures=True)
    return _unit_vectors(weights, visits > 0)


def _initial_weights(features: Features, dimensions: int, random: np.random.Generator) -> Weights:
    vectors = aligned_zeros(int(features.numbers.max()) + 1, dimensions)
    random.random(dtype=np.float32, out=vectors)
    vectors -= 0.5
    vectors /= dimensions
    contexts = aligned_zeros(len(features.starts) - 1, dimensions)
    return Weights(features.starts, features.numbers, features.logits.copy(), vectors, contexts)


def _unit_vectors(weights: Weights, warm: NDArray[np.bool_]) -> Floats:
    starts, features, logits, vectors, _ = weights
    taught = np.repeat(warm, np.diff(starts))
    holders = np.bincount(features[taught], minlength=len(vectors))
    # A cold item weighs each attribute as the warm items that share it do.
    totals = np.bincount(features[taught], logits[taught], len(vectors))
    logits[~taught] = np.where(holders, totals / np.maximum(holders, 1), _UNLEARNT)[features[~taught]]
    # Negative sampling pushes all vectors one way, which would make everything look alike.
    centre = blends(weights).mean(axis=0, where=warm[:, None], dtype=np.float64)
    np.subtract(vectors, centre.astype(np.float32), out=vectors, where=holders[:, None] > 0)
    result = blends(weights)
    result[~warm & (np.diff(starts) == 1)] = 0
    result /= np.maximum(np.sqrt(np.einsum("ij,ij->i", result, result)), 1e-30)[:, None]
    return result
