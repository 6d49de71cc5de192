import msgspec
import numpy as np
import pytest

from rerank.inprocess import Engine
from rerank.learning.ranking.examples import NothingToLearn
from rerank.learning.ranking.features import observe
from schemas.messages import Candidate, Event, Feed, FeedItem, Item, Request
from tests.support.tastes import START, catalog, examples_of, traffic

HOUR = 3_600_000
SCORES = {"a": 1.0, "b": 2.0, "c": 3.0}


def listed(name="r", at=0, user="u", **fields):
    return Request(name, [Candidate(i, score=s, **fields) for i, s in SCORES.items()], user, START + at)


def event(kind, item, at=1_000, user="u", **fields):
    return Event(user, item, kind, ts=START + at, **fields)


def fed(*items):
    return Feed("r", "u", START, [FeedItem(item, rank, 0.0) for rank, item in enumerate(items, 1)])


def rows(examples):
    """Sorted (time, item, clicked, interacted). An item is known by its score, and is "?" without one."""
    names = {score: name for name, score in SCORES.items()}
    items = [names.get(score, "?") for score in examples.seen.upstream[:, 0, 0]]
    return sorted(zip((examples.times - START).tolist(), items, *examples.labels.T.tolist(), strict=True))


def positives(examples):
    return [row for row in rows(examples) if any(row[2:])]


def clicks_known(examples):
    return examples.seen.likeness[:, 0, :, 0].sum(axis=1).tolist()


@pytest.mark.parametrize(
    ("more", "source", "items"),
    [
        ([], "lists", "abc"),
        ([fed("b", "a")], "feeds", "ab"),
        ([fed("a", "recalled")], "feeds", "?a"),
        ([fed("b", "a"), event("impression", "a", request_id="r")], "impressions", "a"),
        ([event("IMPRESSION", "a"), event("impression", "a"), event("impression", "c")], "impressions", "ac"),
    ],
)
def test_examples_come_from_the_best_evidence_of_what_was_shown(more, source, items):
    examples = examples_of([listed(), *more, event("click", "a", 2_000)])
    assert examples.source == source
    assert rows(examples) == [(0, item, item == "a", False) for item in items]


def test_impressions_need_no_list():
    examples = examples_of([event("impression", "x", 0), event("impression", "y", 1), event("share", "y")])
    assert rows(examples) == [(0, "?", False, False), (1, "?", False, True)]


def test_a_response_goes_to_the_list_that_it_names_or_else_to_the_latest():
    lists = [listed("first"), listed("second", HOUR)]
    responses = [event("click", "a", 2 * HOUR, request_id="first"), event("like", "b", 2 * HOUR)]
    assert positives(examples_of(lists + responses)) == [(0, "a", True, False), (HOUR, "b", False, True)]


@pytest.mark.parametrize(
    "stray",
    [
        event("click", "a", user="other"),
        event("click", "a", 25 * HOUR),
        event("click", "a", -HOUR),
        event("click", "a", domain="jobs"),
        event("hide", "a"),
    ],
)
def test_a_stray_event_labels_nothing(stray):
    assert positives(examples_of(sorted([listed(), stray], key=lambda message: message.ts))) == []


def test_event_names_are_mapped_by_the_settings():
    examples = examples_of([listed(), event("Tap", "c")], {"events": {"types": {"tap": "click"}}})
    assert positives(examples) == [(0, "c", True, False)]


def test_retries_count_once_but_an_id_can_be_used_again_later():
    click = event("click", "a", event_id="e")
    examples = examples_of([listed(), listed(at=500), click, click, listed(at=HOUR)])
    assert clicks_known(examples) == [0, 0, 0, 1, 1, 1]


def test_a_click_stamped_ahead_of_its_own_list_is_a_label_and_no_feature():
    examples = examples_of([event("click", "a", -2_000, request_id="r"), listed()])
    assert positives(examples) == [(0, "a", True, False)]
    assert clicks_known(examples) == [0, 0, 0]


def test_other_business_lines_give_rows_but_no_recent_clicks():
    abroad = [event("impression", "x", 0, domain="jobs"), event("click", "x", domain="jobs")]
    examples = examples_of([*abroad, listed(at=HOUR)])
    assert examples.source == "lists"
    assert examples.foreign.tolist() == [True, True, False, False, False]
    assert examples.shown.tolist() == [True, False, True, True, True]
    assert examples.labels[:, 0].tolist() == [True, False, False, False, False]
    assert not any(clicks_known(examples))


def test_the_limit_keeps_the_newest_lists():
    examples = examples_of([listed(str(n), n * HOUR) for n in range(5)], limit=6)
    assert set(examples.times - START) == {3 * HOUR, 4 * HOUR}


def test_a_recording_of_clicks_alone_is_refused():
    with pytest.raises(NothingToLearn, match="no impressions, feeds or candidate lists"):
        examples_of([listed(user=None), event("click", "a")])


def test_a_context_field_that_never_repeats_is_left_out():
    assert examples_of(traffic(3)[0]).layout.context == ("tab",)


def test_a_context_number_with_many_values_is_an_amount():
    contexts = [{"followers": n * n, "city": n % 12, "tab": n % 3, "trace": str(n)} for n in range(30)]
    lists = [
        msgspec.structs.replace(listed(str(n), n), context=msgspec.Raw(msgspec.json.encode(context)))
        for n, context in enumerate(contexts)
    ]
    examples = examples_of(lists)
    assert (examples.layout.context, examples.layout.amounts) == (("city", "tab"), ("followers", "city"))
    assert examples.seen.amounts[-1, 0].tolist() == [29 * 29, 29 % 12]


def test_training_sees_exactly_what_the_engine_shows_the_model():
    rng = np.random.default_rng(0)
    items = [msgspec.structs.replace(item, embedding=rng.normal(size=4).tolist()) for item in catalog()]
    messages = [msgspec.structs.replace(message, user_id="u") for message in traffic(10)[0]]
    messages[0].candidates[0].author = "inline"
    changes = [Item(f"i{n}", category="moved", published_at=START) for n in range(40)]
    messages = items[5:] + messages[:40] + changes + [f"i{n}" for n in range(40, 60)] + messages[40:]
    examples, served = examples_of(messages, vectors=True), []

    class Spy:
        knows_interactions = True
        id = "spy"

        def predict(self, candidates, clicked, user_id, now, context, scores, interactions):
            upstream = np.stack([scores, interactions], 1)
            served.append(observe(examples.layout, candidates, upstream, clicked, user_id, now, context))
            return scores, scores

    engine = Engine(model=Spy())
    for message in messages:
        if isinstance(message, Item):
            engine.add_items([message])
        elif isinstance(message, str):
            engine.forget_item(message)
        else:
            engine.handle(message)

    assert max(clicks_known(examples)) == 20
    for seen, time in zip(served, np.unique(examples.times), strict=True):
        learnt = examples.seen_at(examples.times == time)
        ours, theirs = np.argsort(learnt.upstream[:, 0, 0]), np.argsort(seen.upstream[0, :, 0])
        assert (learnt.request == seen.request).all() and (learnt.clicked == seen.clicked).all()
        assert (learnt.candidate[ours, 0] == seen.candidate[0, theirs]).all()
        np.testing.assert_array_equal(learnt.upstream[ours, 0], seen.upstream[0, theirs])
        np.testing.assert_allclose(learnt.likeness[ours, 0], seen.likeness[0, theirs], atol=1e-3)
