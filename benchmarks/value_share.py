"""Holds value content at a target share in simulation, with several workers, while its supply changes."""

import argparse
import zlib
from collections.abc import Sequence

from benchmarks.paired import change, interval, print_table
from benchmarks.simulation import CLICKS_ALONE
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


def ratios(runs: list[list[list[Diary]]], phase: int, count: str, base: str = "impressions") -> list[float]:
    """One for each seed."""
    return [
        sum(getattr(d, count) for d in run[phase]) / sum(getattr(d, base) for d in run[phase]) for run in runs
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--users", type=int, default=3000)
    parser.add_argument("--days", type=int, default=2, help="days in each phase of supply")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--target", type=float, default=0.25)
    options = parser.parse_args()

    share = {"value_share": {"categories": VALUE_LINES, "target": options.target}}
    order, free, held = (
        [
            run(Settings.model_validate(changes), options.workers, options.users, seed, options.days)
            for seed in range(options.seeds)
        ]
        for changes in (CLICKS_ALONE, {}, share)
    )
    rows = []
    for phase, supply in enumerate(SUPPLIES):
        daily = [diary.value_impressions / diary.impressions for one in held for diary in one[phase]]
        rows.append(
            [
                f"{supply:g}",
                *(interval(ratios(runs, phase, "value_impressions"), ".1%") for runs in (order, free, held)),
                f"{max(daily, key=lambda share: abs(share - options.target)):.1%}",
                *(
                    change(ratios(held, phase, c), ratios(free, phase, c))
                    for c in ("clicks", "expected_clicks")
                ),
            ]
        )
    print_table(
        f"Simulated: a target of {options.target:.0%} on {options.workers} workers. "
        f"Means over {options.seeds} seeds, with 95% intervals; clicks are against DPP with no target.",
        ["supply", "score order", "DPP", "DPP with the target", "its worst day", "PVCTR", "expected PVCTR"],
        rows,
    )


if __name__ == "__main__":
    main()
