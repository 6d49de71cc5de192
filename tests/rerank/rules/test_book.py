from collections import Counter

import numpy as np
import pytest
from pydantic import ValidationError

from rerank.items import describe
from rerank.rules.book import Rulebook, compile_selectors
from rerank.rules.selectors import matches
from schemas.messages import Item
from schemas.settings import Settings
from schemas.settings.rules import Rules, Selector
from tests.oracles import rules as oracle
from tests.support.slates import random_items

HOUR = 3_600_000
NOW = 1000 * HOUR


def matching(items, /, **selector):
    return np.flatnonzero(matches(compile_selectors(Selector(**selector)), describe(items))).tolist()


def test_selectors_match_as_they_read():
    random = np.random.default_rng(3)
    items = random_items(random, 80, missing=0.2)
    fields = {
        "items": [f"item{i}" for i in range(0, 2000, 2)],
        "types": ["type0", "type2"],
        "categories": ["c0", ["c1", "c1"], ["c2", "c0", "c1", "c1"]],
        "authors": ["a0", "a1", "a4"],
        "tags": ["t3", "t20"],
        "attributes": {"city": [0, 1], "new": 1},
    }
    for _ in range(60):
        selector = {name: values for name, values in fields.items() if random.random() < 0.3}
        expected = [i for i, item in enumerate(items) if oracle.matches(Selector(**selector), item)]
        assert matching(items, **selector) == expected


def test_text_is_matched_whole_and_literally():
    tags = ["a.*", "abc", 'say "hi", \\', "夜班", "A.*", 42]
    items = [Item(str(i), tags=[tag]) for i, tag in enumerate(tags)]
    assert [matching(items, tags=tag) for tag in tags] == [[i] for i in range(len(tags))]
    assert matching(items, tags="42") == [5]
    assert matching(items, tags=[]) == []


def test_attributes_match_by_name_and_value():
    items = [
        Item("0", attributes={"paid": True, "size": 1.5}),
        Item("1", attributes={"paid": False, "new": True}),
    ]
    assert matching(items, attributes={"paid": True}) == matching(items, attributes={"size": 1.5}) == [0]


def test_a_block_makes_candidates_ineligible_whatever_their_tier():
    slate = describe([Item(str(i), author=author) for i, author in enumerate("aaabca")])
    book = Rulebook(Rules(block={"x": {"authors": "a"}, "y": {"items": [1, 4]}}))
    tiers = np.array([0, 1, 0, 0, -1], np.int8)
    assert book.block(slate, tiers) == 3
    assert tiers.tolist() == [-1, -1, 0, -1, -1]
    assert np.flatnonzero(book.blocks(slate, 1)["block.y"]).tolist() == [0, 3]


def test_boosts_decay_and_the_repeat_discount_add_up_as_explained():
    ages = {"shown": 9, "new": 0, "old": 2, "future": -5, "older": 4}
    items = [Item(name, type="news", published_at=NOW - age * HOUR) for name, age in ages.items()]
    slate = describe([*items, Item("undated", type="news"), Item("job", type="job", published_at=1)])
    rules = Rules(
        boost={"jobs": {"types": "job", "by": 0.3}},
        decay={"news": {"types": "news", "half_life_hours": 2, "by": 2}},
        repeat_discount=0.1,
    )
    book, scores, repeats = Rulebook(rules), np.ones(6), np.array([3, 0, 0, 0, 0, 1])

    book.adjust(slate, scores, repeats, NOW)

    terms = book.terms(slate, repeats, NOW)
    assert terms["boost.jobs"] == pytest.approx([0, 0, 0, 0, 0, 0.3])
    assert terms["decay.news"] == pytest.approx([0, -1, 0, -1.5, -2.5 / 4, 0])
    assert terms["repeat_discount"] == pytest.approx([-0.3, 0, 0, 0, 0, -0.1])
    assert scores == pytest.approx(1 + sum(terms.values()))


def pool(items, k=1, tiers=None, pin=None, **buckets):
    """The candidates that stay, when scores fall from first to last."""
    tiers = np.zeros(len(items), np.int8) if tiers is None else np.array(tiers, np.int8)
    book, before = Rulebook(Rules(buckets=buckets, pin=pin or {})), sum(tiers >= 0)
    thinned = book.thin(describe(items), -np.arange(len(items), dtype=float), tiers, k)
    assert thinned == before - sum(tiers >= 0)
    return np.flatnonzero(tiers >= 0).tolist()


def in_categories(letters):
    return [Item(str(i), category=letter) for i, letter in enumerate(letters)]


def test_thinning_keeps_the_best_of_each_category_and_tag_in_each_bucket():
    assert pool(in_categories("aaabbbc"), pool=5, per_category=2) == [0, 1, 3, 4, 6]
    items = [
        Item(str(i), type=kind, tags=[tag]) for i, (kind, tag) in enumerate(["vx", "vx", "px", "vy", "vz"])
    ]
    assert pool(items, pool=3, per_category=None, per_tag=1) == [0, 2, 3]
    assert pool(items, pool=3, per_category=None, per_tag=None, per_type=2) == [0, 1, 2]


def test_quotas_are_doubled_until_the_pool_or_the_page_is_full():
    assert pool(in_categories("aaaaabbb"), pool=4, per_category=1) == [0, 1, 5, 6]
    assert pool(in_categories("aaaaabbb"), k=7, pool=4, per_category=1) == [0, 1, 2, 3, 5, 6, 7]
    assert pool(in_categories("aaa"), pool=4, per_category=1) == [0, 1, 2]


def test_thinning_never_prefers_a_seen_item_and_spares_a_pinned_one():
    assert pool(in_categories("bcdaaa"), tiers=[-1, 1, 1, 0, 0, 0], pool=4, per_category=1) == [1, 3, 4, 5]
    assert pool(in_categories("abaa"), pin={"x": {"items": 3, "places": 1}}, pool=2, per_category=1) == [1, 3]


@pytest.mark.parametrize("seed", range(10))
def test_thinning_matches_its_definition(seed):
    items = random_items(np.random.default_rng(seed), 150, missing=0.2)
    kept, allowance = [], 1

    def has_room(item):
        bucket = [items[i] for i in kept if items[i].type == item.type]
        paths = Counter(tuple(other.category or ())[:2] for other in bucket)
        tags = Counter(tag for other in bucket for tag in other.tags or ())

        def spare(field):
            return sum(not getattr(items[i], field) for i in kept) < sum(
                not getattr(top, field) for top in items[:40]
            )

        return (
            len(bucket) < 9 * allowance
            and (paths[tuple(item.category[:2])] < 2 * allowance if item.category else spare("category"))
            and (min(tags[tag] for tag in item.tags) < allowance if item.tags else spare("tags"))
        )

    while len(kept) < 40:
        kept.extend(i for i, item in enumerate(items) if i not in kept and has_room(item))
        allowance *= 2
    assert pool(items, pool=40, per_type=9, per_category=2, level=2) == sorted(kept[:40])


def test_items_with_no_category_get_only_the_seats_that_their_scores_give_them():
    assert pool(in_categories(["a", "a", None, "a", None, None, "b"]), pool=4, per_category=1) == [0, 1, 2, 6]


def test_a_profile_can_turn_off_one_rule_and_inherit_the_rest():
    limit = {"per": "author", "at_most": 1, "within": 4}
    quiet = {"rules": {"limit": {"a": {"enabled": False}}}}
    settings = Settings(rules={"limit": {"a": limit, "b": limit}}, profiles={"quiet": quiet})
    assert Rulebook(settings.profiles["quiet"].rules).placement_names == ("limit.b",)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"block": {"x": {}}}, "say which items"),
        ({"block": {"x": {"authors": ""}}}, "at least 1"),
        ({"block": {"x": {"categories": [list("abcde")]}}}, "at most 4"),
        ({"limit": {"x": {"at_most": 1, "within": 3}}}, "say what to count"),
        ({"limit": {"x": {"per": "type", "at_most": 3, "within": 3}}}, "less than within"),
        ({"pin": {"x": {"items": "a", "places": 0}}}, "greater than or equal to 1"),
        ({"pin": {f"x{i}": {"items": "a", "places": 1} for i in range(33)}}, "32 limits and pins"),
        ({"buckets": {"per_tag": 5}}, "need a pool"),
    ],
)
def test_a_rule_that_cannot_mean_what_it_says_is_refused(rules, message):
    with pytest.raises(ValidationError, match=message):
        Rules(**rules)
