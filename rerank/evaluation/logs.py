"""Compact logs of what was offered, clicked and served, from which the measures are worked out."""

from array import array
from collections import deque

import numpy as np
from numpy.typing import NDArray

from rerank.attribution import CLICK_SKEW
from rerank.diversity.slate import Blend, similarities
from rerank.hashing import key
from rerank.items import LEVELS, Items
from rerank.ranking import Ranked
from rerank.rules.selectors import Selectors, matches
from rerank.scoring import standardised
from schemas.messages import Event, Request

MEASURED_PLACES = 100
"""Of a longer feed only the first places are measured: intra-list distance is quadratic in them."""
_LISTS_SEARCHED = 20
_EARLY_CLICKS = 1_000


class Lists:
    """Lists of items, end to end."""

    def __init__(self) -> None:
        self.lengths: list[int] = []
        self._keys, self._paths = bytearray(), bytearray()

    def append(self, items: Items) -> None:
        self.lengths.append(len(items.rows))
        self._keys += items.rows["key"].tobytes()
        self._paths += items.rows["path"].tobytes()

    @property
    def keys(self) -> NDArray[np.uint64]:
        return np.frombuffer(self._keys, np.uint64)

    @property
    def categories(self) -> NDArray[np.uint64]:
        """A code of each entry's whole category path; 0 where it has none."""
        paths = np.frombuffer(self._paths, np.uint32).reshape(len(self.keys), LEVELS)
        deepest = np.count_nonzero(paths, axis=1) - 1
        return np.asarray(paths[np.arange(len(paths)), deepest], np.uint64)

    @property
    def owners(self) -> NDArray[np.int64]:
        """The number of the list that each entry is in."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @property
    def places(self) -> NDArray[np.int64]:
        """Each entry's place in its list, from 0."""
        starts = np.cumsum(self.lengths, dtype=np.int64) - self.lengths
        return np.arange(len(self.keys)) - starts[self.owners]


class Offered(Lists):
    """The eligible candidates of each request, and which of them were clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.users: list[int] = []
        self.wanted: list[int] = []
        self.scores = array("d")
        self.clicked: set[int] = set()
        """Positions among all entries."""
        self.stray_clicks = 0
        """Clicks on no candidate of the list that they name, or of the user's latest lists."""
        self._numbers: dict[str | int, int] = {}
        self._spans: dict[str, list[tuple[str, int, int]]] = {}
        self._early: dict[str, deque[tuple[int, Event]]] = {}
        """Each user's stray clicks whose list may be still to come."""

    def add(self, request: Request, ranked: Ranked, time: int) -> None:
        eligible = np.flatnonzero(ranked.tiers >= 0)
        start = len(self.scores)
        self.append(Items(ranked.slate.rows[eligible + ranked.history], ranked.slate.words))
        self.scores.frombytes(standardised(np.nan_to_num(ranked.given), ranked.tiers)[eligible].tobytes())
        self.wanted.append(ranked.k)
        # A list with no user stands for a user of its own.
        user = len(self.users) if request.user_id is None else request.user_id
        self.users.append(self._numbers.setdefault(user, len(self._numbers)))
        if request.user_id is not None:
            self._spans.setdefault(request.user_id, []).append((request.request_id, start, len(self.scores)))
            for then, event in self._early.pop(request.user_id, ()):
                if time - then <= CLICK_SKEW:
                    self.stray_clicks -= 1
                    self.click(event, then)

    def click(self, event: Event, time: int) -> None:
        """Credits the list that the click names, or else the user's latest that offered the item."""
        spans = self._spans.get(event.user_id, [])
        if event.request_id is not None:
            spans = [span for span in spans if span[0] == event.request_id]
        item = np.uint64(key(event.item_id))
        for _, start, end in reversed(spans[-_LISTS_SEARCHED:]):
            if len(found := np.flatnonzero(self.keys[start:end] == item)):
                self.clicked.add(start + int(found[0]))
                return
        self.stray_clicks += 1
        if event.request_id is not None:
            self._early.setdefault(event.user_id, deque(maxlen=_EARLY_CLICKS)).append((time, event))

    def clicked_keys(self, number: int) -> set[int]:
        entries = np.flatnonzero(self.owners == number).tolist()
        return set(self.keys[list(self.clicked.intersection(entries))].tolist())


class Served(Lists):
    """The feeds that one setting made of those requests. `blend` and `value` are the common yardstick."""

    def __init__(self, blend: Blend, value: Selectors | None = None) -> None:
        super().__init__()
        self.distances: list[float] = []
        self.value_items: list[int] = []
        self._blend, self._value = blend, value

    def add(self, feed: Items) -> None:
        feed = Items(feed.rows[:MEASURED_PLACES], feed.words)
        self.append(feed)
        size = len(feed.rows)
        matrix = similarities(feed, 0, np.arange(size), self._blend)
        self.distances.append(1 - (matrix.sum() - matrix.trace()) / (size * (size - 1)) if size > 1 else 0)
        if self._value:
            self.value_items.append(int(np.count_nonzero(matches(self._value, feed))))
