import numpy as np
import pytest

from rerank.evaluation.estimates import Estimate, Ratio


def test_intervals_cover_the_truth_although_a_users_lists_resemble_each_other():
    random, covered = np.random.default_rng(1), np.zeros(2)
    for _ in range(400):
        users = np.repeat(np.arange(200), random.integers(1, 20, 200))
        before = random.uniform(0.2, 0.8, 200)[users] + random.normal(0, 0.05, len(users))
        after = before + random.normal(0.05, 0.1, 200)[users]
        old, new = (Ratio.by_user(users, values, np.ones(len(users))) for values in (before, after))
        level, change = old.estimate(), new.change_from(old)
        covered += [level.low < 0.5 < level.high, change.low < 0.1 < change.high]
    assert covered / 400 == pytest.approx([0.95, 0.95], abs=0.03)


def test_few_users_get_no_interval_and_nothing_to_divide_by_gets_no_estimate():
    few, empty = Ratio(np.array([1.0, 2.0]), np.array([2.0, 4.0])), Ratio(np.zeros(2), np.zeros(2))
    assert (few.estimate(), empty.estimate(), few.change_from(empty)) == (Estimate(0.5), None, None)
