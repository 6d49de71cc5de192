"""A simulated crowd whose rates depend directly on the weights, so that the truth is known exactly.

It stands in for the engine and its users. Everything after the daily sums is the real tuner.
"""

from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple

from benchmarks.tuner_effects import Effect
from rerank.tuning.clock import Clock
from rerank.tuning.entries import COHORTS, PRIOR_DAYS, UserDay
from rerank.tuning.space import Space
from rerank.tuning.state import STATE_FORMAT, State
from rerank.tuning.sums import METRICS, ArmSums, Columns, DaySums, Floats, KindSums
from rerank.tuning.tables import Tables
from schemas.generations import CONTROL, DEPLOYED, Arm, Generation
from schemas.settings import DEFAULT_PROFILE, Settings

DAY_MS = 86_400_000
VISITING_SHARE = 0.3


class Crowd:
    """People with lasting loyalty and appetite, of whom `daily` visit on an average day."""

    def __init__(self, daily: int, seed: int, control_share: float) -> None:
        self.random = random = np.random.default_rng(seed)
        size = int(daily / VISITING_SHARE)
        self.loyalty = random.beta(1.2, 2.8, size)
        self.click_rate = 0.08 * random.gamma(6, 1 / 6, size)
        self.in_control = random.random(size) < control_share
        self.visited = np.zeros(size, np.uint8)
        for _ in range(PRIOR_DAYS + 1):
            self.sleep(self.loyalty)

    def sleep(self, chance: Floats) -> None:
        self.visited = self.visited << 1 | (self.random.random(len(chance)) < chance)

    def live_day(self, shares: list[float], lifts: Floats) -> Columns:
        """`lifts` has a row for each arm."""
        random, who = self.random, np.flatnonzero(self.visited & 1)
        prior_days = np.bitwise_count(self.visited[who] >> 1).astype(np.int64)
        arm = np.zeros(len(who), np.int64)
        if len(shares) > 1:
            dealt = random.choice(len(shares) - 1, len(who), p=np.array(shares[1:]) / sum(shares[1:]))
            arm = np.where(self.in_control[who], CONTROL, DEPLOYED + dealt)
        factor = np.maximum(1 + lifts, 0)[arm].T * np.exp(random.normal(0, 0.03, (3, 1)))
        impressions = 10 * random.geometric(1 / (1.5 + 3.5 * self.loyalty[who]))
        clicks = random.poisson(impressions * self.click_rate[who] * factor[1])
        interactions = random.poisson(0.2 * impressions * self.click_rate[who] * factor[2])
        chance = self.loyalty.copy()
        chance[who] *= factor[0]
        self.sleep(chance)
        return Columns(
            who % COHORTS, arm, prior_days, self.visited[who] & 1, impressions, clicks, interactions
        )

    def sum_day(self, shares: list[float], lifts: Floats, user_cap: int) -> ArmSums:
        sums = ArmSums()
        sums.add(self.live_day(shares, lifts), user_cap)
        return sums


class SummedCrowd:
    """Draws the sums of a `Crowd` without its people, so that any traffic costs the same."""

    # By metric, as measured on `Crowd`: one user's relative error, and the share of its variance that lasts.
    SPREAD = np.array([1.13, 0.84, 1.57])[:, None, None]
    PERSISTENCE = np.array([0.1, 0.15, 0.05])[:, None]

    def __init__(self, daily: int, seed: int, control_share: float) -> None:
        self._random, self._daily = np.random.default_rng(seed), daily
        self._lasting = np.sqrt(self.PERSISTENCE) * self._random.standard_normal((len(METRICS), COHORTS))

    def sum_day(self, shares: list[float], lifts: Floats, user_cap: int) -> ArmSums:
        luck = self._random.standard_normal((len(METRICS), len(shares), COHORTS))
        luck[:, CONTROL] = self._lasting + np.sqrt(1 - self.PERSISTENCE) * luck[:, CONTROL]
        x = np.broadcast_to(self._daily * np.array(shares)[:, None] / COHORTS, luck.shape)
        y = x * (1 + lifts.T[:, :, None]) + self.SPREAD * np.sqrt(x) * luck
        sums, both = ArmSums(), np.stack([y, x], axis=1)
        moments = np.stack([y, x, y**2 / x + self.SPREAD**2 * (x - 1), y, x], axis=1)
        sums.moments[:, :, : len(shares), 0] = moments.sum(axis=-1)
        sums.cohorts = np.stack([both[:, :, CONTROL], both[:, :, DEPLOYED:].sum(axis=2)], axis=2)
        return sums


class Run(NamedTuple):
    state: State
    deployed: Floats
    """The true lifts of each day's deployed weights."""
    overall: Floats
    """The true lifts of each day's tuned traffic, exploring arms included."""


def tune(
    effect: Effect, kind: type[Crowd | SummedCrowd], daily: int, days: int, seed: int, **tuning: float
) -> Run:
    """With no looks during the day, so that no withdrawal helps the guardrail."""
    settings = Settings.model_validate({"tuning": {"seed": seed, **tuning}})
    crowd, space = kind(daily, seed, settings.tuning.control_share), Space.of(settings, DEFAULT_PROFILE)
    clock = Clock(State(STATE_FORMAT, DEFAULT_PROFILE), settings)
    sums: dict[int, DaySums] = {}
    deployed, overall = [], []
    for day in range(days):
        started = [known for known in clock.state.generations if known.start_day <= day]
        generation = started[-1] if started else Generation(1, DEFAULT_PROFILE, 0, 0, [Arm(1.0)])
        weights = np.array([astuple(arm.weights or space.configured) for arm in generation.arms])
        lifts = np.array([effect(move) for move in (weights - astuple(space.configured)) / space.ranges])
        shares = [arm.share for arm in generation.arms]
        sums[day] = DaySums(settings.tuning.user_cap)
        sums[day].generations[generation.generation] = crowd.sum_day(shares, lifts, settings.tuning.user_cap)
        agenda = clock.agenda(day * DAY_MS + DAY_MS // 2, dict.fromkeys(sums, daily))
        assert agenda
        clock.carry_out(agenda._replace(look=False), sums)
        if started:
            deployed.append(lifts[DEPLOYED])
            overall.append(np.average(lifts[1:], axis=0, weights=shares[1:]))
    return Run(clock.state, np.array(deployed), np.array(overall))


LOYAL_TASTE, REAL_EFFECT, KINDS = 1, 2, 8


def learn_tables(daily: int, days: int, seed: int, real_lift: float) -> tuple[Tables, float]:
    """Loyal people prefer one kind, which does nothing. Another, opened first, adds `real_lift` to returns.

    Also gives the lift of the first kind that a plain comparison would report.
    """
    crowd, tables, plain = Crowd(daily, seed, 1.0), Tables(), []
    for _ in range(days):
        who = np.flatnonzero(crowd.visited & 1)
        prior_days = np.bitwise_count(crowd.visited[who] >> 1)
        tempted = crowd.random.random((2, len(who))) < crowd.loyalty[who] ** 2
        first, last = np.where(tempted, LOYAL_TASTE, crowd.random.integers(2, KINDS + 1, (2, len(who))))
        chance = crowd.loyalty.copy()
        chance[who] += real_lift * (first == REAL_EFFECT)
        crowd.sleep(chance)
        returned = crowd.visited[who] & 1
        plain.append(returned[first == LOYAL_TASTE].mean() - returned.mean())
        sums = KindSums()
        for prior, back, a, b in np.column_stack([prior_days, returned, first, last]).tolist():
            sums.add(UserDay(0, CONTROL, prior, bool(back), 20, 2, 0, a, b, {a: (1, 0), b: (1, 0)}), 500)
        tables.add(sums)
    return tables, float(np.mean(plain))
