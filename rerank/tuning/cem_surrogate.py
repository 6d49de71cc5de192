"""A Gaussian process over all remembered arms, by which CEM chooses its elites.

One arm's reward is mostly noise, so elites are ranked by a fit that pools the generations. Nothing says
beforehand whether the reward is a bowl, is skewed, ignores some parameters or drifts. Each of those is a
trait with a prior, and the fit averages over traits drawn from their posterior by Metropolis steps.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# Far above any difference between arms, so each tell has a free level of its own.
OFFSET_VARIANCE = 100.0
# Rewards that differ by less than this share are equal.
ROUNDING = 1e-13

# Mean and deviation of each trait's logarithm. One relevance per parameter follows them.
_PRIORS = {
    "amplitude": (0.5, 1.2),  # the bowl's depth; the others are relative to it
    "coupling": (-0.7, 0.8),  # products of two parameters
    "skew": (-3.0, 1.2),  # any smooth curve in one parameter
    "bumps": (-2.4, 1.0),  # any smooth surface
    "length": (-0.5, 0.4),  # the width of those bumps
    "drift": (-5.2, 1.8),  # the change of slope from one tell to the next
    "misfit": (-5.0, 1.5),  # noise beyond the stated standard errors
}
_RELEVANCE_DEVIATION = 1.0
_WAVES = np.arange(2, 6)
# In standard scores. It keeps the covariance well conditioned when rewards have no noise.
_TRAIT_LIMIT = 3.5
_DRAWS = 4
_STEPS_PER_DRAW = 8


class Evidence(NamedTuple):
    """One row per arm told, oldest first. Points lie in the unit cube."""

    points: Array
    rewards: Array
    stderr: Array
    tells: Array


def typical_traits(dimensions: int) -> Array:
    """A row of traits for each draw, all at the middle of their priors."""
    return np.zeros((_DRAWS, len(_PRIORS) + dimensions))


class _Basis:
    """What the traits do not change about a set of points."""

    def __init__(self, points: Array, start: Array) -> None:
        self.steps = points - start
        # Features of one parameter each: its slope, its curvature and waves that skew it.
        waves = [np.cos(np.pi * wave * points) * (2 / wave) ** 2 for wave in _WAVES]
        self.separable = np.hstack([0.5 * self.steps, 0.3 * self.steps**2, *waves])


class _Shape:
    """The prior over reward functions for one setting of the traits, which are given as standard scores."""

    def __init__(self, traits: Array) -> None:
        mean, deviation = np.array(list(_PRIORS.values())).T
        shared = np.exp(mean + deviation * traits[: len(_PRIORS)])
        self.amplitude, self.coupling, skew, self.bumps, self.length, self.drift, self.misfit = shared
        self.relevance = np.exp(_RELEVANCE_DEVIATION * traits[len(_PRIORS) :])
        self._weights = np.outer([1, 1, *[skew**2] * len(_WAVES)], self.relevance**2).ravel()

    def mean(self, basis: _Basis) -> Array:
        """A bowl around the start: without evidence, a move is expected to lose."""
        return np.asarray(-self.amplitude * (basis.steps**2 @ self.relevance))

    def covariance(self, left: _Basis, right: _Basis) -> Array:
        # In place: this is where a tell spends its time.
        inner = left.steps * self.relevance @ right.steps.T
        total = inner - (left.steps**2 @ self.relevance)[:, None] / 2
        total -= right.steps**2 @ self.relevance / 2
        total *= self.length**-2
        np.exp(total, out=total)
        total *= self.bumps**2
        inner *= 0.5 * self.coupling
        total += np.square(inner, out=inner)
        total += np.matmul(left.separable * self._weights, right.separable.T, out=inner)
        total *= self.amplitude**2
        return np.asarray(total)


class _Likelihood:
    """The evidence, as each arm's difference from its tell's mean, scaled to be free of the reward's unit."""

    def __init__(self, evidence: Evidence, start: Array) -> None:
        self.basis = _Basis(evidence.points, start)
        same_tell = evidence.tells[:, None] == evidence.tells
        self._averaging = same_tell / same_tell.sum(axis=1, keepdims=True)
        contrasts = evidence.rewards - self._averaging @ evidence.rewards
        contrasts[np.abs(contrasts) <= ROUNDING * np.abs(evidence.rewards)] = 0
        # Medians, so that one arm with hardly any users does not set the scale.
        scale = np.hypot(np.median(np.abs(contrasts)), np.median(evidence.stderr))
        scale = max(scale, np.abs(contrasts).max() / 1e3) or 1.0
        self._contrasts = contrasts / scale
        self.stderr = np.clip(evidence.stderr / scale, 1e-3, 1e6)
        self._noise = np.diag(self.stderr**2) + OFFSET_VARIANCE * same_tell
        age = evidence.tells[-1] - evidence.tells
        # The optimum may wander at random or move steadily.
        self._ageing = np.minimum.outer(age, age) + 0.5 * np.outer(age, age)

    def system(self, shape: _Shape) -> tuple[Array, Array]:
        """The covariance of the observed rewards, and what the prior mean leaves of them."""
        slopes = self.basis.steps * (shape.relevance * shape.amplitude * shape.drift)
        covariance = shape.covariance(self.basis, self.basis)
        covariance += self._ageing * (slopes @ slopes.T)
        covariance += self._noise
        covariance.flat[:: len(covariance) + 1] += (shape.amplitude * shape.misfit) ** 2
        mean = shape.mean(self.basis)
        return covariance, self._contrasts - (mean - self._averaging @ mean)

    def log(self, traits: Array) -> float:
        # NumPy has no triangular solve; the last row of a bordered factor is the whitened residual.
        bordered = np.full((len(self._contrasts) + 1,) * 2, 1e30)
        bordered[:-1, :-1], bordered[-1, :-1] = self.system(_Shape(traits))
        factor = np.linalg.cholesky(bordered)
        return float(-0.5 * (factor[-1, :-1] ** 2).sum() - np.log(factor.diagonal()[:-1]).sum())


def redraw_traits(evidence: Evidence, start: Array, draws: Array, random: np.random.Generator) -> Array:
    """Continues the Metropolis chain from its last draw, under the evidence as it now stands."""
    likelihood, traits = _Likelihood(evidence, start), draws[-1]
    current, chain = likelihood.log(traits), []
    for _ in range(_DRAWS * _STEPS_PER_DRAW):
        # Crank-Nicolson proposals keep the prior, so only the likelihood decides.
        step = random.uniform(0.1, 1.0) * (random.random(len(traits)) < 0.3)
        proposal = np.sqrt(1 - step**2) * traits + step * random.standard_normal(len(traits))
        proposal = np.clip(proposal, -_TRAIT_LIMIT, _TRAIT_LIMIT)
        proposed = likelihood.log(proposal)
        if proposed - current > -random.exponential():
            traits, current = proposal, proposed
        chain.append(traits)
    return np.array(chain[_STEPS_PER_DRAW - 1 :: _STEPS_PER_DRAW])


class Surrogate:
    """The reward at the time of the latest tell, up to a constant and a scale."""

    def __init__(self, evidence: Evidence, start: Array, draws: Array) -> None:
        self._likelihood, self._start = _Likelihood(evidence, start), start
        self._shapes = [_Shape(traits) for traits in draws]
        self._weights = [np.linalg.solve(*self._likelihood.system(shape)) for shape in self._shapes]
        # The standard error to expect of a new arm.
        self.noise = float(np.median(self._likelihood.stderr[evidence.tells == evidence.tells[-1]]))

    def expected(self, points: Array) -> Array:
        basis = _Basis(points, self._start)
        fits = [
            shape.mean(basis) + shape.covariance(basis, self._likelihood.basis) @ weights
            for shape, weights in zip(self._shapes, self._weights, strict=True)
        ]
        return np.asarray(np.mean(fits, axis=0))

    def uncertainty(self, points: Array) -> Array:
        """The posterior covariance of the rewards at these points. Every second draw is enough to plan by."""
        basis, covariances = _Basis(points, self._start), []
        for shape in self._shapes[1::2]:
            cross = shape.covariance(self._likelihood.basis, basis)
            explained = cross.T @ np.linalg.solve(self._likelihood.system(shape)[0], cross)
            covariances.append(shape.covariance(basis, basis) - explained)
        return np.asarray(np.mean(covariances, axis=0))
