"""Synthetic reward landscapes on the unit cube, each drawn anew for every seed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
GENERATIONS = 10


def _square(steps: Array) -> Array:
    return (steps**2).sum(axis=-1)


def _skewed(steps: Array, _: Array) -> Array:
    return (np.exp(3 * steps) - 3 * steps - 1).sum(axis=-1)


def _correlated(steps: Array, rotation: Array) -> Array:
    return _square(steps @ rotation * np.geomspace(1, 5, len(rotation)))


def _peak(steps: Array, _: Array) -> Array:
    return 1 - np.exp(-_square(steps) / (2 * 0.45**2))


def _lopsided_ridge(steps: Array, rotation: Array) -> Array:
    along = steps @ rotation[:, :3]
    return np.log1p(4 * _square(along * np.where(along > 0, 2.0, 0.8)))


def _curved_valley(steps: Array, _: Array) -> Array:
    return _square(steps) + 4 * _square(steps[..., 1::2] - 1.5 * steps[..., :-1:2] ** 2)


def _plateau(steps: Array, _: Array) -> Array:
    return _square(np.maximum(np.abs(steps) - 0.12, 0))


def _cliff(steps: Array, _: Array) -> Array:
    return _square(steps) + 1.5 * np.maximum(steps[..., 0] - 0.1, 0)


def _two_peaks(steps: Array, rotation: Array) -> Array:
    lesser = 0.7 * np.exp(-_square(steps - 0.7 * rotation[0]) / 0.3)
    return 1 - np.maximum(np.exp(-_square(steps) / 0.3), lesser)


def _ripples(steps: Array, _: Array) -> Array:
    return _square(steps) + 0.02 * (1 - np.cos(6 * np.pi * steps)).sum(axis=-1)


@dataclass(frozen=True)
class Shape:
    loss: Callable[[Array, Array], Array] = lambda steps, _: _square(steps)
    """Of the steps from the optimum and a random rotation; zero at the optimum and nowhere less."""
    dimensions: int = 5
    prize: float = 3.0
    """Points of retention between the start and the first day's optimum."""
    on_boundary: int = 0
    moved: Callable[[int], float] = lambda generation: 0.0
    """The share of its way to a second random place that the optimum has gone."""
    held_out: bool = False


SHAPES = {
    "bowl": Shape(),
    "skewed": Shape(_skewed),
    "correlated": Shape(_correlated),
    "partly flat": Shape(lambda steps, _: _square(steps[..., :2])),
    "peak on a plain": Shape(_peak),
    "lopsided ridge": Shape(_lopsided_ridge),
    "small prize": Shape(prize=0.4),
    "boundary optimum": Shape(
        lambda steps, _: _square(steps) + np.abs(steps[..., :2]).sum(-1), on_boundary=2
    ),
    "drifting": Shape(moved=lambda generation: 0.6 * generation / GENERATIONS),
    # Run only after CEM's constants were fixed.
    "curved valley": Shape(_curved_valley, held_out=True),
    "cone": Shape(lambda steps, _: np.abs(steps).sum(axis=-1), held_out=True),
    "plateau": Shape(_plateau, held_out=True),
    "cliff": Shape(_cliff, held_out=True),
    "two peaks": Shape(_two_peaks, held_out=True),
    "ripples": Shape(_ripples, held_out=True),
    "skewed, 3 parameters, prize 1": Shape(_skewed, dimensions=3, prize=1.0, held_out=True),
    "correlated, 8 parameters": Shape(_correlated, dimensions=8, held_out=True),
    "sudden move": Shape(moved=lambda generation: 0.6 * (generation >= 5), held_out=True),
}


class Landscape:
    """One draw of a shape: where it starts, where its optimum lies and how it is turned."""

    def __init__(self, shape: Shape, random: np.random.Generator) -> None:
        size = shape.dimensions
        self._shape = shape
        self.start = random.uniform(0.25, 0.75, size)
        away = random.choice([-1, 1], size) * random.uniform(0.15, 0.4, size)
        inside = np.abs(self.start + away - 0.5) < 0.42
        self._optimum = self.start + np.where(inside, away, -away)
        self._optimum[: shape.on_boundary] = random.integers(0, 2, shape.on_boundary)
        self._destination = random.uniform(0.1, 0.9, size)
        self._rotation = np.linalg.qr(random.standard_normal((size, size))).Q
        self._scale = shape.prize / shape.loss(self.start - self._optimum, self._rotation)

    def regret(self, points: Array, generation: int) -> Array:
        """Points of retention lost against that generation's optimum."""
        optimum = self._optimum + self._shape.moved(generation) * (self._destination - self._optimum)
        return self._scale * self._shape.loss(points - optimum, self._rotation)
