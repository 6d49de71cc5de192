"""The real engine and tuner as a population's ranker, with no server."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rerank.inprocess import Engine
from rerank.measures import NewestRewards
from rerank.tuning.tuner import Tuner
from schemas.generations import Params
from schemas.messages import Event, Feed, Item, Request
from schemas.rewards import Reward
from schemas.settings import Settings

if TYPE_CHECKING:
    from rerank.learning.ranking.model import RankingModel

Traffic = Item | Request | Event | Feed | Reward | Params
Tap = Callable[[str, Traffic, int], None]
"""Told each message's topic, the message and its time."""


class InProcess:
    def __init__(
        self,
        settings: Settings,
        items: Sequence[Item],
        *,
        tuned: bool = False,
        tap: Tap | None = None,
        model: "RankingModel | None" = None,
    ) -> None:
        self.engine = Engine(settings, model)
        self.engine.add_items(items)
        self.tuner = Tuner(settings) if tuned else None
        self.rewards = NewestRewards()
        self.params: list[Params] = []
        self._tap = tap

    def serve(self, requests: Sequence[Request]) -> list[Feed]:
        return self._handle("candidates", requests)

    def observe(self, events: Sequence[Event]) -> None:
        self._handle("events", events)

    def settle(self) -> None:
        """Nothing to wait for: every message has taken effect when its call returns."""

    def _handle(self, kind: str, messages: Sequence[Request | Event]) -> list[Feed]:
        feeds, tap, time = [], self._tap, 0
        for message in messages:
            time = message.ts or time
            result = self.engine.handle(message)
            if tap:
                tap(kind, message, time)
            if result.feed:
                feeds.append(result.feed)
                if tap:
                    tap("feeds", result.feed, time)
            for reward in result.rewards:
                self.rewards.add(reward)
                if self.tuner:
                    self.tuner.add(reward)
                if tap:
                    tap("rewards", reward, time)
        if self.tuner and messages:
            for generation in self.tuner.advance(time):
                self.engine.apply_params(generation)
                self.params.append(generation)
                if tap:
                    tap("params", generation, time)
        return feeds
