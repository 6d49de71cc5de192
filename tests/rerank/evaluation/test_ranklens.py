"""The defaults on real lists. RankLens is by Metarank (CC BY-SA 4.0)."""

import pytest

from benchmarks.ranklens import RESCALINGS, RankLens, against_score_order, bare_items_gain, feeds_changed


@pytest.fixture(scope="module")
def data(real_data):
    return RankLens.load(real_data / "ranklens")


def test_defaults_add_a_tenth_to_the_categories_and_keep_98_percent_of_ndcg(data):
    ours, plain = against_score_order(data.replay())
    assert plain["ndcg"].estimate().value == pytest.approx(0.595, abs=0.001)
    assert ours["categories"].change_from(plain["categories"]).value >= 0.10
    assert ours["ndcg"].change_from(plain["ndcg"]).value >= -0.02


def test_the_scale_of_the_scores_changes_no_feed(data):
    start = RankLens(data.items, data.messages[:1500])
    bench = start.replay()
    assert [feeds_changed(start, bench, rescale) for rescale in RESCALINGS.values()] == [0, 0]
    assert feeds_changed(start, bench, lambda score: -score) == len(start.requests)


def test_bare_items_rise_no_more_than_others(data):
    bare, others = bare_items_gain(RankLens(data.items, data.requests[:1000]))
    assert bare.low <= others.value
    assert bare.value < 0.02
