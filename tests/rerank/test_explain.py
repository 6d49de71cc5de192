import math

import pytest

from rerank import Engine
from tests.support.messages import event, ids, request, scored

BY_LETTER = {"category": lambda name: name[0]}


def explained(engine, names, **fields):
    feed = engine.rank(request(scored(names, **BY_LETTER), explain=True, **fields))
    items, left_out = feed["explanation"]["items"], feed["explanation"]["left_out"]
    assert [item["item_id"] for item in items] == ids(feed)
    return {item["item_id"]: item for item in items}, {item["item_id"]: item["reason"] for item in left_out}


def test_explaining_changes_no_feed_and_is_repeated_with_it():
    listed = request(scored(["a1", "a2", "b1", "c1"], **BY_LETTER), k=3)
    engine = Engine()
    feed = engine.rank(listed | {"explain": True})
    engine.rank(request(scored("xy")))
    assert engine.rank(listed | {"explain": True}) == feed
    assert {name: part for name, part in feed.items() if name != "explanation"} == Engine().rank(listed)


def test_terms_add_up_and_the_penalty_is_that_of_the_nearest_item():
    engine = Engine({"rules": {"boost": {"bees": {"categories": "b", "by": 0.5}}}})
    items, _ = explained(engine, ["a1", "a2", "b1"])
    assert [item["input_rank"] for item in items.values()] == [1, 3, 2]
    assert items["b1"]["terms"]["click"] == pytest.approx(-math.sqrt(1.5), abs=1e-5)
    assert (items["b1"]["terms"]["boost.bees"], items["b1"]["moved_by"]) == (0.5, ["boost.bees"])
    assert all(
        item["score"] == pytest.approx(sum(item["terms"].values()), abs=1e-5) for item in items.values()
    )
    nearest = items["a2"]["nearest"]
    assert nearest["item_id"] == "a1"
    assert items["a2"]["penalty"] == pytest.approx(-math.log(1 - nearest["similarity"] ** 2), abs=1e-2)


def test_the_nearest_item_may_be_on_the_page_before():
    engine = Engine()
    engine.add_items([{"item_id": "a1", "category": "a"}])
    engine.rank(request(scored(["a1"])))
    nearest = explained(engine, ["a2", "b1"])[0]["a2"]["nearest"]
    assert (nearest["item_id"], nearest["earlier_page"]) == ("a1", True)


def test_each_item_left_out_has_its_reason():
    engine = Engine({"rules": {"block": {"no": {"categories": "z"}}}})
    engine.add_items([{"item_id": "w", "withdrawn": True}])
    engine.observe(event("hide", "h"))
    engine.observe(event("click", "s"))
    _, reasons = explained(engine, ["s", "h", "w", "z", "a1", "a2", "b1", "c1", "b1"], k=2)
    expected = {
        "s": "seen",
        "h": "hidden",
        "w": "withdrawn",
        "z": "block.no",
        "a2": "diversity",
        "c1": "score",
    }
    assert reasons == expected | {"b1": "duplicate"}


def test_placement_rules_are_named_where_they_moved_an_item_or_gave_way():
    limit = {"apart": {"per": "category", "at_most": 1, "within": 2}}
    engine = Engine({"diversity": {"method": "none"}, "rules": {"limit": limit}})
    items, _ = explained(engine, ["a1", "a2", "b1", "a3"])
    assert [item["moved_by"] for item in items.values()] == [[], ["limit.apart"], ["limit.apart"], []]
    assert items["a3"]["gave_way"] == ["limit.apart"]
    assert explained(engine, ["c1", "c2", "d1"], k=2)[1] == {"c2": "limit.apart"}
