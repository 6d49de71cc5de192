"""How good predicted chances are, and the calibration that mends their level."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.learning.ranking.model import Floats, probability

_CALIBRATION_PRIOR = np.array([100.0, 50.0])  # precision around slope 1 and intercept 0


class Quality(NamedTuple):
    examples: int
    positives: int
    auc: float
    log_loss: float
    predicted_rate: float
    calibration_error: float
    """The mean gap between predicted and observed rate, over ten equal groups by prediction."""


def measure(chances: Floats, happened: NDArray[np.bool_]) -> Quality:
    tenths = np.array_split((chances - happened)[np.argsort(chances, kind="stable")], 10)
    return Quality(
        examples=len(happened),
        positives=int(happened.sum()),
        auc=auc(chances, happened),
        log_loss=float(-np.log(np.where(happened, chances, 1 - chances)).mean()),
        predicted_rate=float(chances.mean()),
        calibration_error=sum(abs(float(gaps.sum())) for gaps in tenths) / len(happened),
    )


def auc(scores: Floats, happened: NDArray[np.bool_]) -> float:
    """The chance that a positive outscores a negative, with ties as halves; NaN without both."""
    positive, negative = scores[happened], np.sort(scores[~happened])
    if not len(positive) or not len(negative):
        return math.nan
    beaten = negative.searchsorted(positive, "left") + negative.searchsorted(positive, "right")
    return float(beaten.mean() / (2 * len(negative)))


def calibrate(log_odds: Floats, happened: NDArray[np.bool_], slope: float | None = None) -> Floats:
    """Platt's slope, unless it is given, and intercept; shrunk so that a few positives cannot skew them."""
    centre = log_odds.mean()
    design = np.stack([(log_odds - centre) * (slope is None), np.ones(len(log_odds))], axis=1)
    stretch = 0.0 if slope is None else slope - 1
    start, change = log_odds + stretch * (log_odds - centre), np.zeros(2)
    for _ in range(50):  # Newton's method, in bounded steps
        chances = probability(start + design @ change)
        gradient = design.T @ (chances - happened) + _CALIBRATION_PRIOR * change
        hessian = (design.T * (chances * (1 - chances))) @ design + np.diag(_CALIBRATION_PRIOR)
        step = np.linalg.solve(hessian, gradient)
        change -= step / max(1, 2 * np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            break
    stretch += change[0]
    return np.array([1 + stretch, change[1] - stretch * centre])
