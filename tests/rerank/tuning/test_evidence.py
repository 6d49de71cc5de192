"""The statistics, against simulated truth."""

import numpy as np
import pytest

from benchmarks import tuner_crowd as crowds
from rerank.tuning.entries import UserDay
from rerank.tuning.power import detectable, power
from rerank.tuning.sequential import Pool, radius
from rerank.tuning.state import State
from rerank.tuning.sums import METRICS, ArmSums, KindSums
from rerank.tuning.tables import Tables
from rerank.tuning.trials import Comparison, against_control, measure

SHARES = [0.2, 0.5, 0.15, 0.15]


def trial_of(users):
    sums = ArmSums()
    sums.add(users, user_cap=10**6)
    return measure(0, 1, sums)


def test_lifts_are_plain_ratios_against_control():
    users = crowds.Crowd(5000, 1, 0.2).live_day(SHARES, np.zeros((4, 3)))
    ratios = [
        (users.returned, users.arm * 0 + 1),
        (users.clicks, users.impressions),
        (users.interactions, users.impressions),
    ]
    for comparison, (y, x) in zip(trial_of(users).overall.values(), ratios, strict=True):
        control, tuned = (y[part].sum() / x[part].sum() for part in (users.arm == 0, users.arm > 0))
        assert (comparison.control, comparison.lift) == pytest.approx((control, tuned / control - 1))


def test_users_who_all_did_the_same_leave_some_doubt():
    users = crowds.Crowd(1000, 1, 0.2).live_day(SHARES, np.zeros((4, 3)))
    returned = np.arange(len(users.arm)) == users.arm.argmin()
    trial = trial_of(users._replace(returned=returned.astype(int), clicks=users.impressions))
    assert min(arm.lifts["retention"].stderr for arm in trial.arms) > 0.05
    assert min(arm.lifts["clicks"].stderr for arm in trial.arms) > 1e-6


def test_a_users_kinds_count_for_no_more_than_the_users_totals():
    sums = KindSums()
    sums.add(UserDay(0, 0, 0, False, 20, 4, 1, 0, 0, {8: (0, 10**9), 9: (10**9, 0)}), 500)
    assert (sums.clicks, sums.interactions) == ({8: 0, 9: 4}, {8: 1, 9: 0})


def test_standard_errors_match_the_scatter_between_crowds():
    lifts = np.array([[0, 0, 0], [0, 0, 0], [0.05, -0.05, 0.05], [0, 0, 0]])
    trials = [trial_of(crowds.Crowd(3000, seed, 0.2).live_day(SHARES, lifts)) for seed in range(200)]
    for metric, truth in zip(METRICS, lifts[2], strict=True):
        found = [against_control(trial, trial.arms[1], metric) for trial in trials]
        scores = [(own.lift - truth) / own.stderr for own in found]
        assert abs(np.mean(scores)) < 0.25
        assert 0.85 < np.std(scores) < 1.15


def test_a_summed_crowd_has_the_errors_of_a_crowd_of_people():
    lifts = np.zeros((4, 3))
    people, summed = (
        measure(0, 1, kind(20_000, 1, 0.2).sum_day(SHARES, lifts, 500))
        for kind in (crowds.Crowd, crowds.SummedCrowd)
    )
    for metric in METRICS:
        assert summed.overall[metric].stderr == pytest.approx(people.overall[metric].stderr, rel=0.07)


def test_daily_looks_at_the_same_control_users_find_few_false_gains():
    false_gains = naive_gains = 0
    for seed in range(60):
        crowd, pool, lifts, errors, found = crowds.Crowd(1000, seed, 0.2), Pool(), [], [], []
        for day in range(1, 41):
            retention = trial_of(crowd.live_day(SHARES, np.zeros((4, 3)))).overall["retention"]
            pool.add(retention)
            lifts.append(retention.lift)
            errors.append(retention.stderr)
            found.append((pool.interval(0.05).low > 0, np.mean(lifts) > 1.96 * np.mean(errors) / day**0.5))
        false_gains += any(ours for ours, _ in found)
        naive_gains += any(naive for _, naive in found)
    assert false_gains <= 3 < 12 <= naive_gains


def test_the_interval_holds_at_every_look():
    looks = np.arange(1, 501)
    means = np.random.default_rng(1).normal(0, 0.05, (2000, 500)).cumsum(axis=1) / looks
    missed = (np.abs(means) > [radius(0.05 / look**0.5, 0.05) for look in looks]).any(axis=1)
    assert 0.01 < missed.mean() <= 0.05


def test_the_stated_detectable_lift_is_found_about_four_times_in_five():
    random, stderr, persistence, found = np.random.default_rng(1), 0.02, 0.2, 0
    lift = detectable(stderr, persistence, 14, 0.05)
    for _ in range(300):
        pool, lasting = Pool(), random.normal(0, stderr * (persistence / 64) ** 0.5, 64)
        for _ in range(14):
            parts = lasting + random.normal(0, stderr * ((1 - persistence) / 64) ** 0.5, 64)
            pool.add(Comparison(0.4, 1.2, lift + parts.sum(), stderr, parts.tolist()))
        found += pool.interval(0.05).low > 0
    assert 0.72 < found / 300 < 0.88
    small, large = (power(State(1, "default"), 0.1, 0.05, users) for users in (20_000, 2_000_000))
    assert small.days_needed["retention"][0.01] is None
    assert large.days_needed["retention"][0.02] == 1


def test_content_that_loyal_users_merely_prefer_earns_no_weight():
    tables, plain_lift = crowds.learn_tables(8000, 10, seed=1, real_lift=0.05)
    rates = {kind.kind: kind for kind in tables.rates()}
    assert plain_lift > 0.1
    assert rates[crowds.LOYAL_TASTE].first_visit < 0.005
    assert rates[crowds.LOYAL_TASTE].last_visit < 0.005
    assert 0.01 < rates[crowds.REAL_EFFECT].first_visit < 0.06
    assert abs(rates[crowds.REAL_EFFECT].last_visit) < 0.005


def test_interaction_rates_follow_busy_kinds_and_shrink_rare_ones():
    sums, tables = KindSums(), Tables()
    for user in range(10_000):
        kinds = {1: (1, user % 10 == 0), 2: (1, user % 10 < 3)} | ({3: (1, 1)} if user < 2 else {})
        sums.add(UserDay(0, 0, 0, False, 20, len(kinds), sum(n for _, n in kinds.values()), 1, 2, kinds), 500)
    tables.add(sums)
    assert [kind.interaction for kind in tables.rates()] == pytest.approx([0.01, 0.03, 0.0215], abs=3e-4)
