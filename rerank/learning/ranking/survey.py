"""The first pass over a recording: which items were shown, for which request, and which fields occur."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from rerank.hashing import key, keys, token
from rerank.learning.ranking.features import HOUR, Keys, Layout, amount_of, label_of
from schemas.decoding import decode_context
from schemas.messages import BareRequest, Event, Feed, Item, Request
from schemas.settings import Settings

Message: TypeAlias = Item | Request | Event | Feed | str
"""A bare string is the id of an item that the catalog forgets."""
Timeline: TypeAlias = Iterable[tuple[int, Message]]
Source: TypeAlias = Literal["impressions", "feeds", "lists"]

ATTRIBUTION = 24 * HOUR
"""How long after a list an impression, click or interaction can still belong to it."""
MAX_TAGS, MAX_ATTRIBUTES, MAX_CONTEXT = 6, 16, 32
_NAMES_TRACKED = 10_000
_VALUES_SAMPLED = 1_000
_FEW_VALUES = 10  # Labels alone can tell this many numbers apart.


class Survey(NamedTuple):
    """Messages are known by their position in the timeline."""

    source: Source
    shown: dict[int, Keys]
    """Shown items, under their list's message, or under their own if the list is not recorded."""
    repeats: set[int]
    layout: Layout


def survey(timeline: Timeline, settings: Settings, vectors: bool) -> Survey:
    exposures, fields = _Exposures(settings), _Fields()
    for position, (time, message) in enumerate(timeline):
        exposures.add(position, time, message)
        fields.add(message)
    return Survey(*exposures.best_source(), exposures.repeats, fields.layout(vectors))


@dataclass(slots=True)
class _List:
    position: int
    time: int
    candidates: Keys | None = None
    """None while only a feed or an impression has told of the list."""
    feed: Keys | None = None
    impressions: list[int] = field(default_factory=list)


class _Exposures:
    def __init__(self, settings: Settings) -> None:
        self.repeats: set[int] = set()
        self._events, self._retry = settings.events, settings.memory.retry_seconds * 1000
        self._lists: list[_List] = []
        self._named: dict[tuple[str | None, str], _List] = {}
        self._latest: dict[str | None, _List] = {}
        self._event_times: dict[tuple[str, str], int] = {}
        self._foreign: dict[int, Keys] = {}

    def add(self, position: int, time: int, message: Message) -> None:
        if isinstance(message, Request):
            self._add_request(position, time, message)
        elif isinstance(message, Feed) and message.user_id is not None and message.items:
            entry = self._named_list(position, time, message, ATTRIBUTION)
            entry.feed = keys([item.item_id for item in message.items])
        elif isinstance(message, Event):
            self._add_event(position, time, message)

    def best_source(self) -> tuple[Source, dict[int, Keys]]:
        source: Source = "impressions"
        shown = {one.position: np.array(one.impressions, np.uint64) for one in self._lists if one.impressions}
        if not shown:
            source, shown = "feeds", {one.position: one.feed for one in self._lists if one.feed is not None}
        if not shown:
            listed = ((one.position, one.candidates) for one in self._lists)
            source, shown = "lists", {at: items for at, items in listed if items is not None and len(items)}
        return source, {at: np.unique(items) for at, items in (shown | self._foreign).items()}

    def _add_request(self, position: int, time: int, request: Request) -> None:
        if request.user_id is None:
            return  # An event needs a user, so this list's clicks cannot be known.
        entry = self._named_list(position, time, request, self._retry)
        if entry.candidates is None:
            entry.position = position
            entry.candidates = keys([candidate.item_id for candidate in request.candidates or ()])
            self._latest[request.user_id] = entry

    def _add_event(self, position: int, time: int, event: Event) -> None:
        if event.event_id is not None:
            before = self._event_times.get((event.user_id, event.event_id))
            if before is not None and time - before <= self._retry:
                self.repeats.add(position)
                return
            self._event_times[event.user_id, event.event_id] = time
        if self._events.is_foreign(event.domain):
            self._foreign[position] = keys([event.item_id])
        elif self._events.meaning(event.type) == "impression":
            item = key(event.item_id)
            self._list_of(position, time, event, item).impressions.append(item)

    def _list_of(self, position: int, time: int, event: Event, item: int) -> _List:
        if event.request_id is not None:
            return self._named_list(position, time, event, ATTRIBUTION)
        latest = self._latest.get(event.user_id)
        if latest and time - latest.time <= ATTRIBUTION:
            for items in (latest.candidates, latest.feed):
                if items is not None and (items == item).any():
                    return latest
        return self._new_list(position, time)

    def _named_list(self, position: int, time: int, message: Request | Feed | Event, within: int) -> _List:
        name = (message.user_id, message.request_id or "")
        if name not in self._named or time - self._named[name].time > within:
            self._named[name] = self._new_list(position, time)
        return self._named[name]

    def _new_list(self, position: int, time: int) -> _List:
        self._lists.append(_List(position, time))
        return self._lists[-1]


class _Fields:
    def __init__(self) -> None:
        self._tags = 0
        self._attributes: Counter[str] = Counter()
        self._context: Counter[str] = Counter()
        self._samples: defaultdict[str, list[Any]] = defaultdict(list)

    def add(self, message: Message) -> None:
        if isinstance(message, Item):
            self._add_item(message)
        elif isinstance(message, Request) and not isinstance(message, BareRequest):
            for candidate in message.candidates or ():
                self._add_item(candidate)
        if isinstance(message, Request | Feed) and isinstance(context := decode_context(message), dict):
            for name, value in context.items():
                if label_of(value) is not None and _count(self._context, name) <= _VALUES_SAMPLED:
                    self._samples[name].append(value)

    def layout(self, vectors: bool) -> Layout:
        samples = [(name, self._samples[name]) for name, _ in self._context.most_common()]
        context = [name for name, values in samples if _are_labels(values)]
        amounts = [name for name, values in samples if _are_amounts(values)]
        attributes = sorted(token(name) for name, _ in self._attributes.most_common(MAX_ATTRIBUTES))
        return Layout(
            tags=min(self._tags, MAX_TAGS),
            attributes=tuple(attributes),
            context=tuple(context[:MAX_CONTEXT]),
            amounts=tuple(amounts[:MAX_CONTEXT]),
            vectors=vectors,
        )

    def _add_item(self, item: Item) -> None:
        if item.tags is not None:
            self._tags = max(self._tags, len(item.tags) if isinstance(item.tags, list) else 1)
        for name in item.attributes or ():
            _count(self._attributes, name)


def _count(names: Counter[str], name: str) -> float:
    """Count a name, unless there are so many that they must be data rather than names."""
    if name not in names and len(names) >= _NAMES_TRACKED:
        return float("inf")
    names[name] += 1
    return names[name]


def _are_labels(values: list[Any]) -> bool:
    """Values that hardly repeat are something like trace ids, and teach nothing as labels."""
    return 2 * len(set(map(label_of, values))) < len(values)


def _are_amounts(values: list[Any]) -> bool:
    return len(set(map(amount_of, values)) - {None}) > _FEW_VALUES
