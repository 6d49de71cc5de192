"""Intervals that hold however often they are looked at."""

import math

import numpy as np
from msgspec import Struct

from rerank.tuning.trials import Comparison

_POOLED_EFFECT = 0.03
_ASSUMED_PERSISTENCE = 0.2
_DAYS_TO_ESTIMATE = 5


def radius(stderr: float, alpha: float, effect: float = _POOLED_EFFECT) -> float:
    """Half the width of a two-sided confidence sequence: Robbins's normal mixture.

    With chance 1 - `alpha` the truth stays within it at every look. It is narrowest for lifts near `effect`.
    """
    ratio = (max(stderr, 1e-9) / effect) ** 2
    return stderr * math.sqrt((1 + ratio) * (math.log1p(1 / ratio) - 2 * math.log(alpha)))


class Interval(Struct, frozen=True):
    lift: float
    low: float
    high: float


class Pool(Struct):
    """One metric's lift of tuned traffic over control, summed over days, each weighted by its precision."""

    days: int = 0
    weight: float = 0.0
    lift: float = 0.0
    deviations: list[float] = []
    errors: float = 0.0
    squared_errors: float = 0.0

    def add(self, day: Comparison) -> None:
        weight = day.stderr**-2
        self.days += 1
        self.weight += weight
        self.lift += weight * day.lift
        self.deviations = (weight * np.array(day.deviations) + (self.deviations or 0.0)).tolist()
        self.errors += weight * day.stderr
        self.squared_errors += (weight * day.stderr) ** 2

    def interval(self, alpha: float) -> Interval:
        lift, half = self.lift / self.weight, radius(math.sqrt(self._variance) / self.weight, alpha)
        return Interval(lift, lift - half, lift + half)

    @property
    def persistence(self) -> float:
        """The correlation of two days' errors, which comes from the same users being in control."""
        pairs = self.errors**2 - self.squared_errors
        if self.days < _DAYS_TO_ESTIMATE or pairs <= 0:
            return _ASSUMED_PERSISTENCE
        return min((self._variance - self.squared_errors) / pairs, 0.95)

    @property
    def _variance(self) -> float:
        """From the cohorts' totals over all days, and never less than if the days were independent."""
        return max(float(np.square(self.deviations).sum()), self.squared_errors)
