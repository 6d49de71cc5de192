import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rerank.scoring import standardised


def standard(scores):
    return standardised(np.array(scores, float), np.zeros(len(scores), np.int8))


@pytest.mark.parametrize("seed", range(10))
def test_ordinary_scores_become_z_scores(seed):
    scores = np.random.default_rng(seed).beta(2, 9, 30 + seed)
    assert standard(scores) == pytest.approx((scores - scores.mean()) / scores.std())


@pytest.mark.parametrize("sentinels", [[-999], [-999] * 70, [1e308, -1e308]])
def test_sentinels_do_not_flatten_the_rest(sentinels):
    scores = np.random.default_rng(1).beta(2, 9, 30)
    assert standard([*scores, *sentinels])[:30] == pytest.approx(standard(scores))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([0.0, 1.0]), max_size=20))
def test_any_finite_scores_stay_finite_and_in_order(scores):
    result = standard(sorted(scores))
    assert np.isfinite(result).all()
    assert (np.diff(result) >= 0).all()
