"""A Gaussian process over all remembered arms, by which CEM chooses its elites.

One arm's reward is mostly noise, so elites are ranked by a fit that pools the generations. Nothing says
beforehand whether the reward is a bowl, is skewed, ignores some parameters or drifts. Each of those is a
trait with a prior, and the fit averages over traits drawn from their posterior by Metropolis steps.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# Mean and deviation of each trait's logarithm. One relevance per parameter follows them.
_PRIORS = {
    "amplitude": (0.5, 1.2),
    "coupling": (-0.7, 0.8),
    "skew": (-2.5, 1.0),
    "bumps": (-2.0, 1.0),
    "length": (-0.5, 0.4),
    "drift": (-4.5, 1.5),
    "misfit": (-5.0, 1.5),
}
_RELEVANCE_DEVIATION = 0.5
_WAVES = np.arange(2, 6)
_OFFSET_VARIANCE = 100.0
_DRAWS = 6
_STEPS_PER_DRAW = 12


class Evidence(NamedTuple):
    """One row per arm told, oldest first. Points lie in the unit cube."""

    points: Array
    rewards: Array
    stderr: Array
    tells: Array


def trait_count(dimensions: int) -> int:
    return len(_PRIORS) + dimensions


class _Shape:
    """The prior over reward functions for one setting of the traits, which are given as standard scores."""

    def __init__(self, traits: Array, start: Array) -> None:
        mean, deviation = np.array(list(_PRIORS.values())).T
        shared = np.exp(mean + deviation * traits[: len(_PRIORS)])
        self.amplitude, self.coupling, self.skew, self.bumps, self.length, self.drift, self.misfit = shared
        self.relevance = np.exp(_RELEVANCE_DEVIATION * traits[len(_PRIORS) :])
        self.start = start

    def _scaled(self, points: Array) -> Array:
        return (points - self.start) * self.relevance

    def mean(self, points: Array) -> Array:
        """A bowl around the start: without evidence, a move is expected to lose."""
        return np.asarray(-self.amplitude * (self._scaled(points) ** 2).sum(axis=1))

    def slopes(self, points: Array) -> Array:
        return self._scaled(points) * self.relevance

    def _separable(self, points: Array) -> Array:
        """Features of one parameter each: its slope, its curvature and waves that skew it."""
        waves = np.cos(np.pi * points[:, :, None] * _WAVES) * (self.relevance**2)[:, None] * (2 / _WAVES) ** 2
        return np.hstack(
            [
                0.6 * self.slopes(points),
                0.4 * self._scaled(points) ** 2,
                self.skew * waves.reshape(len(points), -1),
            ]
        )

    def covariance(self, left: Array, right: Array) -> Array:
        a, b = self._scaled(left), self._scaled(right)
        inner = a @ b.T
        squared = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * inner
        distance = np.sqrt(np.maximum(squared, 0) * (3 / self.length**2))
        matern = (1 + distance) * np.exp(-distance)
        separable = self._separable(left) @ self._separable(right).T
        total = separable + (0.5 * self.coupling * inner) ** 2 + self.bumps**2 * matern
        return np.asarray(self.amplitude**2 * total)


class Surrogate:
    """The expected reward at the time of the latest tell, up to a constant, in units of `scale`."""

    def __init__(self, evidence: Evidence, start: Array, traits: Array, random: np.random.Generator) -> None:
        self._points, self._start = evidence.points, start
        self._same_tell = evidence.tells[:, None] == evidence.tells
        self._centring = self._same_tell / self._same_tell.sum(axis=1, keepdims=True)
        contrasts = evidence.rewards - self._centring @ evidence.rewards
        self.scale = float(np.hypot(np.abs(contrasts).mean(), np.median(evidence.stderr))) or 1.0
        self._contrasts = contrasts / self.scale
        self._noise = (evidence.stderr / self.scale) ** 2 + 1e-6
        age = evidence.tells[-1] - evidence.tells
        # The optimum may wander at random or move steadily.
        self._ageing = np.minimum.outer(age, age) + 0.5 * np.outer(age, age)

        self.traits = traits
        self._fits: list[tuple[_Shape, Array]] = []
        self._draw_fits(random)

    def __call__(self, points: Array) -> Array:
        fits = [s.mean(points) + s.covariance(points, self._points) @ weights for s, weights in self._fits]
        return np.asarray(np.mean(fits, axis=0))

    def _system(self, shape: _Shape) -> tuple[Array, Array]:
        """The covariance of the observed rewards, and what the prior mean leaves of them."""
        slopes = shape.slopes(self._points) * (shape.amplitude * shape.drift)
        covariance = shape.covariance(self._points, self._points)
        covariance += self._ageing * (slopes @ slopes.T) + _OFFSET_VARIANCE * self._same_tell
        covariance[np.diag_indices_from(covariance)] += self._noise + (shape.amplitude * shape.misfit) ** 2
        mean = shape.mean(self._points)
        return covariance, self._contrasts - (mean - self._centring @ mean)

    def _log_likelihood(self, traits: Array) -> float:
        covariance, residual = self._system(_Shape(traits, self._start))
        # NumPy has no triangular solve; the last row of a bordered factor is the whitened residual.
        factor = np.linalg.cholesky(np.block([[covariance, residual[:, None]], [residual, 1e30]]))
        return float(-0.5 * (factor[-1, :-1] ** 2).sum() - np.log(factor.diagonal()[:-1]).sum())

    def _draw_fits(self, random: np.random.Generator) -> None:
        likelihood = self._log_likelihood(self.traits)
        for _ in range(_DRAWS):
            for _ in range(_STEPS_PER_DRAW):
                # Crank-Nicolson proposals keep the prior, so only the likelihood decides.
                step = random.uniform(0.1, 1.0) * (random.random(len(self.traits)) < 0.3)
                proposal = np.sqrt(1 - step**2) * self.traits + step * random.standard_normal(len(step))
                proposed = self._log_likelihood(proposal)
                if proposed - likelihood > -random.exponential():
                    self.traits, likelihood = proposal, proposed
            shape = _Shape(self.traits, self._start)
            self._fits.append((shape, np.linalg.solve(*self._system(shape))))
