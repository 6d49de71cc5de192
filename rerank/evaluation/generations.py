"""The tuner's generations against control, from its own history or from recorded rewards."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from rerank.evaluation.estimates import Z_95, Estimate
from rerank.evaluation.figures import TunedDay, Tuning
from rerank.hashing import key
from rerank.tuning.entries import NO_GENERATION, Entries, unpack
from rerank.tuning.sequential import Interval, Pool
from rerank.tuning.state import DayReport
from rerank.tuning.sums import GUARDED, METRICS, DaySums
from rerank.tuning.trials import Trial, measure
from schemas.generations import DEPLOYED, Generation
from schemas.rewards import Reward
from schemas.settings import Settings

MAX_USER_DAYS = 1_000_000


def from_history(profile: str, history: Sequence[DayReport]) -> list[Tuning]:
    pooled = next((report.pooled for report in reversed(history) if report.pooled), {})
    return _tuning(profile, [report.trial for report in history], pooled)


class RecordedTuning:
    """Works recorded rewards out as the tuner does. Past `limit` user-days it keeps a sample of users."""

    def __init__(self, settings: Settings, limit: int = MAX_USER_DAYS) -> None:
        self._settings, self._limit = settings.tuning, limit
        self._entries = Entries(settings.tuning)
        self._generations: dict[tuple[str, int], Generation] = {}
        self._sampled_below, self._room = 2**64, limit

    def add_generation(self, generation: Generation) -> None:
        name = (generation.profile, generation.generation)
        if generation.revision >= self._generations.get(name, generation).revision:
            self._generations[name] = generation

    def add_reward(self, reward: Reward) -> None:
        if key(reward.user_id) < self._sampled_below:
            self._entries.add(reward)
            self._room -= 1
            if not self._room:
                self._thin()

    def figures(self) -> list[Tuning]:
        return [tuning for profile in self._settings.profiles for tuning in self._of_profile(profile)]

    def _thin(self) -> None:
        places = self._entries.places
        while (held := sum(map(len, places.values()))) > 0.9 * self._limit:
            self._sampled_below = self._sampled_below * 3 // 4
            for place, users in places.items():
                places[place] = {user: entry for user, entry in users.items() if user < self._sampled_below}
        self._room = self._limit - held

    def _of_profile(self, profile: str) -> list[Tuning]:
        days = defaultdict[int, DaySums](lambda: DaySums(self._settings.user_cap))
        for place, users in self._entries.places.items():
            if place.profile == profile:
                days[place.day].add(place.cohort, unpack(users.values()))
        trials, pools = [], defaultdict[str, Pool](Pool)
        for day in sorted(days):
            # Returns are complete only once the next day is, which a later day proves.
            followed = day + 1 in days and day + 1 < max(days)
            for number, sums in sorted(days[day].generations.items()):
                trial = measure(day, number, sums, METRICS if followed else GUARDED)
                trials.append(self._labelled(profile, trial))
                for metric, comparison in trial.overall.items():
                    if comparison.stderr and trial.users >= self._settings.min_users:
                        pools[metric].add(comparison)
        pooled = {metric: pool.interval(self._settings.alpha) for metric, pool in pools.items()}
        return _tuning(profile, trials, pooled)

    def _labelled(self, profile: str, trial: Trial) -> Trial:
        generation = self._generations.get((profile, trial.generation))
        for result in trial.arms:
            if generation and result.arm < len(generation.arms):
                arm = generation.arms[result.arm]
                result.weights, result.withdrawn = arm.weights, arm.withdrawn
        return trial


def _tuning(profile: str, trials: Sequence[Trial], pooled: Mapping[str, Interval]) -> list[Tuning]:
    days = [_day(trial) for trial in trials if trial.generation != NO_GENERATION]
    overall = {metric: Estimate(each.lift, each.low, each.high) for metric, each in pooled.items()}
    return [Tuning(profile, days, overall)] if days else []


def _day(trial: Trial) -> TunedDay:
    lifts = {
        metric: Estimate(day.lift, day.lift - Z_95 * day.stderr, day.lift + Z_95 * day.stderr)
        for metric, day in trial.overall.items()
        if day.stderr
    }
    deployed = next((arm.weights for arm in trial.arms if arm.arm == DEPLOYED), None)
    withdrawn = sum(arm.withdrawn for arm in trial.arms)
    return TunedDay(trial.day, trial.generation, trial.users, deployed, withdrawn, lifts)
