"""Training examples: each shown item as the engine would have seen it then, joined to what followed."""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.attribution import CLICK_SKEW
from rerank.catalog import Catalog
from rerank.hashing import keys
from rerank.items import describe
from rerank.learning.ranking import RECENT_CLICKS
from rerank.learning.ranking.features import Keys, Layout, Observation, observe
from rerank.learning.ranking.survey import ATTRIBUTION, Source, Survey, Timeline, survey
from rerank.slate import gather
from schemas.decoding import decode_context
from schemas.messages import INTERACTIONS, BareRequest, Candidate, Event, Feed, Item, Request
from schemas.settings import Settings

Times = NDArray[np.int64]

NEVER = np.iinfo(np.int64).max
MAX_EXAMPLES = 1_000_000
_ITEMS_AT_ONCE = 4_096


class NothingToLearn(ValueError):
    """The recording cannot train a model; the message says what it lacks."""


class Examples(NamedTuple):
    """In time order, a row for each shown item and for each response in another business line."""

    source: Source
    layout: Layout
    seen: Observation
    times: Times
    shown: NDArray[np.bool_]
    foreign: NDArray[np.bool_]
    outcomes: Times  # [rows, 2] when the click and the interaction came, or NEVER

    @property
    def labels(self) -> NDArray[np.bool_]:
        return self.outcomes < NEVER

    def seen_at(self, rows: slice | NDArray[Any]) -> Observation:
        return Observation._make(part[rows] for part in self.seen)


def collect(
    read: Callable[[], Timeline], settings: Settings, *, vectors: bool = False, limit: int = MAX_EXAMPLES
) -> Examples:
    """Examples from the newest `limit` or so rows. `read` is called twice, and must give the same."""
    plan = survey(read(), settings, vectors)
    newest, rows = {}, 0
    for position in sorted(plan.shown, reverse=True):
        if rows < limit:
            newest[position] = plan.shown[position]
            rows += len(newest[position])
    collector = _Collector(plan._replace(shown=newest), settings)
    del plan
    for position, (time, message) in enumerate(read()):
        if isinstance(message, Item | str):
            collector.change_catalog(message)
        else:
            collector.add(position, time, message)
    return collector.examples()


class _Collector:
    def __init__(self, plan: Survey, settings: Settings) -> None:
        self._plan, self._events = plan, settings.events
        self._catalog, self._waiting = Catalog(), list[Item]()
        remembered = min(settings.memory.clicks, RECENT_CLICKS)
        self._clicks: dict[str, deque[tuple[int, Event]]] = defaultdict(lambda: deque(maxlen=remembered))
        self._responses: tuple[list[tuple[int, Event]], ...] = ([], [])
        self._parts = [bytearray() for _ in Observation._fields]
        self._shapes: list[tuple[np.dtype[Any], tuple[int, ...]]] = []
        self._messages: list[tuple[int, str, str, bool, bool]] = []  # time, two places, shown, foreign
        self._items: list[Keys] = []

    def change_catalog(self, change: Item | str) -> None:
        if isinstance(change, str):
            self._current_catalog().forget(change)
        else:
            self._waiting.append(change)
            if len(self._waiting) >= _ITEMS_AT_ONCE:
                self._current_catalog()

    def add(self, position: int, time: int, message: Request | Feed | Event) -> None:
        if position in self._plan.repeats:
            return
        meaning, domain = "impression", None
        if isinstance(message, Event):
            meaning = self._events.meaning(message.type)
            domain = str(message.domain) if self._events.is_foreign(message.domain) else None
        responds = meaning == "click" or meaning in INTERACTIONS
        if position in self._plan.shown and (responds or meaning == "impression"):
            self._describe(self._plan.shown[position], time, message, domain)
            named = _place(message, domain), _place(message, domain, message.request_id)
            self._messages.append((time, *named, not responds, domain is not None))
        if responds and isinstance(message, Event):
            self._responses[meaning != "click"].append((time, message))
            if meaning == "click" and domain is None:
                self._clicks[message.user_id].append((time, message))

    def _current_catalog(self) -> Catalog:
        if self._waiting:
            self._catalog.put(self._waiting)
            self._waiting = []
        return self._catalog

    def _describe(self, items: Keys, time: int, message: Request | Feed | Event, domain: str | None) -> None:
        catalog, inline = self._current_catalog(), None
        upstream = np.full((len(items), 2), np.nan)
        if isinstance(message, Request) and message.candidates:
            # Of two entries for one item, the first with the highest score counts, as in the engine.
            backwards = sorted(message.candidates, key=lambda one: -(one.score or 0))[::-1]
            listed = dict(zip(keys([one.item_id for one in backwards]).tolist(), backwards, strict=True))
            given = [listed.get(item) or Candidate("") for item in items.tolist()]
            upstream = np.array([(one.score, one.interaction) for one in given], np.float64)
            if not isinstance(message, BareRequest):
                inline = describe(given)
        clicks = self._clicks.get(message.user_id or "", ())
        recent = [click.item_id for then, click in clicks if _came_before(click, time - then, message)]
        context = None if isinstance(message, Event) else decode_context(message)
        candidates, clicked = gather(catalog, items, inline=inline), gather(catalog, keys(recent))
        seen = observe(
            self._plan.layout, candidates, upstream, clicked, message.user_id, time, context, domain
        )
        rows = Observation(
            seen.request.repeat(len(items), axis=0),
            seen.candidate.swapaxes(0, 1),
            seen.amounts.repeat(len(items), axis=0),
            seen.upstream.swapaxes(0, 1),
            seen.clicked.repeat(len(items), axis=0),
            seen.likeness.swapaxes(0, 1).astype(np.float16),
        )
        self._shapes = self._shapes or [(part.dtype, part.shape[1:]) for part in rows]
        for stored, part in zip(self._parts, rows, strict=True):
            stored += part.tobytes()
        self._items.append(items)

    def examples(self) -> Examples:
        if not self._messages:
            raise NothingToLearn("the recording has no impressions, feeds or candidate lists with a user")
        sizes = [len(items) for items in self._items]
        columns: list[Any] = [
            keys(column) if isinstance(column[0], str) else np.array(column)
            for column in zip(*self._messages, strict=True)
        ]
        times, users, requests, shown, foreign = (column.repeat(sizes) for column in columns)
        items = np.concatenate(self._items)
        outcomes = np.full((len(items), 2), NEVER)
        rows = np.flatnonzero(shown)
        for task, responses in enumerate(self._responses):
            outcomes[rows, task] = self._join(
                responses, times[rows], (users ^ items)[rows], (requests ^ items)[rows]
            )
        parts = [
            np.frombuffer(stored, dtype).reshape(len(items), *shape)
            for stored, (dtype, shape) in zip(self._parts, self._shapes, strict=True)
        ]
        order = np.argsort(times, kind="stable")
        for part in parts:
            part[:] = part[order]
        columns = [column[order] for column in (times, shown, foreign, outcomes)]
        return Examples(self._plan.source, self._plan.layout, Observation(*parts), *columns)

    def _join(
        self, responses: list[tuple[int, Event]], times: Times, by_user: Keys, by_request: Keys
    ) -> Times:
        """When each exposure was first answered: by an event naming its request, or else as the latest."""
        answered = np.full(len(times), NEVER)
        if not responses or not len(times):
            return answered
        when = np.array([time for time, _ in responses])
        events = [event for _, event in responses]
        domains = [str(event.domain) if self._events.is_foreign(event.domain) else None for event in events]
        items = keys([event.item_id for event in events])
        users = keys([_place(event, domain) for event, domain in zip(events, domains, strict=True)])
        requests = keys([_place(e, domain, e.request_id) for e, domain in zip(events, domains, strict=True)])
        named = np.array([event.request_id is not None for event in events])
        rows = np.where(named, _latest(by_request, times, requests ^ items, when + CLICK_SKEW), -1)
        rows = np.where(rows < 0, _latest(by_user, times, users ^ items, when), rows)
        found = (rows >= 0) & (when - times[rows] <= ATTRIBUTION)
        np.minimum.at(answered, rows[found], np.maximum(when, times[rows])[found])
        return answered


def _came_before(click: Event, lead: int, message: Request | Feed | Event) -> bool:
    """Coarse or skewed clocks can put a click ahead of the list that it answers."""
    answers = click.request_id is not None and click.request_id == message.request_id
    return lead > (CLICK_SKEW if answers else 0)


def _place(message: Request | Feed | Event, domain: str | None, request_id: str | None = None) -> str:
    """With an item, this tells which exposures a response can belong to."""
    return repr((message.user_id, domain, request_id))


def _latest(known: Keys, known_times: Times, wanted: Keys, wanted_times: Times) -> NDArray[np.int64]:
    """For each wanted key, the row of `known` that has it and is the last at or before its time, or -1."""
    order = np.lexsort((np.concatenate([known_times, wanted_times]), np.concatenate([known, wanted])))
    is_known = order < len(known)
    before = np.maximum.accumulate(np.where(is_known, np.arange(len(order)), -1))[~is_known]
    rows = np.empty(len(wanted), np.int64)
    rows[order[~is_known] - len(known)] = np.where(before >= 0, order[before], -1)
    return np.where((rows >= 0) & (known[rows] == wanted), rows, -1)
