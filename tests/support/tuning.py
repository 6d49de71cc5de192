"""Rewards as workers would write them, for a small world in which the tests decide what arms do."""

import numpy as np

from rerank.tuning.schedule import Schedule
from rerank.tuning.tuner import Tuner
from schemas.rewards import Reward
from schemas.settings import Settings

DAY = 86_400_000
FIRST_DAY = 20_000


def settings_with(**tuning):
    """The weights are spelt out because the stored state was made with them."""
    weights = {"interaction": 0.1, "first_visit": 0.25, "last_visit": 0.25, "novelty": 0.1}
    return Settings(
        diversity={"theta": 0.6}, retention=weights, tuning={"min_users": 100, "arms": 4} | tuning
    )


def reward(user, day, **fields):
    usual = {
        "format": 1,
        "profile": "default",
        "version": 1,
        "ts": day * DAY,
        "generation": None,
        "arm": None,
    }
    counts = {"lists": 1, "impressions": 20, "clicks": 4, "interactions": 1, "visits": 1, "late": 0}
    rest = {"returned": False, "prior_days": 0, "first": None, "last": None, "kinds": {}}
    return Reward(user_id=str(user), day=day, **usual | counts | rest | fields)


def noon(day):
    return day * DAY + DAY // 2


class Site:
    """`effect(arm, weights)` gives the chances of a return and of a click, for weights that are not None."""

    def __init__(self, settings=None, effect=None, users=600, seed=1):
        self.tuner, self.schedule = Tuner(settings or settings_with()), Schedule()
        self.effect, self.users, self.random = effect, users, np.random.default_rng(seed)
        self.day, self.published = FIRST_DAY, []

    @property
    def state(self):
        return self.tuner.states["default"]

    def rewards(self, day):
        for user in map(str, range(self.users)):
            generation, arm = self.schedule.assign("default", user, day) or (None, None)
            weights = generation and self.schedule.treatment("default", generation, arm).weights
            back, click = self.effect(arm, weights) if self.effect and weights else (0.4, 0.2)
            counts = {
                "clicks": self.random.binomial(20, click),
                "interactions": self.random.binomial(20, click),
            }
            yield reward(
                user, day, generation=generation, arm=arm, returned=self.random.random() < back, **counts
            )

    def advance(self, time):
        generations = self.tuner.advance(time)
        for generation in generations:
            self.schedule.apply(generation)
        self.published += generations
        return generations

    def live(self, days=1):
        for _ in range(days):
            for message in self.rewards(self.day):
                self.tuner.add(message)
            self.advance(noon(self.day))
            self.day += 1
        return self


def likes_novelty(arm, weights):
    return 0.4 + 0.15 * weights.novelty, 0.2 + 0.03 * weights.novelty


def weights_on(site, day):
    assigned = (site.schedule.assign("default", str(user), day) for user in range(300))
    return {site.schedule.treatment("default", number, arm).weights for number, arm in assigned if arm}
