import numpy as np
import pytest

from rerank.diversity.slate import METHODS
from rerank.rules.book import Rulebook
from schemas.messages import Item
from schemas.settings.rules import Rules
from tests.oracles.greedy import TOLERANCE, shortfalls
from tests.oracles.rules import breaks_limit, breaks_pin
from tests.oracles.similarity import blended_matrix
from tests.support.slates import WEIGHTS, random_items, select

SELECTORS = [{"types": "type0"}, {"categories": [["c0", "c1"], "c2"]}, {"items": ["item11", "item15"]}]


def random_rules(random):
    limits, pins = {}, {}
    for name in "abcd"[: random.integers(5)]:
        per, at_most = random.choice(["category", "author", "type", None]), random.integers(1, 3)
        limits[name] = {
            "per": per,
            "level": random.integers(1, 4),
            "at_most": at_most,
            "within": at_most + random.integers(1, 9),
            "priority": random.integers(3),
            **random.choice(SELECTORS + [{}] * (5 if per else 0)),
        }
    for name in "ab"[: random.integers(3)]:
        places = random.integers(1, 18, random.integers(1, 4)).tolist()
        pins[name] = {"places": places, "priority": random.integers(3), **random.choice(SELECTORS)}
    return Rules(limit=limits, pin=pins)


@pytest.mark.parametrize("seed", range(120))
def test_each_pick_breaks_the_least_that_any_candidate_could_and_then_gains_the_most(seed):
    random = np.random.default_rng(seed)
    rules, history, method = random_rules(random), random.integers(11), random.choice(list(METHODS))
    items = random_items(random, history + 24, missing=random.choice([0, 0.2, 0.6]))
    scores, tiers, book = random.normal(size=24), random.choice([-1, 0, 0, 0, 1], 24), Rulebook(rules)
    candidates, k = items[history:], min(15, sum(tiers >= 0))
    ranking = sorted(
        [(rule.priority, "limit", name, rule) for name, rule in rules.limit.items()]
        + [(rule.priority, "pin", name, rule) for name, rule in rules.pin.items()]
    )

    picks, _, masks = select(
        items, scores, 15, tiers=tiers, method=method, window=4, placement=book.placement
    )

    def least_offenders(earlier, left):
        tier = min(tier for tier in tiers[left] if tier >= 0)
        rivals = {i: candidates[i] for i in left if tiers[i] == tier}
        shown, place = items[:history] + [candidates[i] for i in earlier], len(earlier) + 1
        last_place = min(k, place + len(rivals) - 1)
        broken = {
            i: [
                breaks_limit(rule, shown, item)
                if kind == "limit"
                else breaks_pin(rule, place, item, rivals.values(), last_place)
                for _, kind, _, rule in reversed(ranking)
            ]
            for i, item in rivals.items()
        }
        least = min(broken.values())
        named = [
            f"{kind}.{name}" for (_, kind, name, _), broke in zip(ranking, least[::-1], strict=True) if broke
        ]
        assert book.violated(int(masks[place - 1])) == named
        return [i for i in rivals if broken[i] == least]

    matrix, bare, overlap = blended_matrix(items, history + np.flatnonzero(tiers >= 0), WEIGHTS)
    gaps = shortfalls(method, picks, scores, matrix, 0.6, 4, history, least_offenders, overlap)
    assert len(picks) == k
    # Items with no metadata are placed by score order, not by gain.
    assert gaps.max() < TOLERANCE or bare[history:].any()


def page(authors, shown="", tiers=None, **rules):
    """Scores fall from left to right, and each letter is an item's author."""
    items = [Item(str(i), author=author) for i, author in enumerate(shown + authors)]
    book = Rulebook(Rules(**rules))
    scores = -np.arange(len(authors))
    picks, _, masks = select(items, scores, 9, tiers=tiers, method="none", placement=book.placement)
    return "".join(authors[i] for i in picks), [name for mask in masks for name in book.violated(int(mask))]


APART = {"apart": {"per": "author", "at_most": 1, "within": 3}}


def test_a_limit_holds_across_the_page_boundary():
    assert page("aabc", limit=APART) == ("abca", [])
    assert page("abc", shown="ba", limit=APART) == ("cba", [])
    assert Rulebook(Rules(limit=APART)).span == 2


def test_the_page_stays_full_when_a_limit_cannot_hold():
    assert page("aaab", limit=APART) == ("abaa", ["limit.apart"] * 2)


def test_a_pinned_item_waits_for_its_place_or_rises_to_it():
    assert page("abcd", pin={"x": {"authors": "a", "places": 3}}) == ("bcad", [])
    assert page("abcd", pin={"x": {"authors": "d", "places": 1}}) == ("dabc", [])
    assert page("abcd", pin={"x": {"authors": "a", "places": 7}}) == ("abcd", [])
    assert page("abcd", pin={"x": {"authors": "z", "places": 2}}) == ("abcd", ["pin.x"])


def test_a_limit_gives_way_before_a_pin_unless_its_priority_is_higher():
    pin, firm = {"x": {"authors": "a", "places": 1}}, {"apart": {**APART["apart"], "priority": 1}}
    assert page("bca", shown="a", limit=APART, pin=pin) == ("abc", ["limit.apart"])
    assert page("bca", shown="a", limit=firm, pin=pin) == ("bca", ["pin.x"])


def test_no_rule_brings_a_seen_item_ahead_of_an_unseen_one():
    pin = {"x": {"authors": "b", "places": 1}}
    assert page("baa", tiers=[1, 0, 0], limit=APART, pin=pin) == ("aab", ["pin.x", "limit.apart"])


def test_the_last_of_the_most_rules_allowed_still_holds():
    idle = {f"a{i}": {"authors": "z", "at_most": 1, "within": 2} for i in range(31)}
    assert page("aaab", limit=idle | APART) == ("abaa", ["limit.apart"] * 2)
