import msgspec
import numpy as np
import pytest

pytest.importorskip("jax")

from rerank.inprocess import Engine
from rerank.items import NO_ITEMS, describe
from rerank.learning.ranking.examples import NothingToLearn
from rerank.learning.ranking.network import Architecture
from rerank.learning.ranking.training import LEVEL_POSITIVES, _with_enough_positives, train
from schemas.messages import Request
from tests.support.tastes import START, TOPICS, catalog, examples_of, traffic, trained


def engine_with_model():
    engine = Engine({"diversity": {"method": "none"}}, trained().model)
    engine.add_items(catalog())
    return engine


def test_served_chances_are_near_the_true_ones_for_new_users():
    engine, (messages, truth) = engine_with_model(), traffic(100, seed=1)
    results = [engine.handle(message) for message in messages]
    clicks = np.concatenate([result.ranked.given for result in results if result.ranked])
    assert clicks.mean() == pytest.approx(truth[:, 0].mean(), rel=0.12)
    # Item and tab alone reach 0.30. The rest needs the user's clicks.
    assert np.corrcoef(clicks, truth[:, 0])[0, 1] > 0.55


def test_held_out_figures_cover_the_newest_tenth():
    click, interaction = trained().held_out.values()
    assert click.examples == interaction.examples == trained().fitted // 10
    assert min(click.auc, interaction.auc) > 0.7
    assert interaction.predicted_rate == pytest.approx(traffic(300)[1][:, 1].mean(), rel=0.2)


@pytest.mark.parametrize(
    ("one_in", "expected"), [(1, 2 * LEVEL_POSITIVES), (5, 5 * LEVEL_POSITIVES), (50, 10 * LEVEL_POSITIVES)]
)
def test_a_rarer_outcome_has_its_level_set_on_more_examples(one_in, expected):
    rows = np.arange(10 * LEVEL_POSITIVES)
    chosen = _with_enough_positives(rows, 2 * LEVEL_POSITIVES, rows % one_in == 0)
    assert chosen.tolist() == rows[-expected:].tolist()


def test_a_list_without_scores_is_ranked_by_the_users_clicks():
    engine = engine_with_model()
    for topic in range(TOPICS):
        for n in range(3):
            engine.observe(
                {"user_id": topic, "item_id": f"i{topic + n * TOPICS}", "type": "click", "ts": START}
            )
        candidates = [{"item_id": f"i{n}"} for n in range(60, 120)]
        feed = engine.rank({"request_id": "r", "user_id": topic, "k": 5, "candidates": candidates})
        assert {int(item["item_id"][1:]) % TOPICS for item in feed["items"]} == {topic}


def test_interactions_are_learnt_apart_from_clicks():
    absent = np.full(120, np.nan)
    click, like = trained().model.predict(describe(catalog()), NO_ITEMS, None, START, None, absent, absent)
    assert np.mean((like / click)[1::2]) > 3 * np.mean((like / click)[::2])


def test_wild_scores_and_an_empty_list_are_served():
    scores, items = np.array([-1.7e308, 1.7e308, np.nan, 0]), describe(catalog()[:4])
    chances = np.array(trained().model.predict(items, items, "u", 0, 5, scores, scores))
    assert ((chances > 0) & (chances < 1)).all()
    assert trained().model.predict(NO_ITEMS, items, "u", 0, None, scores[:0], scores[:0])[0].size == 0


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        (traffic(2)[0], "has 64 shown items"),
        ([m for m in traffic(10)[0] if isinstance(m, Request)], "0 of the 256 items"),
        ([msgspec.structs.replace(m, ts=START) for m in traffic(10)[0]], "share one time"),
    ],
)
def test_a_recording_that_cannot_teach_says_why(messages, reason):
    with pytest.raises(NothingToLearn, match=reason):
        train(examples_of(messages), Architecture())
