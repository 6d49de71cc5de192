import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.cem import CmaEs, Ours, run
from benchmarks.cem_shapes import SHAPES
from rerank import CEM
from rerank.tuning.cem import REMEMBERED_ARMS

BOUNDS = {"x": (0.0, 2.0), "y": (-10.0, 10.0)}
START = {"x": 1.0, "y": 0.0}
STORED = Path(__file__).parents[2] / "stored" / "cem-v1.json"


def peak(arm, x=1.5, y=-4.0):
    return -((arm["x"] - x) ** 2) - ((arm["y"] - y) / 10) ** 2


def tuned(reward=lambda arm, generation: peak(arm), generations=4, noise=0.02, **options):
    cem = CEM(BOUNDS, START, **{"seed": 1, **options})
    random = np.random.default_rng(0)
    for generation in range(generations):
        arms = cem.ask()
        rewards = [reward(arm, generation) + random.normal(0, noise) for arm in arms]
        cem.tell(arms, rewards, [noise] * len(arms))
    return cem


def table(arms):
    return np.array([list(arm.values()) for arm in arms])


@pytest.mark.parametrize("rewards", [[1.0] * 4, [0.1] * 3, [0.3, 0.1 + 0.2, 0.3]])
def test_an_exact_tie_leaves_best_at_the_start(rewards):
    cem = CEM({"x": (0.1, 0.7)}, {"x": 0.3})
    cem.tell(cem.ask()[: len(rewards)], rewards, [0] * len(rewards))
    assert cem.best == {"x": 0.3}


@pytest.mark.parametrize("noise", [0.0, 0.02])
def test_finds_a_known_peak(noise):
    assert peak(tuned(noise=noise).best) > -0.002


def test_finds_an_optimum_in_a_corner_and_stays_in_bounds():
    cem = tuned(lambda arm, _: arm["x"] - arm["y"] / 10)
    assert cem.best == pytest.approx({"x": 2.0, "y": -10.0}, abs=0.02)
    assert (np.abs(table(cem.ask()) - [1, 0]) <= [1, 10]).all()


def test_arms_come_in_mirrored_pairs_and_an_odd_one_is_the_best():
    arms = table(CEM(BOUNDS, START, population=7, spread=0.1).ask())
    np.testing.assert_allclose((arms[0:6:2] + arms[1:6:2]) / 2, [[1, 0]] * 3, atol=1e-12)
    assert arms[6].tolist() == [1, 0]
    assert len(np.unique(arms, axis=0)) == 7


def test_a_day_effect_changes_nothing():
    assert tuned(lambda arm, day: peak(arm) + 100 * (-1) ** day).best == pytest.approx(tuned().best, abs=1e-6)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_rewards_unit_changes_nothing(unit):
    scaled = tuned(lambda arm, _: peak(arm) * unit, noise=0.02 * unit)
    assert scaled.best == pytest.approx(tuned().best, abs=1e-6)


def test_a_lucky_arm_with_a_wide_error_is_not_followed():
    cem = tuned()
    arms = [*cem.ask(), {"x": 0.0, "y": 10.0}]
    cem.tell(arms, [*map(peak, arms[:-1]), 30.0], [0.02] * 16 + [30.0])
    assert peak(cem.best) > -0.005


def test_follows_an_optimum_that_moves_after_it_has_settled():
    cem = tuned(lambda arm, day: peak(arm, x=1.5 if day < 8 else 0.6), generations=16, population=8)
    assert cem.best["x"] == pytest.approx(0.6, abs=0.15)


def test_keeps_exploring_when_rewards_have_no_noise():
    assert (table(tuned(noise=0.0).ask()).std(axis=0) / [2, 20] > 0.02).all()


def test_learns_from_late_partial_and_moved_arms():
    cem = CEM(BOUNDS, START, seed=2)
    waiting = cem.ask()
    for _ in range(5):
        arms, waiting = [{**arm, "x": round(arm["x"], 1)} for arm in waiting[3:]], cem.ask()
        cem.tell(arms, [peak(arm) for arm in arms], [0.01] * len(arms))
    assert peak(cem.best) > -0.005


def test_equal_rewards_without_noise_are_no_trouble():
    assert np.isfinite(table(tuned(lambda *_: 0.4, noise=0.0).ask())).all()


def test_equal_bounds_fix_a_parameter():
    for bounds in ({"x": (0, 2), "y": (3, 3)}, {"x": (1, 1), "y": (3, 3)}):
        cem = CEM(bounds)
        arms = cem.ask()
        cem.tell(arms, [peak(arm) for arm in arms], [0.01] * 16)
        assert {arm["y"] for arm in [*CEM.from_json(cem.to_json()).ask(), cem.best]} == {3.0}


def test_the_seed_decides_the_arms():
    assert CEM(BOUNDS, seed=1).ask() == CEM(BOUNDS, seed=1).ask() != CEM(BOUNDS, seed=2).ask()


@pytest.mark.parametrize("generations", [0, 2])
def test_resumes_exactly_from_json_even_with_its_keys_sorted(generations):
    original = tuned(generations=generations)
    resumed = CEM.from_json(json.dumps(json.loads(original.to_json()), sort_keys=True))
    for cem in (original, resumed):
        arms = cem.ask()
        cem.tell(arms, [peak(arm) for arm in arms], [0.1] * 16)
    assert resumed.to_json() == original.to_json()


def test_the_state_stops_growing():
    state = json.loads(tuned(generations=3, population=150).to_json())
    assert {len(column) for column in state["evidence"].values()} == {REMEMBERED_ARMS}


def test_opens_a_stored_state_and_goes_on():
    cem = CEM.from_json(STORED.read_text())
    assert peak(cem.best) > -0.05
    arms = cem.ask()
    cem.tell(arms, [peak(arm) for arm in arms], [0.02] * len(arms))
    assert peak(cem.best) > -0.01


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version is 2"),
        ({"mean": [0.5]}, "reshape"),
        ({"evidence": {}}, "'points' is missing"),
    ],
)
def test_refuses_an_unusable_state(change, cause):
    with pytest.raises(ValueError, match=f"not a usable CEM state.*{cause}"):
        CEM.from_json(json.dumps(json.loads(STORED.read_text()) | change))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"bounds": {}}, "bounds"),
        ({"bounds": {"x": (2, 1)}}, r"bounds\['x'\]"),
        ({"bounds": {"x": (0, np.inf)}}, r"bounds\['x'\]"),
        ({"start": {"x": 1.0}}, "start must give exactly"),
        ({"start": {"x": 3.0, "y": 0}}, r"start\['x'\]"),
        ({"population": 1}, "population"),
        ({"seed": -1}, "seed"),
        ({"spread": 0}, "spread"),
    ],
)
def test_refuses_bad_arguments_by_name(options, named):
    with pytest.raises(ValueError, match=named):
        CEM(**{"bounds": BOUNDS, **options})


@pytest.mark.parametrize(
    ("arms", "rewards", "stderr", "named"),
    [
        ([], [], [], "arms"),
        ([START], [1], [1], "2 to 400 arms that ran side by side"),
        ([START, {"x": 1}], [1, 2], [1, 1], r"arms\[1\]"),
        ([START, {"x": np.nan, "y": 0}], [1, 2], [1, 1], r"arms\[1\]\['x'\]"),
        ([START, START], [1], [1, 1], "rewards must hold one number for each"),
        ([START, START], [1, np.nan], [1, 1], r"rewards\[1\]"),
        ([START, START], [1, "high"], [1, 1], "rewards"),
        ([START, START], [1, 2], [1, -1], r"stderr\[1\]"),
    ],
)
def test_a_refused_tell_names_its_cause_and_changes_nothing(arms, rewards, stderr, named):
    cem = CEM(BOUNDS)
    with pytest.raises(ValueError, match=named):
        cem.tell(arms, rewards, stderr)
    assert cem.to_json() == CEM(BOUNDS).to_json()


def test_leaves_less_regret_than_cma_es_on_thin_traffic():
    def regret(make):
        return sum(
            run(make, SHAPES[name], 20_000, seed)[0] for name in ("skewed", "correlated") for seed in range(4)
        )

    assert regret(Ours) < 0.75 * regret(lambda start, seed: CmaEs(start, seed, 0.2))
