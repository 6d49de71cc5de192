import math

import numpy as np
import pytest

from rerank.learning.ranking.quality import auc, calibrate, measure


def test_auc_counts_the_pairs_in_order_with_ties_as_halves():
    rng = np.random.default_rng(0)
    scores, happened = rng.integers(5, size=60).astype(float), rng.random(60) < 0.3
    pairs = [(p > n) + (p == n) / 2 for p in scores[happened] for n in scores[~happened]]
    assert auc(scores, happened) == pytest.approx(np.mean(pairs))
    assert math.isnan(auc(scores, np.zeros(60, bool)))


def test_errors_of_opposite_sign_do_not_cancel_in_the_calibration_error():
    chances, happened = np.repeat([0.25, 0.75], 50), np.repeat([False, True], 50)
    found = measure(chances, happened)
    assert (found.predicted_rate, found.calibration_error) == (0.5, 0.25)
    assert found.log_loss == pytest.approx(-math.log(0.75))


def test_calibration_undoes_a_known_distortion():
    rng = np.random.default_rng(0)
    true = rng.normal(-1, 1, 50_000)
    happened = rng.random(len(true)) < 1 / (1 + np.exp(-true))
    assert calibrate(2 * true + 3, happened) == pytest.approx([0.5, -1.5], abs=0.05)
    assert calibrate(2 * true + 3, happened, slope=0.5) == pytest.approx([0.5, -1.5], abs=0.05)


def test_calibration_stays_near_no_change_on_little_evidence():
    assert calibrate(np.linspace(-5, -3, 20), np.zeros(20, bool)) == pytest.approx([1, 0], abs=0.05)
