"""The whole tuner in memory, for simulations and notebooks."""

from collections import Counter

from rerank.tuning.clock import Clock
from rerank.tuning.entries import COHORTS, Entries, Place, unpack
from rerank.tuning.state import STATE_FORMAT, DayReport, State
from rerank.tuning.sums import DaySums
from schemas.generations import Generation
from schemas.rewards import Reward
from schemas.settings import DEFAULT_PROFILE, Settings


class Tuner:
    def __init__(self, settings: Settings) -> None:
        self.states = {profile: State(STATE_FORMAT, profile) for profile in settings.tuning.profiles}
        self._settings, self._entries = settings, Entries(settings.tuning)
        self._published: list[Generation] = []

    def add(self, reward: Reward) -> None:
        """In any order. A repeat or an older version changes nothing."""
        self._entries.add(reward)

    def advance(self, time: int) -> list[Generation]:
        """Takes all input before `time` (ms) to be in. Returns the new and the revised generations."""
        for state in self.states.values():
            self._advance(Clock(state, self._settings), time)
        current = [generation for state in self.states.values() for generation in state.generations]
        changed = [generation for generation in current if generation not in self._published]
        self._published = current
        return changed

    def history(self, profile: str = DEFAULT_PROFILE) -> list[DayReport]:
        return self.states[profile].history

    def _advance(self, clock: Clock, time: int) -> None:
        profile, places, users = clock.state.profile, self._entries.places, Counter[int]()
        for place in [place for place in places if place.profile == profile]:
            if place.day <= clock.state.settled:
                del places[place]
            else:
                users[place.day] += len(places[place])
        if agenda := clock.agenda(time, users):
            days = agenda.closing + [agenda.today] * agenda.look
            clock.carry_out(agenda, {day: self._sums(profile, day) for day in days})

    def _sums(self, profile: str, day: int) -> DaySums:
        sums = DaySums(self._settings.tuning.user_cap)
        for cohort in range(COHORTS):
            sums.add(cohort, unpack(self._entries.places.get(Place(profile, day, cohort), {}).values()))
        return sums
