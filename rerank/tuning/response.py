"""What the recent trials say that any weights would do to a metric, and how surely.

A Gaussian process that is 0 at control. Its doubt grows with the distance from control and shrinks with
the users who tried something similar, so a small move is cheap and a large one has to earn its evidence.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import astuple

from rerank.tuning.space import NAMES, Space
from rerank.tuning.state import DayReport
from rerank.tuning.sums import Floats

# Before any evidence: the typical change in a metric from crossing one parameter's whole range.
_SWING = {"retention": 0.05, "clicks": 0.1, "interactions": 0.15}
_CURVATURE, _BUMPS, _BUMP_WIDTH = 5.0, 0.02, 0.25


class Response:
    def __init__(self, metric: str, days: Sequence[DayReport], space: Space, persistence: float) -> None:
        self._swing = _SWING[metric]
        moves, rows = [np.empty((0, len(NAMES) + 1))], []
        for report in days:
            trial, values = report.trial, []
            for arm in trial.arms:
                if arm.weights and (own := arm.lifts.get(metric)):
                    values.append(astuple(arm.weights))
                    rows.append((trial.day, own.lift, own.stderr, trial.overall[metric].stderr))
            moves.append(space.moves(np.array(values).reshape(-1, len(NAMES)), report.strengths))
        self._moves = np.vstack(moves)
        day, lifts, own_error, shared_error = np.array(rows).reshape(-1, 4).T
        noise = np.outer(shared_error, shared_error) * np.where(day[:, None] == day, 1, persistence)
        covariance = self._covariance(self._moves, self._moves) + noise + np.diag(own_error**2 + 1e-10)
        self._precision = np.linalg.inv(covariance)
        self._coefficients = self._precision @ lifts

    def __call__(self, moves: Floats) -> tuple[Floats, Floats]:
        """The expected lifts over control at these moves, and their covariance."""
        known = self._covariance(moves, self._moves)
        return known @ self._coefficients, self._covariance(moves, moves) - known @ self._precision @ known.T

    def _covariance(self, left: Floats, right: Floats) -> Floats:
        inner, a, b = left @ right.T, (left**2).sum(axis=1)[:, None], (right**2).sum(axis=1)
        bumps = _nearness(a + b - 2 * inner) - _nearness(a) - _nearness(b) + 1
        return np.asarray(self._swing**2 * (inner + _CURVATURE * inner**2 + _BUMPS * bumps))


def _nearness(squared_distance: Floats) -> Floats:
    return np.asarray(np.exp(-squared_distance / (2 * _BUMP_WIDTH**2)))
