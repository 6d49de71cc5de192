import random
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from rerank.catalog import Catalog
from rerank.exposure import with_hidden, with_seen
from rerank.hashing import key, keys
from rerank.recall.paths import PATHS
from rerank.recall.plan import Plan
from rerank.recall.recaller import Recaller
from rerank.slate import gather
from rerank.state import DAY, HOUR, User
from schemas.messages import Candidate, Item
from schemas.settings.recall import Recall
from schemas.settings.rules import Block

NOW = 1_700_000_000_000


def only(**given):
    return Recall(enabled=True, **(dict.fromkeys(PATHS, 0) | given))


def random_item(number, luck):
    return Item(
        f"i{number}",
        type=luck.choice(["post", "ad"]),
        category=luck.choice([None, "a", ["a", "b"], ["b", "b"], ["b", "c", "d"]]),
        tags=luck.sample(range(30), luck.randrange(3)),
        author=luck.choice([None, *range(12)]),
        embedding=luck.choice([None, [1, 0, 0], [luck.gauss(0, 1) for _ in range(3)], [1, luck.random()]]),
        published_at=luck.choice([None, NOW - luck.randrange(-3, 100) * HOUR]),
        withdrawn=luck.random() < 0.1,
    )


def random_items(count=300):
    luck = random.Random(0)
    return [random_item(number, luck) for number in range(count)]


def user_who(clicked=(), saw=(), hid=()):
    rows = gather(Catalog(), keys(list(saw))).rows
    user = User(clicks=keys(list(clicked)).tobytes())
    user.seen = with_seen(b"", rows, np.arange(len(rows)), 1, 1000).tobytes()
    for item_id in hid:
        user.hidden = with_hidden(user.hidden, key(item_id), 0, 1000)
    return user


def recall(items, settings, candidates=(), user=None, k=0, seed=1, **options):
    catalog = Catalog()
    catalog.put(items)
    recaller = Recaller(catalog, [Plan(settings)])
    return recaller.recall(Plan(settings), list(candidates), user or User(), k, seed, NOW, **options)


def ids(candidates):
    return [candidate.item_id for candidate in candidates]


def servable(items):
    return [item for item in items if not item.withdrawn and (item.published_at or 0) <= NOW]


def test_each_path_adds_its_quota_of_items_that_fit_its_name():
    items = random_items()
    by_id = {item.item_id: item for item in items}
    clicks = [item for item in items if item.author and item.category and item.tags and item.embedding][:3]
    added = recall(items, Recall(enabled=True), user=user_who(clicked=ids(clicks)))
    found = {path: [by_id[c.item_id] for c in added if c.source == path] for path in PATHS}

    assert Counter(c.source for c in added) == {"neighbours": 20} | dict.fromkeys(PATHS[1:], 10)
    assert len(set(ids(added)) - set(ids(clicks))) == 60
    assert set(ids(added)) <= set(ids(servable(items)))
    assert {item.author for item in found["authors"]} == {item.author for item in clicks}
    for item in found["topics"]:
        assert any(item.category == c.category or set(item.tags) & set(c.tags) for c in clicks)
    assert all(NOW - 48 * HOUR <= item.published_at <= NOW for item in found["fresh"])


def test_neighbours_of_one_click_are_the_nearest_by_cosine():
    vectors = np.random.default_rng(0).normal(size=(200, 4)) * np.arange(1, 201)[:, None]
    items = [Item(str(i), embedding=vector.tolist()) for i, vector in enumerate(vectors)]
    cosines = vectors @ vectors[7] / np.linalg.norm(vectors, axis=1)
    added = recall(items, only(neighbours=8), user=user_who(clicked=["7", "not in the catalog"]))
    assert set(ids(added)) == set(map(str, np.argsort(-cosines)[1:9]))


def test_a_neighbour_of_several_clicks_comes_before_one_that_is_only_near_their_mean():
    places = {"a": [1, 0, 0.1], "b": [1, 0, -0.1], "last": [0, 1, 0]}
    places |= {"by both": [1, 0, 0], "by the last": [0.1, 1, 0], "between": [1, 0.6, 0], "far": [0, 0, 1]}
    items = [Item(name, embedding=place) for name, place in places.items()]
    added = recall(items, only(neighbours=4), user=user_who(clicked=["a", "b", "last"]))
    assert ids(added) == ["by both", "by the last", "between", "far"]


@pytest.mark.parametrize("path", PATHS)
def test_no_path_spends_its_quota_on_what_was_sent_seen_or_hidden(path):
    items = [Item(str(i), category="c", author="a", embedding=[1, i], published_at=NOW) for i in range(16)]
    user = user_who(clicked=["0"], saw=["1", "2", "3", "4"], hid=["5", "6", "7", "8"])
    sent = [Candidate(item_id=str(i), score=1.0) for i in (9, 10, 11)]
    result = recall(items, only(**{path: 4}), sent, user)
    assert result[:3] == sent
    assert sorted(ids(result[3:])) == ["12", "13", "14", "15"]


def test_a_short_list_is_filled_with_unseen_items_then_seen_ones_but_never_hidden_ones():
    items, user = [Item(str(i)) for i in range(8)], user_who(saw="0123", hid="45")
    assert sorted(ids(recall(items, only(tail=1), user=user, k=2))) == ["6", "7"]
    assert sorted(ids(recall(items, only(tail=1), user=user, k=10**12))) == list("012367")
    assert recall(items, only(), user=user, k=5) == []
    assert recall([], Recall(enabled=True), user=user_who(clicked="0"), k=5) == []


def test_the_tail_reaches_every_item_about_equally_often():
    catalog, settings = Catalog(), only(tail=5)
    catalog.put([Item(str(i), category="big" if i else "small") for i in range(50)])
    recaller = Recaller(catalog, [Plan(settings)])
    counts = Counter(
        i for seed in range(1000) for i in ids(recaller.recall(Plan(settings), [], User(), 0, seed, NOW))
    )
    assert len(counts) == 50
    assert 65 < min(counts.values()) <= max(counts.values()) < 135


def test_types_and_age_limit_every_path_of_their_own_profile_only():
    items, catalog = random_items(), Catalog()
    catalog.put(items)
    narrow, wide = Plan(Recall(types=("post",), max_age_days=1)), Plan(Recall())
    recaller, user = Recaller(catalog, [narrow, wide]), user_who(clicked=ids(items[:9]))
    allowed = [i for i in servable(items) if i.type == "post" and (i.published_at or 0) >= NOW - DAY]
    assert sorted(ids(recaller.recall(narrow, [], user, 999, 1, NOW))) == sorted(ids(allowed))
    assert sorted(ids(recaller.recall(wide, [], user, 999, 1, NOW))) == sorted(ids(servable(items)))


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("by", ["types", "block", "age"])
def test_each_path_finds_the_few_items_of_a_narrow_profile(path, by):
    vectors, catalog = np.random.default_rng(0).normal(size=(9000, 8)), Catalog()
    rare = np.arange(300, 9000, 300)
    items = [Item(str(i), "post", "c", author="a", embedding=v.tolist()) for i, v in enumerate(vectors)]
    for number, item in enumerate(items):
        item.published_at = NOW - 30 * HOUR
        if number in rare:
            item.type, item.published_at = "job", NOW
    catalog.put(items)
    wide = Plan(only(**{path: 10}))
    narrow = {
        "types": Plan(only(**{path: 10}, types=("job",))),
        "block": Plan(wide.settings, {"posts": Block(types="post")}),
        "age": Plan(only(**{path: 10}, max_age_days=1)),
    }[by]
    added = Recaller(catalog, [wide, narrow]).recall(narrow, [], user_who(clicked=["1"]), 0, 1, NOW)
    if path == "neighbours":
        rare = rare[np.argsort(-vectors[rare] @ vectors[1] / np.linalg.norm(vectors[rare], axis=1))[:10]]
    assert len(added) == 10
    assert set(ids(added)) <= set(map(str, rare))


def test_a_quota_keeps_the_best_of_a_source_that_the_user_can_be_shown():
    listed = [
        ("a", 1, "cf"),
        ("seen", 9, "cf"),
        ("hid", 9, "cf"),
        ("b", 3, "cf"),
        ("b", 2, "cf"),
        ("c", 2, "cf"),
    ]
    listed += [("d", 0, "other"), ("e", 0, None), ("f", 5, 7)]
    sent = [Candidate(item_id=name, score=float(score), source=source) for name, score, source in listed]
    sent.append(Candidate(item_id="withdrawn", score=9.0, source="cf", withdrawn=True))
    kept = recall([], only(quotas={"cf": 2, "7": 0}), sent, user_who(saw=["seen"], hid=["hid"]))
    # The engine drops the two that are not eligible, and can then say why.
    assert ids(kept) == ["hid", "b", "c", "d", "e", "withdrawn"]


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (0.01, -30)])
def test_added_items_are_scored_on_the_callers_scale(scale, shift):
    sent = [Candidate(item_id=f"sent{i}", score=i * scale + shift) for i in range(101)]
    added = recall(random_items(), only(fresh=2), sent)[101:]
    assert [candidate.score for candidate in added] == [50 * scale + shift, 25 * scale + shift]


def test_with_no_scores_to_follow_added_items_have_their_standing_or_are_left_to_the_model():
    assert [c.score for c in recall(random_items(), only(fresh=2, tail=1))] == [0.5, 0.25, 0.3]
    assert [c.score for c in recall(random_items(), only(tail=2), scored=False)] == [None, None]


def test_after_any_updates_recall_is_that_of_a_catalog_loaded_afresh():
    luck, catalog, settings, latest = random.Random(1), Catalog(), Recall(enabled=True), {}
    recaller = Recaller(catalog, [Plan(settings)])
    for turn in range(60):
        changed = [random_item(luck.randrange(400), luck) for _ in range(luck.choice([1, 5, 80]))]
        catalog.put(changed)
        latest |= {item.item_id: item for item in changed}
        for item_id in luck.sample(sorted(latest), min(len(latest) - 1, luck.randrange(4))):
            catalog.forget(latest.pop(item_id).item_id)
        user = user_who(clicked=luck.choices(sorted(latest), k=4))
        live = recaller.recall(Plan(settings), [], user, 10, turn, NOW)
        assert live == recall(luck.sample(list(latest.values()), len(latest)), settings, [], user, 10, turn)
        assert set(ids(live)) <= set(ids(servable(latest.values())))


def test_faiss_is_needed_only_for_neighbours():
    program = """
import sys
sys.modules["faiss"] = None
from rerank.catalog import Catalog
from rerank.recall.plan import Plan
from rerank.recall.recaller import Recaller
from schemas.settings.recall import Recall
Recaller(Catalog(), [Plan(Recall(enabled=True, neighbours=0))])
print("served")
Recall(enabled=True)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "served\n"
    assert "pip install '.[recall]'" in done.stderr
