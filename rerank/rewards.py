"""Reward totals. Each is a sum, a minimum, a maximum or a union, so the order of records does not matter."""

from bisect import bisect_left, bisect_right
from operator import attrgetter

from rerank.days import Calendar
from rerank.state import VISIT_GAP, Tally, User
from schemas.rewards import REWARD_FORMAT, Opened, Reward
from schemas.settings import DEFAULT_PROFILE

_PRIOR_DAYS = 7
_REMEMBERED_DAYS = 32
_MAX_KINDS = 64


class Ledger:
    """Writes one record into a user's tallies. `changed` ends up holding those to publish."""

    __slots__ = ("_day", "_time", "_user", "changed", "late")

    def __init__(self, user: User, time: int, calendar: Calendar, lateness_days: int) -> None:
        day = calendar.day(time)
        self._user, self._time, self._day = user, time, day
        self.changed: list[Tally] = []
        self.late = day < user.newest_day - lateness_days and bool(user.tallies)
        if self.late and calendar.day(user.clock) < user.newest_day - lateness_days:
            # Not even the newest record would count, so the days kept are of another calendar.
            self.late, user.tallies, user.visited_days = False, [], 0
        if self.late:
            newest = max(user.tallies, key=lambda tally: tally.day)
            newest.late += 1
            self._touch(newest)
        elif day != user.newest_day or not user.visited_days & 1:
            self._mark_visited(lateness_days)

    def for_profile(self, profile: str) -> Tally:
        """The tally that a record of this profile adds to. That of a late record is never published."""
        for tally in self._today():
            if tally.guessed and tally.profile != profile:
                self._touch(Tally(self._day, tally.profile))  # Takes back what was published under the guess.
                tally.profile = profile
            if tally.profile == profile:
                tally.guessed = False
                return self._visit(tally)
        return self._visit(self._open(profile))

    def for_latest(self) -> Tally:
        """For an event whose list is not known: the tally of the profile last used."""
        if today := self._today():
            return self._visit(max(today, key=_last_active))
        before = max(self._user.tallies, key=_last_active, default=None)
        tally = self._open(before.profile if before else DEFAULT_PROFILE)
        tally.guessed = True
        return self._visit(tally)

    def _today(self) -> list[Tally]:
        return [] if self.late else [tally for tally in self._user.tallies if tally.day == self._day]

    def _open(self, profile: str) -> Tally:
        tally = Tally(self._day, profile)
        if not self.late:
            tally.returned, tally.prior_days = self._around(self._day)
            self._user.tallies.append(tally)
        return tally

    def _visit(self, tally: Tally) -> Tally:
        """Add this moment, joining the visits on either side of it if it closes the gap."""
        edges, time = tally.visits, self._time
        low = bisect_right(edges, time - VISIT_GAP) & ~1
        high = (bisect_left(edges, time + VISIT_GAP) + 1) & ~1
        edges[low:high] = (min(edges[low], time), max(edges[high - 1], time)) if low < high else (time, time)
        if not self.late:
            self._touch(tally)
        return tally

    def _mark_visited(self, lateness_days: int) -> None:
        user = self._user
        if self._day > user.newest_day or not user.tallies:
            shift = min(abs(self._day - user.newest_day), _REMEMBERED_DAYS)
            user.visited_days = (user.visited_days << shift) % 2**_REMEMBERED_DAYS
            user.newest_day = self._day
            # One day more than can still be counted, since its return can still arrive.
            user.tallies = [tally for tally in user.tallies if tally.day >= self._day - lateness_days - 1]
        user.visited_days |= 1 << (user.newest_day - self._day)
        for tally in user.tallies:
            if (around := self._around(tally.day)) != (tally.returned, tally.prior_days):
                tally.returned, tally.prior_days = around
                self._touch(tally)

    def _around(self, day: int) -> tuple[bool, int]:
        visited, back = self._user.visited_days, self._user.newest_day - day
        return bool(visited << 1 >> back & 1), (visited >> (back + 1) & (2**_PRIOR_DAYS - 1)).bit_count()

    def _touch(self, tally: Tally) -> None:
        # Following the clock keeps versions rising even after the user's value has expired.
        tally.version = self._user.reward_version = max(self._user.reward_version + 1, self._time)
        if not any(tally is other for other in self.changed):
            self.changed.append(tally)


def _last_active(tally: Tally) -> int:
    return tally.visits[-1]


def count_click(tally: Tally, time: int, item_id: str, kind: int) -> None:
    opened = (time, item_id, kind)
    tally.clicks += 1
    tally.first = min(tally.first or opened, opened)
    tally.last = max(tally.last or opened, opened)
    _count_kind(tally, kind, 1, 0)


def count_interaction(tally: Tally, kind: int) -> None:
    tally.interactions += 1
    _count_kind(tally, kind, 0, 1)


def _count_kind(tally: Tally, kind: int, clicks: int, interactions: int) -> None:
    if kind in tally.kinds or len(tally.kinds) < _MAX_KINDS:
        before = tally.kinds.get(kind, (0, 0))
        tally.kinds[kind] = before[0] + clicks, before[1] + interactions


def newest(tallies: list[Tally]) -> list[Tally]:
    if len(tallies) < 2:
        return tallies
    by_version = sorted(tallies, key=attrgetter("version"))
    return list({(tally.day, tally.profile): tally for tally in by_version}.values())


def reward_of(user_id: str, tally: Tally) -> Reward:
    return Reward(
        REWARD_FORMAT,
        user_id,
        tally.day,
        tally.profile,
        tally.version,
        tally.visits[-1] if tally.visits else 0,
        tally.generation,
        tally.arm,
        tally.lists,
        tally.impressions,
        tally.clicks,
        tally.interactions,
        len(tally.visits) // 2,
        tally.late,
        tally.returned,
        tally.prior_days,
        Opened(*tally.first) if tally.first else None,
        Opened(*tally.last) if tally.last else None,
        tally.kinds.copy(),
    )
