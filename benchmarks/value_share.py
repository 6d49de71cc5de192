"""Holds value content at a target share in simulation, with several workers, while its supply changes."""

import argparse
import zlib
from collections.abc import Sequence

from benchmarks.paired import change, interval, print_table
from rerank.inprocess import Engine
from rerank.simulation.population import Diary, Population
from rerank.simulation.subjects import VALUE_LINES
from schemas.messages import Event, Feed, Item, Request
from schemas.settings import Settings
from streams.simulation.days import live

SUPPLIES = (1.0, 0.5, 3.0)
"""How much value content the upstream recalls in each phase, relative to the usual."""


class Workers:
    """Engines that share nothing, each with its own users and its own controller."""

    def __init__(self, settings: Settings, items: Sequence[Item], count: int) -> None:
        self._engines = [Engine(settings) for _ in range(count)]
        for engine in self._engines:
            engine.add_items(items)

    def serve(self, requests: Sequence[Request]) -> list[Feed]:
        return [feed for request in requests if (feed := self._handle(request))]

    def observe(self, events: Sequence[Event]) -> None:
        for event in events:
            self._handle(event)

    def _handle(self, message: Request | Event) -> Feed | None:
        partition = zlib.crc32(str(message.user_id).encode())
        return self._engines[partition % len(self._engines)].handle(message).feed


def run(settings: Settings, workers: int, users: int, seed: int, days: int) -> list[list[Diary]]:
    """The days of each phase."""
    population, phases = Population(users, seed), []
    ranker = Workers(settings, population.items(), workers)
    for supply in SUPPLIES:
        population.upstream.value_supply = supply
        phases.append(live(population, ranker, days))
    return phases


def ratios(days: Sequence[Sequence[Diary]], count: str) -> list[float]:
    """So many per impression, for each seed's days."""
    return [sum(getattr(d, count) for d in own) / sum(d.impressions for d in own) for own in days]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--users", type=int, default=6000)
    parser.add_argument("--days", type=int, default=3, help="days in each phase of supply, 2 or more")
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--target", type=float, default=0.25)
    options = parser.parse_args()

    share = {"value_share": {"categories": VALUE_LINES, "target": options.target}}
    free, held = (
        [run(settings, options.workers, options.users, seed, options.days) for seed in range(options.seeds)]
        for settings in (Settings(), Settings.model_validate(share))
    )
    rows = []
    for phase, supply in enumerate(SUPPLIES):
        first = [phases[phase][:1] for phases in held]
        without, later = ([phases[phase][1:] for phases in runs] for runs in (free, held))
        daily = ratios([[diary] for own in later for diary in own], "value_impressions")
        rows.append(
            [
                f"{supply:g}",
                *(interval(ratios(days, "value_impressions"), ".1%") for days in (without, first, later)),
                f"{max(daily, key=lambda share: abs(share - options.target)):.1%}",
                *(change(ratios(later, c), ratios(without, c)) for c in ("clicks", "expected_clicks")),
            ]
        )
    pages = held[0][0][0].requests // options.workers
    print_table(
        f"Simulated: a target of {options.target:.0%} on {options.workers} workers, about {pages:,} pages "
        f"a day each. Means over {options.seeds} seeds, with 95% intervals.",
        ["supply", "no target", "first day", "later days", "worst later day", "PVCTR", "expected PVCTR"],
        rows,
    )


if __name__ == "__main__":
    main()
