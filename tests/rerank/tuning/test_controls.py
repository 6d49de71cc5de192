"""What an operator can do to a running tuner: pause, roll back, and approve."""

import pytest
from msgspec.structs import replace

from rerank.tuning import controls
from rerank.tuning.state import MOVED_BACK, State, Withdrawal
from rerank.tuning.tuner import Tuner
from schemas.generations import DEPLOYED
from tests.support.tuning import Site, settings_with, weights_on


def test_a_pause_ends_exploring_at_once_and_a_resume_starts_it_again(tuned):
    deployed, count = tuned.state.generations[-2].arms[DEPLOYED].weights, len(tuned.state.generations)
    assert deployed != tuned.state.deployed  # Tomorrow's, which nobody has tried.
    controls.pause(tuned.state)
    tuned.advance(0)
    assert weights_on(tuned, tuned.day - 1) == weights_on(tuned, tuned.day) == {deployed}
    tuned.live(3)
    assert len(tuned.state.generations) == count
    assert tuned.tuner.history()[-1].unused == "paused or rolled back"
    controls.resume(tuned.state)
    assert len(weights_on(tuned.live(), tuned.day)) == 5


def test_a_small_sites_pause_outlasts_the_loss_of_the_state():
    site, lost = Site(users=50).live(5), State(1, "default")
    controls.pause(site.state)
    controls.adopt(lost, site.state.generations)
    assert lost.paused


def test_a_pause_keeps_a_planned_retreat(tuned):
    retreat, tuned.state.reason = tuned.state.deployed, f"{MOVED_BACK}: past the guardrail"
    controls.pause(tuned.state)
    tuned.advance(0)
    assert weights_on(tuned, tuned.day - 1) == {retreat}


def test_a_pause_after_the_loss_of_the_state_revises_only_today_and_tomorrow(tuned):
    lost, before = State(1, "default"), tuned.state.generations
    controls.adopt(lost, before)
    controls.pause(lost)
    assert lost.generations[:-2] == before[:-2]
    held = {arm.weights for generation in lost.generations[-2:] for arm in generation.arms[DEPLOYED:]}
    assert held == {before[-2].arms[DEPLOYED].weights}


def test_a_rollback_refuses_weights_that_were_withdrawn_later(tuned):
    state = tuned.state
    earlier, today = state.generations[-3:-1]
    state.generations[-2] = replace(today, arms=earlier.arms)
    controls.withdraw(state, Withdrawal(state.today, today.generation, DEPLOYED, {}))
    for _ in range(2):  # Also once a pause has written over the withdrawn arm.
        with pytest.raises(controls.Refused, match="withdrawn as harmful"):
            controls.roll_back(state, earlier.generation)
        controls.pause(state)
        assert state.deployed is None


def test_a_rollback_can_be_repeated_but_refuses_a_generation_that_was_written_over(tuned):
    today = tuned.state.generations[-2]
    for _ in range(2):
        controls.roll_back(tuned.state, today.generation)
        assert tuned.state.deployed == today.arms[DEPLOYED].weights
    controls.roll_back(tuned.state)
    with pytest.raises(controls.Refused, match="has replaced"):
        controls.roll_back(tuned.state, today.generation)


def test_a_rollback_restores_an_earlier_generation_or_the_configured_weights(tuned):
    earlier = next(g for g in tuned.state.generations if g.arms[DEPLOYED].weights)
    assert earlier.arms[DEPLOYED].weights != tuned.state.deployed
    controls.roll_back(tuned.state, earlier.generation)
    assert weights_on(tuned.live(), tuned.day) == {earlier.arms[DEPLOYED].weights}
    controls.roll_back(tuned.state)
    assert weights_on(tuned.live(), tuned.day) == {None}
    with pytest.raises(controls.Refused, match="choose 1 to 7"):
        controls.roll_back(tuned.state, 99)


def test_a_rollback_outlasts_the_loss_of_the_state(tuned):
    controls.roll_back(tuned.state)
    tuned.advance(0)
    tuned.tuner = Tuner(settings_with())
    assert controls.adopt(tuned.state, tuned.schedule.generations("default"))
    assert weights_on(tuned.live(2), tuned.day) == {None}
    controls.resume(tuned.state)
    assert tuned.live().published[-1].generation == 8


def test_proposals_reach_no_user_until_they_are_approved():
    site = Site(settings_with(propose_only=True)).live(3)
    assert site.published == []
    proposed = site.state.proposal.arms
    controls.approve(site.state)
    (generation,) = site.advance(0)
    assert (generation.generation, generation.start_day, generation.arms) == (1, site.day, proposed)
    with pytest.raises(controls.Refused):
        controls.approve(site.state)
