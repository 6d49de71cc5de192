"""What operators are told about a state."""

import pytest

from rerank.tuning import controls
from rerank.tuning.clock import Clock
from schemas.generations import Arm, Generation
from streams.tuner import views
from tests.support.tuning import Site, settings_with


def test_the_setting_to_propose_shows_after_an_approval_and_a_resume():
    state = Site(settings_with(propose_only=True)).live().state
    for control in (controls.approve, controls.resume):
        control(state)
        assert views.status(state).startswith("default: proposing only")


def test_new_settings_end_the_pooled_verdict():
    state = Site().live(4).state
    assert "Retention: undecided" in views.history(state)
    Clock(state, settings_with(arms=6))
    assert "Retention:" not in views.history(state)


@pytest.mark.parametrize("day", [10**9, -(10**9), 10**30])
def test_a_day_outside_the_calendar_is_shown_by_its_number(day):
    state = Site().live().state
    controls.adopt(state, [Generation(1, "default", 5, day, [Arm(1.0)])])
    assert f"latest generation: 5, from day {day}" in views.status(state)
