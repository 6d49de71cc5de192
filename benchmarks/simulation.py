"""Score order, a spacing rule, MMR, DPP and tuned DPP on the simulated population.

For each seed the tuner first runs ten generations on a large population. Then every ranker serves all
of a smaller, fresh one, with the same catalog, people and luck.
"""

import argparse
import gc

from msgspec.structs import replace

from benchmarks.paired import change, interval, print_table
from rerank.measures import MEASURES
from rerank.simulation.inprocess import InProcess
from rerank.simulation.population import Population
from rerank.tuning.cem import CEM
from schemas.generations import Arm, Generation, Weights
from schemas.settings import DEFAULT_PROFILE, Settings, merged
from streams.config import load_settings
from streams.simulation.days import live

CLICKS_ALONE = {
    "diversity": {"method": "none"},
    "retention": {"interaction": 0, "first_visit": 0, "last_visit": 0, "novelty": 0},
}
# The rule's numbers and the two stated thetas were picked on another seed, for clicks per visit.
SPACING = {"limit": {"spacing": {"per": "category", "level": 2, "at_most": 1, "within": 5}}}
RULE, DEFAULTS = "spacing rule", "DPP"
UNTUNED = {
    "score order": CLICKS_ALONE,
    RULE: CLICKS_ALONE | {"rules": SPACING},
    "MMR": {"diversity": {"method": "mmr"}},
    DEFAULTS: {},
    "MMR, theta 0.15": {"diversity": {"method": "mmr", "theta": 0.15}},
    "DPP, theta 0.3": {"diversity": {"theta": 0.3}},
}
LEVELS = {"pvctr": ".2%", "vvctr": ".2f", "avg_pv": ".1f", "interaction_rate": ".2%", "retention": ".1%"}
EXPECTED = ("expected PVCTR", "expected interaction rate", "expected retention")

Results = dict[str, list[dict[str, float]]]
"""By ranker, a set of figures for each seed."""


def tune(settings: Settings, users: int, seed: int, generations: int) -> dict[str, Generation]:
    """What the tuner deploys after so many generations, and what its search would deploy unguarded."""
    population = Population(users, seed)
    ranker = InProcess(settings, population.items(), tuned=True)
    # The first generation starts on the second day. The last one needs a day for its returns, and the
    # tuner acts on those once the day after that has begun.
    live(population, ranker, generations + 3)
    assert ranker.tuner
    state = ranker.tuner.states[DEFAULT_PROFILE]
    best = Weights(**CEM.from_json(bytes(state.search)).best)
    last = next(report for report in reversed(state.history) if report.final)
    print(
        f"- Seed {seed}, {last.trial.users:,} visitors a day, verdict {last.verdict}: "
        f"deployed {state.deployed or 'the configured weights'}; the search's best was {best}",
        flush=True,
    )
    return {
        name: replace(
            state.generations[-1], start_day=0, explores_until=None, arms=[Arm(0.0), Arm(1.0, weights)]
        )
        for name, weights in (("tuned DPP", state.deployed), ("the search's best, unguarded", best))
    }


def evaluate(
    settings: Settings, generation: Generation | None, users: int, seed: int, days: int
) -> dict[str, float]:
    population = Population(users, seed)
    ranker = InProcess(settings, population.items())
    if generation:
        ranker.engine.apply_params(generation)
    diaries, totals = live(population, ranker, days), ranker.rewards.totals()
    expected = (
        sum(diary.expected_clicks for diary in diaries) / totals.impressions,
        sum(diary.expected_interactions for diary in diaries) / totals.impressions,
        sum(diary.expected_returns for diary in diaries) / totals.visitors,
    )
    categories = sum(diary.categories for diary in diaries) / sum(diary.requests for diary in diaries)
    return totals.measures() | dict(zip(EXPECTED, expected, strict=True)) | {"categories": categories}


def report(results: Results) -> None:
    def column(name: str, measure: str) -> list[float]:
        return [figures[measure] for figures in results[name]]

    def against(base: str, names: list[str], measures: tuple[str, ...]) -> list[list[str]]:
        return [[name, *(change(column(name, m), column(base, m)) for m in measures)] for name in names]

    styles = LEVELS | {"categories": ".1f"}
    levels = [[name, *(interval(column(name, m), style) for m, style in styles.items())] for name in results]
    print_table("\nLevels:", ["ranker", *MEASURES.values(), "categories a page"], levels)
    others = [name for name in results if name != RULE]
    rows = against(RULE, others, (*MEASURES, EXPECTED[-1]))
    print_table("Against the spacing rule:", ["ranker", *MEASURES.values(), EXPECTED[-1]], rows)
    if tuned := [name for name in results if name not in UNTUNED]:
        rows = against(DEFAULTS, tuned, (*MEASURES, *EXPECTED))
        print_table("Against DPP with the defaults:", ["ranker", *MEASURES.values(), *EXPECTED], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--users", type=int, default=3000, help="people in each evaluation")
    parser.add_argument("--days", type=int, default=4, help="days in each evaluation")
    parser.add_argument("--tuning-users", type=int, default=20_000, help="people that the tuner learns from")
    parser.add_argument("--generations", type=int, default=10, help="0 leaves the tuner out")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="a setting for every ranker")
    options = parser.parse_args()
    settings = load_settings(None, options.set)
    gc.set_threshold(100_000)  # Users' state is a great many objects, and none of it is garbage.

    print(f"Simulated. Means over {options.seeds} seeds, with 95% intervals.\n")
    results: Results = {}
    for seed in range(options.seeds):
        rankers: dict[str, tuple[Settings, Generation | None]] = {
            name: (Settings.model_validate(merged(settings, changes)), None)
            for name, changes in UNTUNED.items()
        }
        if options.generations:
            for name, generation in tune(settings, options.tuning_users, seed, options.generations).items():
                rankers[name] = settings, generation
        for name, ranker in rankers.items():
            results.setdefault(name, []).append(evaluate(*ranker, options.users, seed, options.days))
    report(results)


if __name__ == "__main__":
    main()
