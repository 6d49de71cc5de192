"""Each feature alone, with no diversity, between two items whose click scores nearly tie."""

import pytest

from rerank import Engine
from rerank.hashing import path_token
from rerank.items import kind_code
from schemas.generations import Arm, Generation, KindRates, Weights
from tests.support.messages import DAY, HOUR, MINUTE, T, event, ids, request, scored

OFF = {"interaction": 0, "first_visit": 0, "last_visit": 0, "novelty": 0}


def engine_with(feature, jobs=(0, 0, 0), cars=(0, 0, 0)):
    engine = Engine({"retention": OFF, "diversity": {"method": "none"}})
    kinds = [
        KindRates(kind_code(path_token([name])), *rates) for name, rates in (("jobs", jobs), ("cars", cars))
    ]
    arms = [Arm(0), Arm(1, Weights(**OFF | {feature: 1}, theta=1))]
    engine.apply_params(Generation(1, "default", 1, 0, arms, kinds))
    return engine


def first(engine, ts=T, k=1, **more):
    """The category that leads; cars does on click score."""
    name = f"-{request([])['request_id']}"
    candidates = [
        {"item_id": "cars" + name, "category": "cars", "score": 0.501, **more},
        {"item_id": "jobs" + name, "category": "jobs", "score": 0.5},
        *({"item_id": f"low{i}{name}", "score": 0.1 * i} for i in range(4)),
    ]
    return ids(engine.rank(request(candidates, ts=ts, k=k)))[0].split("-")[0]


def show(engine, category, count, ts=T):
    names = [f"{category}{ts}-{i}" for i in range(count)]
    return ids(engine.rank(request(scored(names, category=lambda _: category), k=count, ts=ts)))


def test_a_predicted_interaction_rate_raises_a_candidate():
    candidates = [{"item_id": n, "score": 1, "interaction": rate} for n, rate in (("a", 0.01), ("b", 0.03))]
    assert ids(Engine().rank(request(candidates))) == ["b", "a"]
    assert ids(Engine({"retention": OFF}).rank(request(candidates))) == ["a", "b"]


def test_without_a_prediction_the_observed_rate_of_the_kind_stands_in():
    engine = engine_with("interaction", jobs=(0, 0, 0.03), cars=(0, 0, 0.01))
    assert first(engine) == "jobs"
    assert first(engine, interaction=0.05) == "cars"


def test_the_users_own_interactions_raise_their_kind():
    engine = engine_with("interaction")
    show(engine, "cars", 5)
    shown = show(engine, "jobs", 5)
    assert first(engine) == "cars"
    engine.observe(event("like", shown[0]))
    assert first(engine) == "jobs"


def test_first_visit_applies_until_something_is_opened_and_again_next_visit():
    engine = engine_with("first_visit", jobs=(0.02, 0, 0))
    assert first(engine) == "jobs"
    engine.observe(event("click", "x"))
    assert first(engine, T + 29 * MINUTE) == "cars"
    assert first(engine, T + HOUR) == "jobs"


@pytest.mark.parametrize(("usual", "leader"), [(10, "jobs"), (60, "cars")])
def test_last_visit_applies_as_the_visit_nears_this_users_usual_length(usual, leader):
    engine = engine_with("last_visit", jobs=(0, 0.02, 0))
    show(engine, "other", usual, T - DAY)
    assert first(engine) == "cars"
    show(engine, "other", 8)
    assert first(engine) == leader


def test_novelty_favours_what_was_shown_less_and_fades_with_time():
    engine = engine_with("novelty")
    show(engine, "cars", 8)
    show(engine, "jobs", 2)
    assert first(engine) == "jobs"
    show(engine, "jobs", 2, T + 4 * DAY)
    assert first(engine, T + 4 * DAY) == "cars"


def test_a_user_keeps_the_days_first_generation_and_the_feed_names_it():
    engine = engine_with("novelty")
    assert [engine.rank(request([]))[name] for name in ("generation", "arm")] == [1, 1]
    engine.apply_params(Generation(1, "default", 2, 0, [Arm(1)]))
    assert [engine.rank(request([], ts=ts))["generation"] for ts in (T + HOUR, T + DAY)] == [1, 2]
