"""Ratios with 95% intervals. A user's lists are not independent, so users are the unit of sampling."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

FEWEST_USERS = 30
"""With fewer, the normal approximation behind an interval is not to be trusted, and none is given."""
Z_95 = 1.96


class Estimate(Struct, frozen=True):
    value: float
    low: float | None = None
    high: float | None = None


class Ratio(NamedTuple):
    """A measure's numerator and denominator for each user."""

    counts: Floats
    bases: Floats

    @classmethod
    def by_user(cls, users: NDArray[np.int64], counts: ArrayLike, bases: ArrayLike) -> "Ratio":
        return cls(*(np.bincount(users, np.asarray(part, float)).astype(float) for part in (counts, bases)))

    def estimate(self) -> Estimate | None:
        return self._around(self._value, self._errors) if self.bases.any() else None

    def change_from(self, other: "Ratio") -> Estimate | None:
        """The relative change, paired by user: 0.02 is 2% more."""
        if not (self.bases.any() and other.counts.any()):
            return None
        factor = self._value / other._value
        return self._around(factor - 1, (self._errors - factor * other._errors) / other._value)

    @property
    def _value(self) -> float:
        return float(self.counts.sum() / self.bases.sum())

    @property
    def _errors(self) -> Floats:
        """Each user's part in the error of the ratio, by the delta method."""
        return np.asarray((self.counts - self._value * self.bases) / self.bases.sum())

    def _around(self, value: float, errors: Floats) -> Estimate:
        users = np.count_nonzero(self.bases)
        if users < FEWEST_USERS:
            return Estimate(value)
        half = Z_95 * math.sqrt((errors**2).sum() * users / (users - 1))
        return Estimate(value, value - half, value + half)
