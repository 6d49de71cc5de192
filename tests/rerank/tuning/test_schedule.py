"""Arms as workers deal them, and the stored forms of `params` and of the tuner's state."""

from collections import Counter
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from rerank.tuning.schedule import UNTUNED, Schedule
from rerank.tuning.state import from_json
from schemas.errors import BadRecord
from schemas.generations import Arm, Generation, KindRates, Weights
from tests.support.tuning import Site

STORED = Path(__file__).parents[2] / "stored"
WEIGHTS = Weights(0.2, 1.0, 1.0, 0.5, 0.7)
ARMS = [Arm(0.1), Arm(0.6, WEIGHTS), Arm(0.15, WEIGHTS), Arm(0.15, WEIGHTS)]
FIRST = Generation(1, "default", 1, 10, ARMS, explores_until=16)


def schedule_of(*generations):
    schedule = Schedule()
    for generation in generations:
        schedule.apply_record(None, msgspec.json.encode(generation))
    return schedule


def arms_on(schedule, day):
    return [schedule.assign("default", f"u{user}", day)[1] for user in range(10_000)]


def test_control_keeps_its_users_and_the_others_are_dealt_anew_in_their_shares():
    schedule = schedule_of(replace(FIRST, generation=2, start_day=11), FIRST)
    assert schedule.assign("default", "u", 9) is None
    pairs = Counter(zip(arms_on(schedule, 10), arms_on(schedule, 11), strict=True))
    assert not any((before == 0) != (after == 0) for before, after in pairs)
    for (before, after), count in pairs.items():
        expected = 1000 if before == 0 else 10_000 * ARMS[before].share * ARMS[after].share / 0.9
        assert abs(count - expected) < 4 * expected**0.5


def test_exploring_ends_by_itself_when_no_generation_follows():
    assert set(arms_on(schedule_of(FIRST), 16)) == {0, 1, 2, 3}
    assert set(arms_on(schedule_of(FIRST), 17)) == {0, 1}


def test_the_highest_revision_wins_in_any_order():
    revised = replace(FIRST, revision=1, arms=[*ARMS[:3], replace(ARMS[3], withdrawn=True)])
    for order in ((FIRST, revised), (revised, FIRST)):
        assert schedule_of(*order).treatment("default", 1, 3) is UNTUNED
        assert schedule_of(*order).treatment("default", 1, 2).weights == WEIGHTS


@pytest.mark.parametrize(
    "change",
    [
        {"format": 2},
        {"arms": []},
        {"arms": [Arm(2.0), Arm(-1.0)]},
        {"arms": [Arm(0.5), Arm(0.5, replace(WEIGHTS, theta=1.5))]},
        {"arms": [Arm(0.5), Arm(0.5, replace(WEIGHTS, novelty=1e300))]},
        {"kinds": [KindRates(2**70, 0, 0, 0)]},
        {"generation": 2**70},
        {"generation": 2**31 - 1},
    ],
)
def test_an_unusable_generation_is_refused(change):
    with pytest.raises(BadRecord, match="invalid_params"):
        schedule_of(replace(FIRST, **change))


def test_stored_params_deal_the_same_arms():
    schedule = Schedule()
    for line in (STORED / "params.jsonl").read_bytes().splitlines():
        schedule.apply_record(None, line)
    assert schedule.passthrough
    assert [schedule.assign("default", f"u{user}", 20_001)[1] for user in range(12)] == [
        3,
        2,
        1,
        1,
        1,
        1,
        1,
        3,
        2,
        1,
        2,
        1,
    ]
    assert schedule.treatment("default", 1, 1).weights == WEIGHTS
    assert schedule.treatment("default", 1, 1).table.tolist() == [(7, 0.02, -0.01, 0.004)]
    assert schedule.treatment("default", 1, 3) is UNTUNED


def test_a_stored_state_goes_on_tuning():
    site, text = Site(), (STORED / "tuner-state.json").read_bytes()
    site.tuner.states["default"] = from_json(text)
    site.day = site.state.today + 1
    site.advance(0)
    assert site.live(3).published[-1].generation == 7
    assert site.state.pools["retention"].days == 2
    with pytest.raises(ValueError, match="format 2 is newer"):
        from_json(b'{"format": 2, "shape": "unknown"}')
