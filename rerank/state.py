"""All that is remembered about one user. These layouts are a stored format: add fields only at the end."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rerank.exposure import aged, hidden_since
from schemas.settings.ranking import Memory

HOUR = 3_600_000
DAY = 24 * HOUR
VISIT_GAP = 30 * 60_000
_USUAL_VISIT = 30.0  # Items, for a user who has finished no visit yet.
_HABIT_RATE = 0.3


class Page(Struct, array_like=True):
    """A feed as it is kept for a repeat of its request."""

    request: int
    """The key of the request's id."""
    ts: int
    digest: int
    """Of the candidates' ids, in order."""
    settings: int
    profile: str | None
    """None stands for the default profile."""
    generation: int | None
    arm: int | None
    picks: bytes | None = None
    """Positions in the request; None when the request alone does not hold the feed."""
    copy: bytes | None = None
    """The ids, scores and explanation."""


class Tally(Struct, array_like=True):
    """One day's totals under one profile; `schemas.rewards.Reward` describes them."""

    day: int
    profile: str
    version: int = 0
    generation: int | None = None
    arm: int | None = None
    lists: int = 0
    impressions: int = 0
    clicks: int = 0
    interactions: int = 0
    late: int = 0
    returned: bool = False
    prior_days: int = 0
    visits: list[int] = []
    """The first and last time of each, in order."""
    first: tuple[int, str, int] | None = None
    last: tuple[int, str, int] | None = None
    kinds: dict[int, tuple[int, int]] = {}
    guessed: bool = False
    """No record has named its profile yet."""


class User(Struct, array_like=True):
    clock: int = 0
    """The newest event time so far."""
    seen: bytes = b""
    shown: bytes = b""
    hidden: bytes = b""
    clicks: bytes = b""
    """Item keys, oldest first."""
    visit_items: int = 0
    visit_opened: bool = False
    usual_visit: int = 0
    """In tenths of an item; 0 until a visit has ended."""
    pages: list[Page] = []
    event_ids: bytes = b""
    tallies: list[Tally] = []
    newest_day: int = 0
    visited_days: int = 0
    """Bit n is set if the user visited n days before `newest_day`."""
    reward_version: int = 0
    offered: bytes = b""
    """The inline items last served, while only impressions count as seen: an event names just an id."""

    def advance(self, time: int, memory: Memory) -> None:
        """Move the clock forward: end the visit, and forget what has expired."""
        if time <= self.clock:
            return
        idle, hours = time - self.clock, time // HOUR - self.clock // HOUR
        if idle >= VISIT_GAP:
            self._end_visit()
        if hours and self.seen:
            self.seen = aged(self.seen, hours, memory.seen_hours).tobytes()
        if idle > memory.seen_hours * HOUR:
            self.shown = self.offered = b""
        if idle > memory.idle_days * DAY:
            self.clicks, self.usual_visit, self.pages, self.event_ids = b"", 0, [], b""
        if self.hidden and time // DAY > self.clock // DAY:
            self.hidden = hidden_since(self.hidden, time // DAY - memory.hidden_days)
        self.clock = time

    def clicked_keys(self) -> NDArray[np.uint64]:
        return np.frombuffer(self.clicks, np.uint64).copy()

    def is_this_visit(self, time: int) -> bool:
        """False for an event that was read so late that its visit is over."""
        return self.clock - time < VISIT_GAP

    def nearness_to_leaving(self, page_size: int) -> float:
        """0 until the page reaches half of this user's usual visit, rising to 1 at its whole length."""
        usual = self.usual_visit / 10 or _USUAL_VISIT
        return min(max(2 * (self.visit_items + page_size) / usual - 1, 0.0), 1.0)

    def _end_visit(self) -> None:
        if length := 10 * self.visit_items:
            usual = self.usual_visit or length
            self.usual_visit = round(usual + _HABIT_RATE * (length - usual))
        self.visit_items, self.visit_opened = 0, False
