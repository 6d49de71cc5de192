import json
import random
import subprocess
import sys

import numpy as np
import pytest

from rerank import Engine
from schemas.generations import Passthrough
from schemas.messages import Record
from tests.support.messages import DAY, HOUR, MINUTE, T, event, ids, request, scored

NUMBERS = [str(number) for number in range(100)]


def varied(seed, count=40):
    draw = random.Random(seed)
    return [
        {
            "item_id": str(i),
            "score": draw.random(),
            "category": draw.choices("abc", k=2),
            "author": draw.randrange(9),
        }
        for i in range(count)
    ]


def test_a_feed_lists_the_best_with_their_input_scores_and_echoes_the_context():
    feed = Engine().rank(request(scored([1, 2, 3]), request_id=9, k=2, context={"page": [1]}))
    assert feed["items"] == [{"item_id": "1", "rank": 1, "score": 3}, {"item_id": "2", "rank": 2, "score": 2}]
    assert (feed["request_id"], feed["user_id"], feed["ts"], feed["context"]) == ("9", "u", T, {"page": [1]})


@pytest.mark.parametrize(("k", "count", "length"), [(None, 30, 10), (0, 3, 0), (10**12, 3, 3), (5, 0, 0)])
def test_k_defaults_to_ten_and_is_clamped(k, count, length):
    assert len(Engine().rank(request(scored(range(count)), k=k))["items"]) == length


def test_of_duplicates_the_highest_score_counts():
    candidates = [{"item_id": name, "score": score} for name, score in [(1, 1), ("b", 2), ("1", 3), ("b", 0)]]
    assert [(i["item_id"], i["score"]) for i in Engine().rank(request(candidates))["items"]] == [
        ("1", 3),
        ("b", 2),
    ]


@pytest.mark.parametrize(("times", "plus"), [(100, 0), (1e-6, 0), (1, -30), (7, 1000)])
def test_scaling_or_shifting_scores_changes_no_feed(times, plus):
    plain, moved = Engine(), Engine()
    for seed in range(20):
        other = [c | {"score": c["score"] * times + plus} for c in varied(seed)]
        assert ids(plain.rank(request(varied(seed)))) == ids(moved.rank(request(other)))


def test_a_new_request_id_gives_the_next_page_and_an_old_one_its_own():
    engine, lists = Engine(), [request(scored(NUMBERS), k=20) for _ in range(5)]
    feeds = [engine.rank(one) for one in lists]
    assert [item for feed in feeds for item in ids(feed)] == NUMBERS
    assert [engine.rank(one) for one in lists] == feeds


def test_a_repeat_of_a_long_list_is_the_same_feed():
    engine, listed = Engine(), request(scored(range(300))[::-1])
    feed = engine.rank(listed)
    engine.rank(request(scored("ab")))
    assert engine.rank(listed) == feed


def test_a_retry_gets_the_same_feed_even_if_upstream_scored_it_anew():
    engine = Engine()
    feed = engine.rank(request(varied(1), request_id="r"))
    assert engine.rank(request(varied(2, 20), request_id="r", ts=T + 900)) == feed


def test_an_id_used_again_after_the_retry_window_is_a_new_request():
    engine = Engine()
    engine.rank(request(scored("abc"), request_id="r", k=1))
    assert ids(engine.rank(request(scored("abc"), request_id="r", k=1, ts=T + 11 * MINUTE))) == ["b"]


def test_a_request_with_no_user_has_no_history_but_is_repeated():
    engine, listed = Engine(), request(scored("abc"), user_id=None, k=1)
    feed = engine.rank(listed)
    assert ids(feed) == ids(engine.rank(listed | {"request_id": "other"})) == ["a"]
    engine.add_items([{"item_id": "a", "withdrawn": True}])
    assert engine.rank(listed) == feed
    assert not engine.users


@pytest.mark.parametrize(("later", "order"), [(6 * DAY, "bca"), (7 * DAY + 2 * HOUR, "abc")])
def test_seen_items_go_behind_for_a_week(later, order):
    engine = Engine()
    engine.rank(request(scored("a")))
    engine.observe(event("click", "z", ts=T + 3 * DAY))
    assert ids(engine.rank(request(scored("abc"), ts=T + later))) == list(order)


def test_only_the_newest_seen_items_are_remembered():
    engine = Engine({"memory": {"seen_items": 2}})
    engine.rank(request(scored("abc")))
    assert ids(engine.rank(request(scored("cbad")))) == list("adcb")


def test_a_setting_makes_only_impressions_count():
    engine = Engine({"memory": {"seen_on": "impression"}})
    engine.rank(request(scored("abc")))
    engine.observe(event("Impression", "b"))
    assert ids(engine.rank(request(scored("abc")))) == list("acb")


@pytest.mark.parametrize(("later", "order"), [(0, "b"), (89 * DAY, "b"), (92 * DAY, "ab")])
def test_a_hidden_item_stays_out_for_ninety_days(later, order):
    engine = Engine({"events": {"types": {"Dislike": "hide"}}})
    engine.observe(event("DISLIKE", "a"))
    assert ids(engine.rank(request(scored("ab"), ts=T + later))) == list(order)


@pytest.mark.parametrize("ts", [None, 0])
def test_a_hide_with_no_time_still_holds(ts):
    engine = Engine()
    engine.observe(event("hide", "a", ts=ts))
    assert ids(engine.rank(request(scored("ab")))) == ["b"]


def test_unknown_types_and_other_business_lines_change_nothing():
    engine = Engine()
    engine.observe(event("scroll", "a"))
    engine.observe(event("hide", "a", domain="cars"))
    assert not engine.users


def test_a_withdrawal_holds_until_the_item_is_replaced_or_forgotten():
    engine = Engine()
    engine.add_items([{"item_id": name, "withdrawn": True} for name in "abc"])
    listed = [*scored("abcde", withdrawn=lambda _: False), {"item_id": "e", "score": 0, "withdrawn": True}]
    assert ids(engine.rank(request(listed, user_id=None))) == ["d"]
    engine.add_items([{"item_id": "a"}])
    engine.forget_item("b")
    assert ids(engine.rank(request(listed, user_id=None))) == list("abd")


@pytest.mark.parametrize("inline", [False, True])
def test_page_two_starts_unlike_the_end_of_page_one(inline):
    engine, fields = Engine({"retention": {"novelty": 0}}), {"category": lambda name: name[0]}
    if not inline:
        engine.add_items(scored(["a1", "a2", "b1", "c1"], **fields))
        fields = {}
    engine.rank(request(scored(["a1"], **fields)))
    listed = scored(["a2", "b1", "c1"], **fields)
    assert ids(engine.rank(request(listed, user_id="fresh")))[0] == "a2"
    assert ids(engine.rank(request(listed)))[0] == "b1"


def test_a_request_chooses_its_profile_and_the_feed_names_it():
    engine = Engine({"profiles": {"plain": {"diversity": {"method": "none"}}}})
    usual, plain = (engine.rank(request(varied(1), user_id=None, profile=name)) for name in (None, "plain"))
    assert (
        ids(plain) == [c["item_id"] for c in sorted(varied(1), key=lambda c: -c["score"])][:10] != ids(usual)
    )
    assert (usual["profile"], plain["profile"]) == ("default", "plain")
    assert usual["settings"] != plain["settings"]
    with pytest.raises(ValueError, match="no profile 'other'"):
        engine.rank(request([], profile="other"))


def test_the_settings_hash_ignores_where_the_engine_runs():
    here, there = Engine(), Engine({"namespace": "other", "brokers": "b:1"})
    assert here.rank(request([]))["settings"] == there.rank(request([]))["settings"]


def test_passthrough_keeps_the_order_sent_and_the_blocks():
    engine = Engine({"profiles": {"safe": {"rules": {"block": {"one": {"items": ["1"]}}}}}})
    assert ids(engine.rank(request(varied(1), profile="passthrough"))) == NUMBERS[:10]
    engine.apply_params(Passthrough(1, on=True))
    feed = engine.rank(request(varied(1), profile="safe", k=3))
    assert (ids(feed), feed["profile"]) == (["0", "2", "3"], "passthrough")
    engine.apply_params(Passthrough(1, on=False))
    assert engine.rank(request(varied(1)))["profile"] == "default"


def test_a_shadow_run_learns_only_from_what_the_other_ranker_showed():
    engine = Engine({"namespace": "shadow", "memory": {"seen_on": "impression"}})
    first, second = (ids(engine.rank(request(varied(1)))) for _ in range(2))
    engine.observe(event("impression", first[0]))
    assert first == second
    assert first[0] not in ids(engine.rank(request(varied(1))))


def test_notebooks_may_pass_numpy_values_and_are_warned_of_what_is_left_out():
    candidates = [{"item_id": np.int64(1), "score": np.float32(0.5), "embedding": np.ones(3)}]
    with pytest.warns(UserWarning, match=r"candidates\[1\]"):
        assert ids(Engine().rank(request([*candidates, {"item_id": 2, "score": np.nan}]))) == ["1"]


def test_ranking_alone_loads_no_server_client_or_training_library():
    heavy = "{'faust', 'aiokafka', 'redis', 'jax', 'faiss', 'streams'}"
    script = f"import sys, rerank; rerank.Engine(); sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(("rule", "given"), [(3, 3.0), (3.0, 3), ("3", 3.0), (3.5, 3.5)])
def test_a_whole_number_is_one_label_however_it_is_written(rule, given):
    engine = Engine({"rules": {"block": {"no": {"attributes": {"rooms": rule}}}}})
    listed = scored("ab", attributes=lambda name: {"rooms": given if name == "a" else 3.05})
    assert ids(engine.rank(request(listed))) == ["b"]


def test_a_wild_time_gives_way_on_the_feed_and_in_the_retry_window():
    engine = Engine()
    lists = (request(scored("ab"), request_id="r", k=1, ts=ts) for ts in (2 * T, None))
    records = (Record("candidates", 0, 0, T, None, json.dumps(one).encode()) for one in lists)
    first, retry = (engine.process("candidates", record).feed for record in records)
    assert (first.ts, retry) == (T, first)


@pytest.mark.parametrize("depth", [1, 3])
def test_impressions_of_every_served_inline_item_give_the_feeds_of_counting_what_is_served(depth):
    rules = {"limit": {"authors": {"per": "author", "at_most": 1, "within": 4}}}
    served, reported = (
        Engine({"memory": {"seen_on": on, "kind_depth": depth}, "rules": rules})
        for on in ("served", "impression")
    )
    for seed in range(12):
        listed = request(varied(seed, 60), k=3)
        page = ids(served.rank(listed))
        assert ids(reported.rank(listed)) == page
        for item in page:
            reported.observe(event("impression", item))
        for engine in served, reported:
            engine.observe(event("click", page[0]))
    kinds = [engine.users["u"].tallies[0].kinds for engine in (served, reported)]
    assert kinds[0] == kinds[1]
    assert 0 not in kinds[0]


@pytest.mark.parametrize("blank", [None, "", float("nan")])
def test_a_blank_level_or_tag_is_absent(blank):
    engine = Engine({"rules": {"block": {"g": {"categories": "casino"}, "h": {"tags": "odds"}}}})
    engine.add_items([json.dumps({"item_id": "a", "category": ["casino", blank], "published_at": blank})])
    tags = {"b": [blank, "odds"], "c": [blank]}
    assert ids(engine.rank(json.dumps(request(scored("abc", tags=tags.get))))) == ["c"]


@pytest.mark.parametrize("seen_on", ["served", "impression"])
def test_an_item_that_was_served_with_no_fields_is_clicked_as_the_catalog_now_knows_it(seen_on):
    engine = Engine({"memory": {"seen_on": seen_on}})
    engine.rank(request(scored("ab", category={"b": "jobs"}.get)))
    engine.add_items([{"item_id": "a", "category": "jobs"}])
    for item in "ab":
        engine.observe(event("click", item))
    assert list(engine.users["u"].tallies[0].kinds.values()) == [(2, 0)]
