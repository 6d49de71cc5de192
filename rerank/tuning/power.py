"""What a given traffic can detect, and how soon."""

import math
from statistics import NormalDist

from msgspec import Struct

from rerank.tuning.sequential import radius
from rerank.tuning.state import State

WAITS = (1, 7, 14, 28)
LIFTS = (0.01, 0.02, 0.05)
LONGEST_WAIT = 365
_POWER = NormalDist().inv_cdf(0.8)
_USUAL_RETENTION = 0.4


class Power(Struct):
    """Of tuned traffic against control. A lift is detectable when it is reported four times in five."""

    users: int
    """A day."""
    measured: bool
    """False when no day was measured, and a retention of 40% is assumed."""
    detectable: dict[str, dict[int, float]]
    """By metric and days waited."""
    days_needed: dict[str, dict[float, int | None]]
    """By metric and lift; None is more than a year."""


def power(state: State, control_share: float, alpha: float, users: int | None = None) -> Power:
    """For `users` a day, else for the last week's usual number. Raises `ValueError` if there is neither."""
    week = [day.trial for day in state.history[-7:]]
    if not (users or week):
        raise ValueError("no day has closed yet")
    users = users or sorted(trial.users for trial in week)[len(week) // 2]
    by_size = sorted(week, key=lambda trial: trial.users)
    spreads = {metric: day.spread for trial in by_size for metric, day in trial.overall.items()}
    result = Power(users, bool(spreads), {}, {})
    assumed = {"retention": math.sqrt((1 - _USUAL_RETENTION) / _USUAL_RETENTION)}
    for metric, spread in (assumed | spreads).items():
        stderr = spread / math.sqrt(users * control_share * (1 - control_share))
        persistence = state.persistence(metric)
        reach = {days: detectable(stderr, persistence, days, alpha) for days in range(1, LONGEST_WAIT + 1)}
        result.detectable[metric] = {days: reach[days] for days in WAITS}
        result.days_needed[metric] = {
            lift: next((days for days, least in reach.items() if least <= lift), None) for lift in LIFTS
        }
    return result


def detectable(stderr: float, persistence: float, days: int, alpha: float) -> float:
    pooled = stderr * math.sqrt(persistence + (1 - persistence) / days)
    return radius(pooled, alpha) + _POWER * pooled
