"""What one day showed: each arm against control, with standard errors over users."""

import math

import numpy as np
from msgspec import Struct

from rerank.tuning.entries import COHORTS
from rerank.tuning.sums import METRICS, ArmSums, Floats
from schemas.generations import CONTROL, DEPLOYED, Weights

_FEWEST_USERS = 20


class Lift(Struct, frozen=True):
    """Relative to control: 0.02 is 2% more."""

    lift: float
    stderr: float


class ArmResult(Struct):
    arm: int
    users: int
    lifts: dict[str, Lift]
    """By metric. The error is the arm's own, without the control's that all arms share."""
    weights: Weights | None = None
    withdrawn: bool = False


class Comparison(Struct):
    """All tuned traffic against control, on one metric."""

    control: float
    """Control's rate."""
    spread: float
    """The relative standard error of one user."""
    lift: float
    stderr: float
    deviations: list[float] = []
    """Each cohort's part in the error of `lift`. The same users come tomorrow, so it is no fresh draw."""


class Trial(Struct):
    day: int
    generation: int
    users: int
    control_users: int
    overall: dict[str, Comparison]
    """By metric, for those that had something to count."""
    arms: list[ArmResult]


def measure(day: int, generation: int, sums: ArmSums, metrics: tuple[str, ...] = METRICS) -> Trial:
    users = sums.users
    arms = [ArmResult(arm, int(n), {}) for arm, n in enumerate(users) if arm and n >= _FEWEST_USERS]
    trial = Trial(day, generation, int(users.sum()), int(users[CONTROL]), {}, arms)
    for name, moments, cohorts in zip(METRICS, sums.moments, sums.cohorts, strict=True):
        y, x = moments[:2].sum(axis=2)
        if name not in metrics or trial.control_users < _FEWEST_USERS or not (y.sum() and x[CONTROL]):
            continue
        control = float(y[CONTROL] / x[CONTROL])
        unit = control or float(y.sum() / x.sum())
        spread, errors = _errors(moments.sum(axis=2, keepdims=True), users)
        trial.overall[name] = comparison = Comparison(control, spread / unit, 0.0, 0.0)
        if not (arms and x[DEPLOYED:].sum()):
            continue
        tuned = float(y[DEPLOYED:].sum() / x[DEPLOYED:].sum())
        comparison.lift = (tuned - control) / unit
        comparison.stderr = math.hypot(errors[CONTROL], spread / math.sqrt(users[DEPLOYED:].sum())) / unit
        parts = (cohorts[0] - np.array([[control], [tuned]]) * cohorts[1]) / cohorts[1].sum(1, keepdims=True)
        comparison.deviations = ((parts[1] - parts[0]) / unit * math.sqrt(COHORTS / (COHORTS - 1))).tolist()

        # Prior activity predicts every metric, and the tuned arms are dealt anew each day, so taking it out
        # only removes noise between them. Control is left alone: there it would hide the lasting gain too.
        surplus = (moments[0] - _rates(moments[:, DEPLOYED:]) * moments[1]).sum(axis=1)
        _, errors = _errors(moments[:, DEPLOYED:], users[DEPLOYED:])
        for result in arms:
            if x[result.arm]:
                lift = comparison.lift + float(surplus[result.arm] / x[result.arm]) / unit
                result.lifts[name] = Lift(lift, float(errors[result.arm - DEPLOYED]) / unit)
    return trial


def against_control(trial: Trial, result: ArmResult, metric: str) -> Lift:
    """An arm's lift with the whole of its error."""
    own = result.lifts[metric]
    return Lift(own.lift, math.hypot(own.stderr, trial.overall[metric].stderr))


def _rates(moments: Floats) -> Floats:
    """Of all the arms together, by stratum."""
    y, x = moments[:2].sum(axis=1)
    return np.asarray(y / np.where(x > 0, x, np.inf))


def _errors(moments: Floats, users: Floats) -> tuple[float, Floats]:
    """The standard error of a ratio by the delta method: for one user, and for each arm.

    An arm takes the larger of its own variance, which shows an outlier, and everyone's, which a small arm
    cannot undercut by luck. Users who all did the same still leave a doubt of one event.
    """
    rates, (y, x, yy, xy, xx) = _rates(moments), moments
    base = np.where(x.sum(axis=1) > 0, x.sum(axis=1), np.inf)
    own_rates = rates + ((y - rates * x).sum(axis=1) / base)[:, None]
    squares = np.maximum((yy - 2 * own_rates * xy + own_rates**2 * xx).sum(axis=1), 0)
    spread = math.sqrt(max(squares.sum(), 1.0) * users.sum()) / float(x.sum())
    return spread, np.maximum(np.sqrt(squares) / base, spread / np.sqrt(np.maximum(users, 1)))
