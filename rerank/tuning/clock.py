"""Turns event time into the tuner's work: which days to close, and when to look at today."""

from collections.abc import Mapping
from typing import NamedTuple

from rerank.days import Calendar
from rerank.tuning.policy import Policy
from rerank.tuning.state import State
from rerank.tuning.sums import GUARDED, METRICS, DaySums
from rerank.tuning.trials import Trial, measure
from schemas.settings import Settings

LOOKS_A_DAY = 24
_QUORUM_USERS, _QUORUM_SHARE = 3, 0.01
_FOLLOWING_SHARE = 0.05


class Agenda(NamedTuple):
    time: int
    today: int
    closing: list[int]
    """Earlier days with users, oldest first. Empty unless `today` is new."""
    look: bool


class Clock:
    """One step: `agenda` names the days to sum up, the caller reads them, and `carry_out` decides."""

    def __init__(self, state: State, settings: Settings) -> None:
        self.state, self._policy = state, Policy(state, settings)
        self._calendar, self._tuning = Calendar(settings.days), settings.tuning

    def agenda(self, time: int, users: Mapping[int, int]) -> Agenda | None:
        """What is due once all input before `time` is in, given each day's number of users.

        A day has begun only when the time has reached it and so has a quorum of users. Neither a wild
        time nor a wild reward can close a day alone.
        """
        state = self.state
        grace = int(self._tuning.grace * self._calendar.length) if state.today >= 0 else 0
        reached = self._calendar.day(max(time - grace, 0))
        open_days = {day: count for day, count in users.items() if state.settled < day <= reached}
        # Capped, or no ordinary day would ever follow one huge day.
        share = min(_QUORUM_SHARE * max(open_days.values(), default=0), self._tuning.min_users)
        quorum = max(_QUORUM_USERS, share)
        today = max([state.today, *(day for day, count in open_days.items() if count >= quorum)])
        closing = sorted(day for day in open_days if day < today) if today > state.today else []
        look = time >= state.next_look and today in open_days and self._calendar.day(time) == today
        return Agenda(time, today, closing, look) if look or today > state.today else None

    def carry_out(self, agenda: Agenda, sums: Mapping[int, DaySums]) -> None:
        """`sums` holds the days that are closing, and today if it is looked at."""
        state, learnt = self.state, False
        for day in agenda.closing:
            final = day < agenda.today - 1
            # Without real traffic on the next day, nobody could have returned.
            followed = final and day + 1 in sums and sums[day + 1].users >= _FOLLOWING_SHARE * sums[day].users
            if trial := _trial(day, sums[day], METRICS if followed else GUARDED):
                enough = trial.users >= self._tuning.min_users
                if final and enough:
                    state.tables.add(sums[day].kinds)
                self._policy.close(trial, final=final)
                learnt |= enough
        if agenda.look:
            state.next_look = agenda.time + self._calendar.length // LOOKS_A_DAY
            if trial := _trial(agenda.today, sums[agenda.today], GUARDED):
                self._policy.look(trial)
        if agenda.today > state.today:
            state.today, state.settled = agenda.today, max(agenda.today - 2, -1)
            self._policy.plan(agenda.today + 1, learnt=learnt)


def _trial(day: int, sums: DaySums, metrics: tuple[str, ...]) -> Trial | None:
    """Of the generation that most of the day's users had: one that came late reaches only some."""
    if not sums.generations:
        return None
    number = max(sums.generations, key=lambda number: (sums.generations[number].users.sum(), number))
    return measure(day, number, sums.generations[number], metrics)
