"""CEM's steps on the unit cube. Candidates are judged by the surrogate, so they cost no traffic."""

import math

import numpy as np

from rerank.tuning.cem_surrogate import OFFSET_VARIANCE, Array, Surrogate

_PAIRS = 24
_ELITES = 8
_ROUNDS = 9
_SMOOTHING = 0.3
# Arms must lose several standard errors against the best, or noise hides which way is up.
_VISIBLE_LOSS = 6.0
# As a share of the spread. The search never closes, so it sees the optimum move.
_DEVIATION_FLOOR = 1 / 6
_OFFERS_PER_PAIR = 5
_PROBE_LENGTH = 0.4


def orthogonal_steps(random: np.random.Generator, count: int, dimensions: int) -> Array:
    """Steps of unit variance per axis, in blocks at right angles, so that few cover every direction."""
    blocks = random.standard_normal((math.ceil(count / dimensions), dimensions, dimensions))
    return np.asarray(np.concatenate(np.linalg.qr(blocks).Q)[:count] * math.sqrt(dimensions))


def mirrored(centre: Array, steps: Array) -> Array:
    """Each step taken forwards and then backwards, stopping at the bounds."""
    return np.asarray(np.clip(centre + np.stack([steps, -steps], axis=1), 0, 1).reshape(-1, len(centre)))


def climb(surrogate: Surrogate, mean: Array, spread: float, random: np.random.Generator) -> Array:
    """The surrogate's peak, by rounds of sampling and refitting to the elites."""
    deviation = np.full(len(mean), spread / 2)
    for _ in range(_ROUNDS):
        candidates = mirrored(mean, deviation * random.standard_normal((_PAIRS, len(mean))))
        elites = candidates[np.argsort(-surrogate.expected(candidates))[:_ELITES]]
        mean = elites.mean(axis=0)
        deviation = _SMOOTHING * deviation + (1 - _SMOOTHING) * elites.std(axis=0)
    return mean


def search_covariance(surrogate: Surrogate, mean: Array, spread: float, random: np.random.Generator) -> Array:
    """Wide where the reward is flat or traffic is thin, narrow where a short step already shows."""
    dimensions, count = len(mean), max(2 * _PAIRS, 2 * len(mean))
    steps = orthogonal_steps(random, count, dimensions) * random.uniform(0.1, 1, (count, 1))
    points = mirrored(mean, spread * steps)
    loss = np.maximum(surrogate.expected(mean[None]) - surrogate.expected(points), 1e-9)
    lengths = np.linalg.norm(points - mean, axis=1) + 1e-12
    # Near a peak, the loss grows with the square of the step.
    stretch = np.sqrt(_VISIBLE_LOSS * surrogate.noise / loss)
    edge = (points - mean) * np.minimum(stretch, spread * math.sqrt(dimensions) / lengths)[:, None]
    return np.asarray(edge.T @ edge / len(edge) + (_DEVIATION_FLOOR * spread) ** 2 * np.eye(dimensions))


def draw_arms(
    surrogate: Surrogate | None, mean: Array, covariance: Array, pairs: int, random: np.random.Generator
) -> Array:
    """Mirrored pairs from the search distribution: of several on offer, those that teach the most."""
    root = np.linalg.cholesky(covariance).T
    offers = pairs if surrogate is None else pairs * _OFFERS_PER_PAIR
    # With steps of one length, curvature could not be told from the day's effect.
    lengths = random.uniform(0.4, 1.35, (offers, 1))
    offered = mirrored(mean, lengths * orthogonal_steps(random, offers, len(mean)) @ root)
    if surrogate is None:
        return offered
    probes = mirrored(mean, _PROBE_LENGTH * orthogonal_steps(random, 2 * len(mean), len(mean)) @ root)
    return offered[_most_telling(surrogate, offered, probes, pairs)]


def _most_telling(surrogate: Surrogate, offered: Array, probes: Array, pairs: int) -> list[int]:
    """Greedily, the pairs whose rewards would most reduce doubt about the slopes across the probes."""
    count = len(offered)
    joint = surrogate.uncertainty(np.vstack([offered, probes]))
    slopes = joint[count::2, :count] - joint[count + 1 :: 2, :count]
    rewards = joint[:count, :count] + OFFSET_VARIANCE + surrogate.noise**2 * np.eye(count)
    remaining = np.arange(count).reshape(-1, 2)
    chosen: list[int] = []
    for _ in range(pairs):
        within = rewards[remaining[:, :, None], remaining[:, None, :]]
        shared = slopes.T[remaining]
        best = (shared * np.linalg.solve(within, shared)).sum(axis=(1, 2)).argmax()
        pair, remaining = remaining[best], np.delete(remaining, best, axis=0)
        explained = np.linalg.solve(within[best], rewards[pair])
        slopes = slopes - slopes[:, pair] @ explained
        rewards = rewards - rewards[:, pair] @ explained
        chosen.extend(pair)
    return chosen
