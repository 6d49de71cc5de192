"""The tuner in memory, from rewards to generations."""

import random
from itertools import pairwise

import pytest
from msgspec.structs import astuple, replace

from rerank.tuning import controls
from rerank.tuning.clock import Clock
from rerank.tuning.schedule import GENERATION_LIMIT, UNTUNED
from rerank.tuning.state import State, from_json, to_json
from rerank.tuning.tuner import Tuner
from schemas.generations import CONTROL, DEPLOYED, Arm, Generation
from schemas.settings import Settings
from tests.support.tuning import DAY, FIRST_DAY, Site, likes_novelty, noon, reward, settings_with, weights_on


def test_a_generation_starts_each_day_while_the_one_before_awaits_its_returns():
    site = Site().live(5)
    assert [(g.generation, g.start_day - FIRST_DAY) for g in site.published] == [(n, n) for n in range(1, 6)]
    days = [(report.trial.generation, report.final) for report in site.tuner.history()]
    assert days == [(0, True), (1, True), (2, True), (3, False)]
    assert "retention" not in site.tuner.history()[-1].trial.overall


def test_weights_move_toward_a_gain_within_bounds_shares_and_steps(tuned):
    tuning, deployed = tuned.tuner._settings.tuning, []
    for generation in tuned.state.generations:
        assert generation.arms[CONTROL].share == tuning.control_share
        assert sum(arm.share for arm in generation.arms[2:]) == pytest.approx(tuning.explore_share)
        for weights in filter(None, (arm.weights for arm in generation.arms)):
            assert all(low <= getattr(weights, name) <= high for name, (low, high) in tuning.bounds)
        deployed.append(
            generation.arms[DEPLOYED].weights.novelty if generation.arms[DEPLOYED].weights else 0.1
        )
    assert deployed[-1] > 1
    assert max(after - before for before, after in pairwise(deployed)) <= 0.75 + 1e-4


def test_too_few_users_move_nothing_however_large_the_effect():
    site = Site(settings_with(min_users=1000), likes_novelty, users=900).live(7)
    assert [generation.arms[DEPLOYED].weights for generation in site.published] == [None] * 7
    assert {report.unused for report in site.tuner.history()} == {"fewer than 1000 users"}
    assert not site.state.pools


def test_a_small_site_stops_exploring_until_it_has_grown():
    site = Site(settings_with(min_users=300), users=100).live(5)
    assert [any(arm.weights for arm in g.arms) for g in site.published] == [True] * 3 + [False] * 2
    site.users = 400
    assert len(weights_on(site.live(3), site.day)) == 5


def test_ordinary_days_close_after_a_huge_one():
    clock = Clock(State(1, "default", today=FIRST_DAY, settled=FIRST_DAY - 2), Settings())
    users = {FIRST_DAY: 400_000, FIRST_DAY + 1: 3000, FIRST_DAY + 2: 999}
    assert clock.agenda(noon(FIRST_DAY + 2), users).today == FIRST_DAY + 1


def test_no_generation_is_published_that_workers_would_refuse():
    site = Site().live()
    controls.adopt(site.state, [Generation(1, "default", GENERATION_LIMIT - 1, 10**9, [Arm(1.0)])])
    assert site.live().published[-1].generation == GENERATION_LIMIT - 1
    assert "used up" in site.state.reason


def test_order_repeats_and_older_versions_change_nothing():
    plain, shuffled = Site(), Site()
    for day in range(FIRST_DAY, FIRST_DAY + 4):
        newest = [replace(message, version=2**40) for message in plain.rewards(day)]
        jumble = [*newest, *newest, *(replace(message, version=255, clicks=0) for message in newest)]
        random.Random(day).shuffle(jumble)
        for site, messages in ((plain, newest), (shuffled, jumble)):
            for message in messages:
                site.tuner.add(message)
            site.advance(noon(day))
    assert plain.published == shuffled.published
    assert [r.trial.overall for r in plain.state.history] == [r.trial.overall for r in shuffled.state.history]


def test_a_restart_from_json_goes_on_exactly():
    steady, restarted = Site(effect=likes_novelty), Site(effect=likes_novelty)
    for _ in range(5):
        steady.live()
        restarted.live()
        restarted.tuner.states["default"] = from_json(to_json(restarted.state))
    assert to_json(steady.state) == to_json(restarted.state)


def test_a_wild_time_and_wild_rewards_change_nothing():
    calm, wild = Site(), Site()
    for _ in range(4):
        calm.live()
        wild.tuner.add(reward("early", 0))
        wild.tuner.add(reward("late", 47_000))
        wild.live()
        assert wild.advance(noon(47_001)) == []
    assert wild.published == calm.published
    assert [r for r in wild.state.history if r.trial.day] == calm.state.history


def test_rewards_ahead_of_the_slowest_input_close_nothing():
    site = Site().live()
    for day in (1, 2):
        for message in site.rewards(FIRST_DAY + day):
            site.tuner.add(message)
    assert site.advance((FIRST_DAY + 1) * DAY + 60_000) == []  # Still within the grace.
    assert site.tuner.history() == []
    (generation,) = site.advance(noon(FIRST_DAY + 2))
    assert generation.start_day == FIRST_DAY + 3
    assert [report.trial.users for report in site.tuner.history()] == [600, 600]


@pytest.mark.parametrize("stray", [None, {"lists": 0, "impressions": 0, "clicks": 1}, {"lists": 1}])
def test_a_day_without_real_traffic_is_no_loss_of_retention(stray):
    site = Site().live(3)
    if stray:
        site.tuner.add(reward("stray", site.day, **stray))
    assert site.advance(noon(site.day)) == []
    site.day += 1
    site.live(3)
    measured = {r.trial.day - FIRST_DAY: "retention" in r.trial.overall for r in site.tuner.history()}
    assert not measured.pop(3, False)
    assert measured == {0: True, 1: True, 2: False, 4: True, 5: False}
    assert site.published[-1].start_day == site.day


def test_a_clearly_harmful_arm_is_withdrawn_the_same_day():
    site = Site(effect=lambda arm, _: (0.4, 0.1 if arm == 3 else 0.2), users=1500).live(2)
    revised = next(generation for generation in site.published if generation.revision)
    assert revised.start_day == site.day - 1
    assert [number for number, arm in enumerate(revised.arms) if arm.withdrawn] == [3]
    assert site.schedule.treatment("default", revised.generation, 3) is UNTUNED

    # Its users click as usual for the rest of the day, which must not clear its name.
    for message in site.rewards(site.day - 1):
        site.tuner.add(replace(message, version=2))
    (result,) = [arm for arm in site.live().tuner.history()[-1].trial.arms if arm.withdrawn]
    assert result.lifts["clicks"].lift == pytest.approx(-0.5, abs=0.1)


def test_harmful_deployed_weights_leave_today_and_tomorrow(tuned):
    tuned.effect = lambda arm, _: (0.4, 0.1 if arm == DEPLOYED else 0.2)
    tuned.live()
    assert tuned.state.deployed is None
    for day in (tuned.day - 1, tuned.day):
        number, _ = tuned.schedule.assign("default", "anyone", day)
        assert tuned.schedule.treatment("default", number, DEPLOYED) is UNTUNED


def test_a_robot_cannot_decide_for_its_arm():
    site = Site(users=3000).live(2)
    arm = next(message.arm for message in site.rewards(site.day - 1) if message.arm > DEPLOYED)
    site.tuner.add(reward("robot", site.day - 1, generation=1, arm=arm, impressions=10**7, clicks=0))
    result = next(result for result in site.live().tuner.history()[-1].trial.arms if result.arm == arm)
    assert result.lifts["clicks"].lift > -0.2


def test_one_eager_user_in_a_small_control_withdraws_nothing():
    site = Site(settings_with(control_share=0.02), users=3000).live()
    site.tuner.add(reward("fan", site.day, generation=1, arm=CONTROL, interactions=500))
    assert site.live().state.withdrawals == []


def test_new_configured_weights_start_the_search_again(tuned):
    changed = Site(
        tuned.tuner._settings.model_copy(update={"retention": Settings(retention={"novelty": 5}).retention})
    )
    changed.tuner.states, changed.day = tuned.tuner.states, tuned.day
    generation = changed.live().published[-1]
    assert (generation.generation, generation.arms[DEPLOYED].weights) == (8, None)
    assert min(arm.weights.novelty for arm in generation.arms[2:]) > 1.5


def test_only_the_named_profiles_are_tuned_each_from_its_own_weights():
    profiles = {"video": {"diversity": {"method": "none", "theta": 0.3}}, "search": {}}
    tuner = Tuner(Settings.model_validate({"profiles": profiles, "tuning": {"profiles": ["video"]}}))
    for profile in ("default", "video", "search", "passthrough"):
        for user in range(5):
            tuner.add(reward(user, FIRST_DAY, profile=profile))
    (generation,) = tuner.advance(noon(FIRST_DAY))
    assert generation.profile == "video"
    assert {astuple(arm.weights)[-1] for arm in generation.arms[2:]} == {0.3}


@pytest.mark.parametrize("fields", [{"format": 2}, {"clicks": -1}, {"version": -1}, {"impressions": 2**70}])
def test_impossible_rewards_are_refused(fields):
    with pytest.raises(ValueError, match=r"newer|negative or too large"):
        Tuner(Settings()).add(reward("u", FIRST_DAY, **fields))
