"""What the recent trials say that any weights would do to a metric, and how surely.

A Gaussian process that is 0 at control. Its doubt grows with the distance from control and shrinks with
the users who tried something similar, so a small move is cheap and a large one has to earn its evidence.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import astuple

from rerank.tuning.space import NAMES, Space
from rerank.tuning.state import DayReport
from rerank.tuning.sums import Floats

# Before any evidence: the typical change in a metric from crossing one parameter's whole range.
_SWING = {"retention": 0.05, "clicks": 0.1, "interactions": 0.15}
_CURVATURE, _BUMPS, _BUMP_WIDTH = 5.0, 0.02, 0.25
# A metric may hardly respond at all. That is believed once it explains the trials this many times better.
_CALM_SWING_SHARE, _CALM_ODDS = 0.3, 20


class Response:
    def __init__(self, metric: str, days: Sequence[DayReport], space: Space, persistence: float) -> None:
        moves, rows = [np.empty((0, len(NAMES) + 1))], []
        for report in days:
            trial = report.trial
            arms = [arm for arm in trial.arms if metric in arm.lifts]
            values = np.array([astuple(arm.weights or space.configured) for arm in arms])
            # An arm that ranked as control is a second control, whose users are dealt anew each day.
            tuned = np.array([arm.weights is not None for arm in arms])[:, None]
            moves.append(tuned * space.moves(values.reshape(-1, len(NAMES)), report.strengths))
            rows += [(trial.day, *astuple(arm.lifts[metric]), trial.overall[metric].stderr) for arm in arms]
        self._moves = np.vstack(moves)
        day, lifts, own_error, shared_error = np.array(rows).reshape(-1, 4).T
        noise = np.outer(shared_error, shared_error) * np.where(day[:, None] == day, 1, persistence)
        noise += np.diag(own_error**2 + 1e-10)
        shape, usual = _shape(self._moves, self._moves), _SWING[metric]
        calm = _CALM_SWING_SHARE * usual
        as_usual, as_calm = (_log_likelihood(lifts, swing**2 * shape + noise) for swing in (usual, calm))
        self._swing = calm if as_calm - as_usual > math.log(_CALM_ODDS) else usual
        self._precision = np.linalg.inv(self._swing**2 * shape + noise)
        self._coefficients = self._precision @ lifts

    def expected(self, moves: Floats) -> Floats:
        """The lifts over control at these moves."""
        return np.asarray(self._covariance(moves, self._moves) @ self._coefficients)

    def __call__(self, moves: Floats) -> tuple[Floats, Floats]:
        """The expected lifts, and their covariance."""
        known = self._covariance(moves, self._moves)
        return known @ self._coefficients, self._covariance(moves, moves) - known @ self._precision @ known.T

    def _covariance(self, left: Floats, right: Floats) -> Floats:
        return self._swing**2 * _shape(left, right)


def _log_likelihood(lifts: Floats, covariance: Floats) -> float:
    return float(-(lifts @ np.linalg.solve(covariance, lifts) + np.linalg.slogdet(covariance).logabsdet) / 2)


def _shape(left: Floats, right: Floats) -> Floats:
    """The prior covariance for a swing of 1: slopes, curvature and bumps."""
    inner, a, b = left @ right.T, (left**2).sum(axis=1)[:, None], (right**2).sum(axis=1)
    bumps = _nearness(a + b - 2 * inner) - _nearness(a) - _nearness(b) + 1
    return np.asarray(inner + _CURVATURE * inner**2 + _BUMPS * bumps)


def _nearness(squared_distance: Floats) -> Floats:
    return np.asarray(np.exp(-squared_distance / (2 * _BUMP_WIDTH**2)))
