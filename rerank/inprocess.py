"""The engine with its users in memory: messages in, feeds out, and no server."""

import json
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from msgspec import Struct

from rerank.engine import step
from rerank.ranking import Ranked, Summary
from rerank.rewards import reward_of
from rerank.state import User
from rerank.world import World
from schemas.errors import BadRecord
from schemas.generations import Params
from schemas.messages import Event, Feed, Record, Request
from schemas.rewards import Reward
from schemas.settings import Settings

if TYPE_CHECKING:
    from rerank.learning.ranking.model import RankingModel

Message = Mapping[str, Any] | Struct | bytes | str
_ANONYMOUS_KEPT = 100_000


class Result(Struct):
    feed: Feed | None = None
    rewards: list[Reward] = []
    ranked: Ranked | None = None
    """How the feed was made; None for a repeat."""
    problem: BadRecord | None = None
    """The parts of the record that were left out."""
    ignored: str | None = None


class Engine:
    """Gives the feeds that a worker would. A message that a worker would refuse raises `ValueError`."""

    def __init__(
        self, settings: Settings | Mapping[str, Any] | None = None, model: "RankingModel | None" = None
    ) -> None:
        """`model` comes from `streams.models.load`: this class reads no file."""
        self.world = World(Settings.model_validate(settings or {}))
        if self.world.settings.model.path and not model:
            raise ValueError("the settings name a model: pass model=streams.models.load(path)")
        self.world.model = model
        self.users: defaultdict[str, User] = defaultdict(User)
        self._anonymous: OrderedDict[str, User] = OrderedDict()
        self._time = 0

    def add_items(self, items: Iterable[Message]) -> None:
        """Add or replace catalog entries. The good ones are kept even if a bad one raises."""
        self._apply("items", items)

    def forget_item(self, item_id: str | int) -> None:
        self.world.catalog.forget(str(item_id))

    def apply_params(self, params: Params | Message) -> None:
        self._apply("params", [params])

    def rank(self, request: Message) -> dict[str, Any]:
        """The feed for a candidate list. One without `ts` takes the time of the message before it."""
        result = self._process_strictly("candidates", request)
        feed: dict[str, Any] = json.loads(msgspec.json.encode(result.feed))
        return feed

    def observe(self, event: Message) -> None:
        self._process_strictly("events", event)

    def process(self, kind: str, record: Record) -> Result:
        """One record of `candidates` or `events`. Raises `BadRecord` if none of it can be used."""
        if kind == "events":
            return self.handle(self.world.read_event(record.value), record.timestamp)
        problems: list[BadRecord] = []
        result = self.handle(self.world.read_request(record.value, problems), record.timestamp)
        result.problem = BadRecord.of_parts(problems) if problems else None
        return result

    def handle(self, message: Request | Event, record_timestamp: int | None = None) -> Result:
        """One message that is already decoded."""
        if record_timestamp is None:
            record_timestamp = self._time if message.ts is None else message.ts
        self._time = record_timestamp
        if isinstance(message, Event) and (reason := self.world.why_ignored(message)):
            return Result(ignored=reason)
        user_id = message.user_id
        user = self._anonymous_user(str(message.request_id)) if user_id is None else self.users[user_id]
        outcome = step(self.world, user, message, record_timestamp)
        if outcome.ranked and outcome.ranked.profile.share:
            self.world.learn([Summary.of(outcome.ranked)])
        return Result(outcome.feed, [reward_of(str(user_id), t) for t in outcome.tallies], outcome.ranked)

    def _process_strictly(self, kind: str, message: Message) -> Result:
        problems: list[BadRecord] = []
        value = _as_json(message)
        decoded = (
            self.world.read_event(value) if kind == "events" else self.world.read_request(value, problems)
        )
        for problem in problems:
            warnings.warn(f"left out {problem.detail}", stacklevel=3)
        return self.handle(decoded)

    def _apply(self, kind: str, messages: Iterable[Message]) -> None:
        problems: dict[int, BadRecord] = {}

        def records() -> Iterator[Record]:
            for number, message in enumerate(messages):
                try:
                    yield Record(kind, 0, number, 0, None, _as_json(message))
                except BadRecord as problem:
                    problems[number] = problem

        problems.update((record.offset, problem) for record, problem in self.world.apply(kind, records()))
        if problems:
            first = min(problems)
            raise BadRecord(problems[first].cause, f"message {first}: {problems[first].detail}")

    def _anonymous_user(self, request_id: str) -> User:
        oldest = self._time - self.world.memory.retry_seconds * 1000
        while self._anonymous and (
            next(iter(self._anonymous.values())).clock < oldest or len(self._anonymous) > _ANONYMOUS_KEPT
        ):
            self._anonymous.popitem(last=False)
        return self._anonymous.setdefault(request_id, User())


def _as_json(message: Message) -> bytes:
    if isinstance(message, bytes | str):
        return message.encode() if isinstance(message, str) else message
    return msgspec.json.encode(message, enc_hook=_plain)


def _plain(value: Any) -> Any:
    """NumPy's and pandas' values, as notebooks have them."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(np.datetime_as_string(value, "ms", "UTC"))
    if isinstance(value, datetime):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    raise BadRecord("invalid_field", f"a {type(value).__name__} has no JSON form")
