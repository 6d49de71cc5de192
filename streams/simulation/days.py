"""Sets a population in the settings' calendar, lives its days, and prints what they came to."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from rerank.days import Calendar
from rerank.measures import MEASURES, NewestRewards, Totals
from rerank.simulation.content import DAY_MS
from rerank.simulation.population import START, Diary, Population, Ranker
from schemas.messages import Event, Feed, Request
from schemas.settings import Settings
from streams.errors import UserError
from streams.progress import Progress, progress
from streams.tables import table


def population_for(settings: Settings, users: int, seed: int, *, days_ago: int | None = None) -> Population:
    """Brokers refuse records from the future and delete old ones, so a run through Kafka ends yesterday."""
    calendar = Calendar(settings.days)
    if calendar.length != DAY_MS:
        raise UserError("simulated days have 24 hours; leave days.length_seconds as it is")
    day = START // DAY_MS if days_ago is None else calendar.day(int(time.time() * 1000)) - days_ago
    reports_impressions = settings.memory.seen_on == "impression"
    return Population(users, seed, start=calendar.start(day), impression_events=reports_impressions)


def live(population: Population, ranker: Ranker, days: int) -> list[Diary]:
    diaries, last = [], population.day + days
    with progress("Simulating", unit="pages") as pages:
        while population.day < last:
            pages.description = f"Simulating day {population.day + 1}" + f" of {last}" * (days > 1)
            diaries.append(population.live_day(_Counted(ranker, pages)))
    return diaries


def daily_table(diaries: Sequence[Diary], rewards: NewestRewards, first_day: int) -> str:
    """The measures come from the engine's rewards. Only the population knows what is value content."""

    def row(label: str, totals: Totals, lived: Sequence[Diary]) -> list[str]:
        shown = sum(diary.impressions for diary in lived)
        value_share = sum(diary.value_impressions for diary in lived) / shown if shown else math.nan
        figures = [*totals.measures().values(), value_share]
        formats = (".2%", ".2f", ".1f", ".2%", ".1%", ".1%")
        texts = ["-" if math.isnan(x) else format(x, f) for x, f in zip(figures, formats, strict=True)]
        return [label, f"{totals.visitors:,}", *texts]

    rows = [row(str(diary.day + 1), rewards.totals([first_day + diary.day]), [diary]) for diary in diaries]
    head = ["day", "visitors", *MEASURES.values(), "value share"]
    return table([head, *rows, row("all", rewards.totals(), diaries)])


class _Counted(NamedTuple):
    ranker: Ranker
    pages: Progress

    def serve(self, requests: Sequence[Request]) -> Sequence[Feed]:
        self.pages.advance(len(requests))
        return self.ranker.serve(requests)

    def observe(self, events: Sequence[Event]) -> None:
        self.ranker.observe(events)
