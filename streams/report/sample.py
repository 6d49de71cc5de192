"""A random sample of a recording's users, of bounded size, that can be read more than once."""

import heapq
import pickle
from collections import Counter
from collections.abc import Iterator
from typing import IO

from rerank.hashing import key
from schemas.messages import Event, Request
from streams.recordings import Entry

_CANDIDATES_A_LIST = 100
"""A longer list counts as several against the limit, since it costs as much as they do."""


class Sample:
    """Keeps the users with the lowest hashes whose lists fit in `limit`, and the whole catalog, on disk.

    Users are kept whole, because a feed depends on the pages before it. Only one who alone would take over a
    tenth of the limit is cut short, so that a crawler cannot crowd the others out.
    """

    def __init__(self, spool: IO[bytes], limit: int) -> None:
        self.recorded_lists = 0
        self._spool, self._limit, self._user_limit = spool, limit, max(limit / 10, 100)
        self._sampled_below = 2**64
        self._lists: dict[int, Counter[str]] = {}
        self._cut: set[int] = set()
        self._costs: dict[int, float] = {}
        self._highest_first: list[int] = []
        self._cost = 0.0

    @property
    def lists(self) -> int:
        return sum(own.total() for own in self._lists.values())

    @property
    def users_cut_short(self) -> int:
        return len(self._cut)

    def add_item(self, entry: Entry) -> None:
        pickle.dump((None, entry), self._spool)

    def add_request(self, entry: Entry, request: Request) -> None:
        self.recorded_lists += 1
        user = key(request.request_id if request.user_id is None else request.user_id)
        if user >= self._sampled_below:
            return
        if self._is_full(user):
            self._cut.add(user)
            return
        if user not in self._costs:
            heapq.heappush(self._highest_first, -user)
        cost = max(len(request.candidates or ()) / _CANDIDATES_A_LIST, 1)
        self._costs[user] = self._costs.get(user, 0) + cost
        self._cost += cost
        self._lists.setdefault(user, Counter())[request.request_id] += 1
        pickle.dump((user, entry), self._spool)
        while self._cost > self._limit and len(self._costs) > 1:
            self._sampled_below = dropped = -heapq.heappop(self._highest_first)
            self._cost -= self._costs.pop(dropped)
            del self._lists[dropped]
            self._cut.discard(dropped)

    def add_event(self, entry: Entry, event: Event) -> None:
        """Events cost no memory, so all are kept, even before a user's first list: a hide may matter."""
        user = key(event.user_id)
        # Past a user's last sampled list, an event that names none is most likely about a later one.
        if user < self._sampled_below and (user not in self._cut or event.request_id in self._lists[user]):
            pickle.dump((user, entry), self._spool)

    def __iter__(self) -> Iterator[Entry]:
        end = self._spool.seek(0, 2)
        self._spool.seek(0)
        while self._spool.tell() < end:
            user, entry = pickle.load(self._spool)
            if user is None or user in self._costs:
                yield entry

    def _is_full(self, user: int) -> bool:
        # A recording of one user has nobody to crowd out.
        limit = self._user_limit if len(self._costs) > 1 else self._limit
        return user in self._cut or self._costs.get(user, 0) >= limit
