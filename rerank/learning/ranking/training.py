"""Training, with JAX and optax.

A trial fits the oldest examples, stops and calibrates on those that follow, and is judged on the newest.
The model is then fitted to them all, for as many rounds as served the trial best.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from math import prod
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from rerank.learning.ranking.counting import encode_in_time
from rerank.learning.ranking.examples import Examples, NothingToLearn
from rerank.learning.ranking.model import Floats, RankingModel, probability
from rerank.learning.ranking.network import (
    TASKS,
    Architecture,
    Array,
    Inputs,
    Weights,
    initial_weights,
    logits,
)
from rerank.learning.ranking.quality import Quality, calibrate, measure

RowNumbers = NDArray[np.int64]
Shapes = tuple[tuple[str, tuple[int, ...]], ...]

FITTED_UNTIL, TUNED_UNTIL = 0.8, 0.9
"""The shares of the feed's own examples, in time order, at which the parts end."""
MIN_EXAMPLES = 200
BATCH = 256
LEARNING_RATE = 0.004
DECAY = {"embeddings": 2.5, "deep_request": 2.5, "deep_candidate": 2.5, "bias": 0.0}
"""How fast weights shrink, per round rather than per step, so that more data means weaker shrinking."""
OTHER_DECAY = 0.08
STEPS_A_ROUND = (100, 2_000)
MAX_ROUNDS, PATIENCE = 20, 2
SCORES_HIDDEN = 0.1
"""This share of examples is fitted without the upstream's numbers, which recalled items never have."""
LEVEL_POSITIVES = 1_000
"""A task's level is set on at least this many of its newest positives, which leaves a noise of 3%."""

_WORTH_A_ROUND = 2e-5  # of log loss
_OPTIMISER = optax.adam(LEARNING_RATE)


class Trained(NamedTuple):
    model: RankingModel
    fitted: int
    held_out: dict[str, Quality]
    """For each task, the trial's figures on the newest examples."""


def train(
    examples: Examples,
    architecture: Architecture,
    seed: int = 0,
    on_step: Callable[[], None] = lambda: None,
) -> Trained:
    own = np.flatnonzero(examples.shown & ~examples.foreign)
    fit, tune, test = _split(examples, own)
    encoder, inputs = encode_in_time(examples, fitted=int(tune[0]), frozen=int(test[0]))
    labels, rng = examples.labels, np.random.default_rng(seed)
    start = initial_weights(architecture, _take(inputs, fit[:1]), encoder.entries["embedding"].max() + 1, rng)
    rates = (labels[fit].sum(0) + 0.5) / (len(fit) + 1)
    if architecture.head == "esmm":
        rates[1] = min(rates[1] / rates[0], 0.9)
    start["bias"] = np.log(rates / (1 - rates)).astype(np.float32)

    def fitting(rows: RowNumbers) -> Iterator[Weights]:
        return _rounds(architecture, start, inputs, labels, rows, rng, on_step)

    def calibrated(weights: Weights, recent: RowNumbers, unfitted: Floats) -> Floats:
        """Fitted examples can tell the level but would flatter the slope, so that comes from the trial."""
        known = own[own <= recent[-1]]
        chosen = [_with_enough_positives(known, len(recent), happened) for happened in labels.T]
        log_odds, tasks = _log_odds(architecture, weights, inputs, max(chosen, key=len)), []
        for task, rows in enumerate(chosen):
            slope = calibrate(unfitted[:, task], labels[recent, task])[0]
            tasks.append(calibrate(log_odds[-len(rows) :, task], labels[rows, task], slope))
        return np.stack(tasks, axis=1)

    best_loss, rounds = np.inf, 0
    for number, weights in enumerate(islice(fitting(fit), MAX_ROUNDS), 1):
        log_odds = _log_odds(architecture, weights, inputs, tune)
        loss = sum(
            measure(*task).log_loss for task in zip(probability(log_odds).T, labels[tune].T, strict=True)
        )
        if loss < best_loss - _WORTH_A_ROUND:
            best, tuned, best_loss, rounds = weights, log_odds, loss, number
        if number - rounds >= PATIENCE:
            break

    calibration, tested = calibrated(best, tune, tuned), _log_odds(architecture, best, inputs, test)
    chances = probability(tested * calibration[0] + calibration[1])
    held_out = {name: measure(chances[:, task], labels[test, task]) for task, name in enumerate(TASKS)}

    everything = np.flatnonzero(examples.shown)
    final = next(islice(fitting(everything), rounds - 1, None))
    calibration = calibrated(final, np.concatenate([tune, test]), np.concatenate([tuned, tested]))
    model = RankingModel(architecture, examples.layout, encoder, final, calibration)
    return Trained(model, len(everything), held_out)


def _split(examples: Examples, own: RowNumbers) -> tuple[RowNumbers, RowNumbers, RowNumbers]:
    """By time, so that one list is never divided. Other business lines are only ever fitted."""
    if len(own) < MIN_EXAMPLES:
        raise NothingToLearn(f"the recording has {len(own)} shown items, and a model needs {MIN_EXAMPLES}")
    times = examples.times[own]
    cuts = times[[int(len(own) * FITTED_UNTIL), int(len(own) * TUNED_UNTIL)]]
    early, tune, test = np.split(own, times.searchsorted(cuts))
    if not len(early) or not len(tune):
        raise NothingToLearn("too many examples share one time to be split by time; give messages a `ts`")
    clicks = np.count_nonzero(examples.labels[early, 0])
    if clicks in (0, len(early)):
        raise NothingToLearn(
            f"{clicks:,} of the {len(early):,} items to fit, from {examples.source}, were clicked; check "
            "that clicks name the same user and item ids, and that events.types maps their name"
        )
    return np.flatnonzero(examples.shown & (examples.times < cuts[0])), tune, test


def _with_enough_positives(rows: RowNumbers, fewest: int, happened: NDArray[np.bool_]) -> RowNumbers:
    """The newest `fewest` rows, and older ones while a rare outcome's rate would be mostly luck."""
    needed = int(np.cumsum(happened[rows[::-1]]).searchsorted(LEVEL_POSITIVES)) + 1
    return rows[-max(fewest, needed) :]


def _rounds(
    architecture: Architecture,
    weights: Weights,
    inputs: Inputs,
    labels: NDArray[np.bool_],
    rows: RowNumbers,
    rng: np.random.Generator,
    on_step: Callable[[], None],
) -> Iterator[Weights]:
    """The running average of the weights after each round, which is about one pass over `rows`."""
    steps = int(np.clip(len(rows) // BATCH, *STEPS_A_ROUND))
    # One vector of all weights is quicker to compile, to hand over and to update than an array for each.
    shapes, vector = tuple((name, weight.shape) for name, weight in weights.items()), _joined(np, weights)
    decay = {name: np.full_like(weight, DECAY.get(name, OTHER_DECAY)) for name, weight in weights.items()}
    kept, state = 1 - _joined(np, decay) / steps, (vector, vector, _OPTIMISER.init(vector))
    for done, chosen in enumerate(_batches(rows, rng), 1):
        batch = _take(inputs, chosen)
        batch.upstream[rng.random(BATCH) < SCORES_HIDDEN] = 0
        newest_share = max(0.5 / steps, 3 / (done + 2))
        state = _step(architecture, shapes, state, batch, labels[chosen], kept, newest_share)
        on_step()
        if done % steps == 0:
            yield _parted(np.asarray(state[1]), shapes)


@partial(jax.jit, static_argnums=(0, 1))
def _step(
    parts: Architecture, shapes: Shapes, state: Any, batch: Inputs, happened: Any, kept: Array, share: float
) -> Any:
    def loss(weights: Weights) -> jax.Array:
        predicted = logits(jnp, parts, weights, batch)[:, 0]
        return jnp.sum(optax.sigmoid_binary_cross_entropy(predicted, happened)) / BATCH

    vector, average, moments = state
    updates, moments = _OPTIMISER.update(_joined(jnp, jax.grad(loss)(_parted(vector, shapes))), moments)
    vector = vector * kept + updates
    return vector, optax.incremental_update(vector, average, share), moments


def _joined(xp: ModuleType, weights: Weights) -> Array:
    return xp.concatenate([weights[name].ravel() for name in sorted(weights)])


def _parted(vector: Array, shapes: Shapes) -> Weights:
    weights, start = {}, 0
    for name, shape in sorted(shapes):
        weights[name] = vector[start : start + prod(shape)].reshape(shape)
        start += prod(shape)
    return weights


def _batches(rows: RowNumbers, rng: np.random.Generator) -> Iterator[RowNumbers]:
    """All of one size, so that the step is compiled once."""
    while True:
        yield from np.resize(rng.permutation(rows), (-(-len(rows) // BATCH), BATCH))


def _take(inputs: Inputs, rows: RowNumbers) -> Inputs:
    taken: Inputs = jax.tree.map(lambda part: part.take(rows, axis=0), inputs)
    return taken._replace(likeness=taken.likeness.astype(np.float32))


def _log_odds(architecture: Architecture, weights: Weights, inputs: Inputs, rows: RowNumbers) -> Floats:
    """By the NumPy forward pass, so that the figures are those of what a worker runs."""
    chunks = np.array_split(rows, len(rows) // 1_024 + 1)
    parts = [logits(np, architecture, weights, _take(inputs, chunk))[:, 0] for chunk in chunks]
    return np.concatenate(parts, dtype=np.float64)
