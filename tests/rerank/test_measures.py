import math
from itertools import permutations

from msgspec.structs import replace

from rerank.measures import NewestRewards, Totals
from schemas.rewards import REWARD_FORMAT, Reward

COUNTS = ("lists", "impressions", "clicks", "interactions", "visits", "late", "prior_days", "ts")


def reward(user_id, day, **fields):
    empty = dict.fromkeys(COUNTS, 0) | dict.fromkeys(("generation", "arm", "first", "last"))
    blank = Reward(REWARD_FORMAT, user_id, day, "default", 1, returned=False, kinds={}, **empty)
    return replace(blank, **fields)


def test_each_measure_follows_its_definition():
    rewards = [
        reward("a", 1, visits=2, impressions=30, clicks=5, interactions=1, returned=True),
        reward("b", 1, visits=1, impressions=10),
        reward("a", 2, visits=1, impressions=20, clicks=1, interactions=2),
    ]
    assert NewestRewards(rewards).totals().measures() == {
        "pvctr": 6 / 60,
        "vvctr": 6 / 4,
        "avg_pv": 60 / 3,
        "interaction_rate": 3 / 60,
        "retention": 1 / 2,
    }
    assert NewestRewards(rewards).totals([1]).pvctr == 5 / 40


def test_the_highest_version_counts_once_in_any_order():
    first = reward("a", 1, visits=1, impressions=10)
    second = replace(first, version=2, impressions=20)
    for order in permutations([first, second, second]):
        assert NewestRewards(order).totals().impressions == 20


def test_a_day_without_a_visit_is_no_visitor():
    totals = NewestRewards([reward("a", 1, late=1), reward("b", 2, visits=1)]).totals()
    assert (totals.visitors, totals.followed) == (1, 0)


def test_no_traffic_gives_no_measures_rather_than_zeros():
    assert all(math.isnan(value) for value in Totals().measures().values())
