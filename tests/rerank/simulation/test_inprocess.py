from collections import defaultdict

import msgspec
import pytest

from rerank.simulation.inprocess import InProcess
from rerank.simulation.population import Population
from schemas.settings import Settings
from tests.oracles.reward_counts import counted, reported


def run(settings, users, days, tuned=False, **options):
    population, topics = Population(users, 2, posts_per_topic=20, **options), defaultdict(list)

    def tap(kind, message, _):
        if kind != "candidates":
            topics[kind].append(msgspec.to_builtins(message))

    ranker = InProcess(Settings.model_validate(settings), population.items(), tuned=tuned, tap=tap)
    return ranker, [population.live_day(ranker) for _ in range(days)], topics


@pytest.mark.parametrize("seen_on", ["served", "impression"])
def test_the_engine_counts_what_the_population_lived(seen_on):
    settings = {"memory": {"seen_on": seen_on}}
    ranker, diaries, topics = run(settings, 150, 3, impression_events=seen_on == "impression")
    assert reported(topics["rewards"]) == counted(topics["feeds"], topics["events"])
    totals = ranker.rewards.totals()
    for count in ("visits", "impressions", "clicks", "interactions"):
        assert getattr(totals, count) == sum(getattr(diary, count) for diary in diaries) > 0
    first, second, third = (diary.visitors for diary in diaries)
    returns = (first & second).sum() + (second & third).sum()
    assert totals.retention == returns / (first.sum() + second.sum())


def test_each_day_after_the_first_is_served_under_the_next_generation():
    _, _, topics = run({}, 150, 3, tuned=True)
    days = sorted({(feed["ts"] // 86_400_000, feed.get("generation", 0)) for feed in topics["feeds"]})
    assert [generation for _, generation in days] == [0, 1, 2]


def test_a_share_target_is_reached_and_held_when_supply_halves():
    share = {"categories": ["housing", "cars", "jobs", "local life"], "target": 0.25}
    population = Population(1500, 4)
    ranker = InProcess(Settings.model_validate({"value_share": share}), population.items())
    for supply in (1.0, 0.5):
        population.upstream.value_supply = supply
        diary = population.live_day(ranker)
        assert diary.value_impressions / diary.impressions == pytest.approx(0.25, abs=0.03)
