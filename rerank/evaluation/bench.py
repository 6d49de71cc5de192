"""One engine for each setting under test, all fed the same traffic in step."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from rerank.days import event_time
from rerank.evaluation.logs import Offered, Served
from rerank.inprocess import Engine, Result
from rerank.items import NO_ITEMS, Items
from rerank.profiles import compile_profiles
from rerank.rules.book import compile_selectors
from schemas.messages import Event, Feed, Request
from schemas.settings import DEFAULT_PROFILE, Ranking

AnyRanking = TypeVar("AnyRanking", bound=Ranking)


class Trial(NamedTuple):
    engine: Engine
    served: Served


class Bench:
    """Takes engines that the caller keeps supplied with items. The first one's settings are the yardstick."""

    def __init__(self, engines: Sequence[Engine]) -> None:
        self._first = engines[0]
        named = [e.world.settings.value_share for e in engines]
        named = [value for value in named if not value.matches_everything]
        self._value = compile_selectors(named[0]) if named else None
        self.offered = Offered()
        self.score_order = Trial(self._twin(), self.new_log())
        plain = self.score_order.engine.world
        plain.profiles = compile_profiles(plain.settings, passthrough=True)
        self.trials = [Trial(engine, self.new_log()) for engine in engines]

    def new_log(self) -> Served:
        return Served(self._first.world.profiles[DEFAULT_PROFILE].blend, self._value)

    def vary(self, method: str, theta: float) -> Trial:
        """Adds a trial of the first settings with another method and theta, in every profile."""
        self.trials.append(Trial(self._twin(method=method, theta=theta), self.new_log()))
        return self.trials[-1]

    def rank(self, request: Request, timestamp: int) -> list[Feed | None]:
        """The feeds of score order and then of each trial; none for a retry, which is measured once."""
        request = replace(request, explain=None)
        by_score = sorted(request.candidates or [], key=lambda candidate: -(candidate.score or 0))
        plain = replace(request, candidates=by_score)
        results = [self.score_order.engine.handle(plain, timestamp)]
        if results[0].ranked is None:
            return []
        self.offered.add(request, results[0].ranked, event_time(request.ts, timestamp))
        results += [trial.engine.handle(request, timestamp) for trial in self.trials]
        for trial, result in zip([self.score_order, *self.trials], results, strict=True):
            trial.served.add(picked(result))
        return [result.feed for result in results]

    def observe(self, event: Event, timestamp: int) -> None:
        for trial in (self.score_order, *self.trials):
            trial.engine.handle(event, timestamp)
        world = self._first.world
        if not world.why_ignored(event) and world.settings.events.meaning(event.type) == "click":
            self.offered.click(event, event_time(event.ts, timestamp))

    def _twin(self, **diversity: str | float) -> Engine:
        """An engine with users of its own, on the first one's catalog."""

        def changed(ranking: AnyRanking) -> AnyRanking:
            return ranking.model_copy(update={"diversity": ranking.diversity.model_copy(update=diversity)})

        world = self._first.world
        profiles = {name: changed(ranking) for name, ranking in world.settings.profiles.items()}
        twin = Engine(changed(world.settings).model_copy(update={"profiles": profiles}), world.model)
        twin.world.catalog, twin.world.recaller = world.catalog, world.recaller
        return twin


def picked(result: Result) -> Items:
    if (ranked := result.ranked) is None:
        return NO_ITEMS
    return Items(ranked.slate.rows.take(ranked.picks + ranked.history), ranked.slate.words)
