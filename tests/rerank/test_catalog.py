import random

import numpy as np
import pytest
from msgspec import json

from rerank import Engine
from rerank.catalog import Catalog
from rerank.hashing import hash_groups, key, keys, path_token, token
from rerank.items import describe
from rerank.slate import gather
from rerank.world import World
from schemas.messages import Item, Record
from schemas.settings import Settings


def contents(items, number):
    row = items.rows[number]
    tags, attributes, vector = np.split(
        items.words[row["start"] :][: int(row["tags"]) + 2 * int(row["attributes"]) + int(row["dimensions"])],
        [int(row["tags"]), int(row["tags"]) + 2 * int(row["attributes"])],
    )
    vector = vector.view(np.float32).astype(float).round(4).tolist()
    return row["path"].tolist(), int(row["author"]), tags.tolist(), attributes.tolist(), vector


def test_stored_hashes_never_change():
    assert (key("a"), token("x"), path_token(["x", "3"])) == (198367012849983736, 746072770, 2010352895)


def test_awkward_text_hashes_alone_as_it_does_in_bulk():
    texts = ['"', "\\", '\\"', ",", "]", "null", "é", "\x00", "a\\", "{:}"]
    alone = [key(text) for text in texts]
    hashes, starts = hash_groups([texts, [], {}, None, 42, {"k": ["]", {"a": '"'}]}, "z"])
    assert keys(texts).tolist() == alone == hashes[: len(texts)].tolist()
    assert len(set(alone)) == len(texts)
    assert np.diff(starts).tolist() == [len(texts), 0, 0, 1, 1, 2, 1]
    assert (hashes[starts[3]], hashes[starts[4]], hashes[starts[6]]) == (0, key("42"), key("z"))


def test_an_item_is_described_by_its_distinct_labels_and_unit_vector():
    item = Item("a", None, ["x", 3], ["t", 1, "t", ""], "", {"p": 1, "q": None}, [3e200, 4e200])
    path = [token("x"), path_token(["x", "3"]), 0, 0]
    labels = sorted([token("t"), token("1")]), [token("p"), token("1")]
    assert contents(describe([item]), 0) == (path, 0, *labels, [0.6, 0.8])


def test_the_catalog_agrees_with_a_dict_through_updates_and_deletions():
    draw, catalog, expected = random.Random(1), Catalog(), {}
    names = [f"item{number}" for number in range(300)]
    for _ in range(200):
        batch = [
            Item(
                name,
                tags=draw.sample(names, draw.randrange(6)),
                embedding=[draw.random()] * draw.randrange(9),
            )
            for name in draw.choices(names, k=draw.randrange(20))
        ]
        catalog.put(batch)
        expected |= {item.item_id: item for item in batch}
        for name in draw.choices(names, k=5):
            catalog.forget(name)
            expected.pop(name, None)
    rows = dict(zip(names, catalog.find(keys(names)).tolist(), strict=True))
    assert {name for name in names if rows[name] >= 0} == set(expected)
    assert len(catalog) == len(expected)
    assert len(catalog.ids) <= len(names)
    for name, item in expected.items():
        assert catalog.ids[rows[name]] == name
        assert contents(catalog.items, rows[name]) == contents(describe([item]), 0)


def test_the_newest_record_wins_in_whatever_order_partitions_are_read():
    def partition(number, *entries):
        return [
            Record("items", number, 0, time, name.encode(), author and json.encode(Item(name, author=author)))
            for name, time, author in entries
        ]

    one = partition(0, ("a", 2, "new"), ("b", 1, "old"), ("c", 2, None), ("d", 9, "old"), ("d", 1, "new"))
    other = partition(1, ("a", 1, "old"), ("b", 2, "new"), ("c", 1, "old"), ("d", 0, None))
    for records in one + other, other + one:
        world = World(Settings())
        world.apply("items", records)
        authors = gather(world.catalog, keys(list("abcd"))).rows["author"].tolist()
        assert authors == [token("new"), token("new"), 0, token("new")]


def test_inline_fields_win_one_by_one_and_leave_the_catalog_alone():
    catalog, known = Catalog(), Item("a", None, ["x", "y"], ["t"], "acme", {"p": 1}, [1.0, 0.0])
    catalog.put([known])
    merged = gather(catalog, keys(["a"]), inline=describe([Item("a", category="z", tags=["u", "v"])]))
    expected = Item("a", None, "z", ["u", "v"], "acme", {"p": 1}, [1.0, 0.0])
    assert contents(merged, 0) == contents(describe([expected]), 0)
    assert contents(gather(catalog, keys(["a"])), 0) == contents(describe([known]), 0)


def test_the_engine_keeps_the_good_items_around_one_with_no_json_form():
    engine = Engine()
    with pytest.raises(ValueError, match="message 1"):
        engine.add_items([{"item_id": "a"}, {"item_id": "b", "title": object()}, {"item_id": "c"}])
    assert engine.world.catalog.ids == ["a", "c"]
