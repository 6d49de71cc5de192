import json
import random
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from rerank import Engine
from schemas.messages import Record
from tests.support.messages import DAY, HOUR, MINUTE, T, event, request, scored


def rewards(messages, settings=None, timestamp=None):
    """The highest version for each day and profile."""
    engine, newest = Engine(settings), {}
    for message in messages:
        kind = "candidates" if "candidates" in message else "events"
        record = Record(kind, 0, 0, timestamp or message["ts"], None, json.dumps(message).encode())
        for reward in engine.process(kind, record).rewards:
            before = newest.get((reward.day, reward.profile))
            assert before is None or before.version < reward.version
            newest[reward.day, reward.profile] = reward
    return [newest[key] for key in sorted(newest)]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
@pytest.mark.parametrize("seed", range(15))
def test_totals_equal_a_plain_count_in_any_order(seed, zone):
    """Over the seven days that Kafka keeps by default."""
    draw = random.Random(seed)
    starts = [T + draw.randrange(7 * DAY) for _ in range(4)]
    times = [draw.choice(starts) + draw.randrange(12) * 10 * MINUTE for _ in range(30)]
    messages = [
        draw.choice([request(scored("abc"), ts=ts), event(draw.choice(["click", "like"]), str(n), ts=ts)])
        for n, ts in enumerate(times)
        if ts < T + 7 * DAY
    ]
    days = {}
    for message in sorted(messages, key=lambda message: (message["ts"], message.get("item_id", ""))):
        date = datetime.fromtimestamp(message["ts"] / 1000, ZoneInfo(zone)).date()
        days.setdefault((date - datetime(1970, 1, 1).date()).days, []).append(message)

    found = rewards(messages, {"days": {"timezone": zone}})
    assert [reward.day for reward in found] == list(days)
    for reward, today in zip(found, days.values(), strict=True):
        clicks = [message["item_id"] for message in today if message.get("type") == "click"]
        assert reward.impressions == 3 * reward.lists == 3 * sum("candidates" in message for message in today)
        assert reward.clicks == len(clicks)
        assert reward.interactions == sum(message.get("type") == "like" for message in today)
        assert reward.visits == 1 + sum(b["ts"] - a["ts"] >= 30 * MINUTE for a, b in pairwise(today))
        assert [opened.item_id for opened in (reward.first, reward.last) if opened] == clicks[:1] + clicks[
            -1:
        ]
        assert reward.returned == (reward.day + 1 in days)
        assert reward.prior_days == sum(day < reward.day for day in days)


def test_repeated_ids_count_once_even_when_the_other_topic_is_read_far_ahead():
    listed, clicked = request(scored("ab")), event("click", "a", event_id="e")
    assert rewards([listed, event("click", "b", ts=T + 3 * DAY), listed])[0].impressions == 2
    assert rewards([clicked, request([], ts=T + 3 * DAY), clicked])[0].clicks == 1


def test_a_record_past_the_lateness_is_counted_as_late_and_nothing_else():
    (reward,) = rewards(
        [request(scored("ab")), event("click", "a", ts=T - 8 * DAY), request(scored("c"), ts=1)]
    )
    assert (reward.late, reward.clicks, reward.impressions, reward.visits) == (2, 0, 2, 1)


def test_a_late_record_stays_out_of_a_day_that_is_still_kept():
    lists = [request([]), request([], ts=T + 8 * DAY)]
    found = rewards([*lists, event("click", "a"), event("click", "b", ts=T + DAY)])
    assert [(reward.clicks, reward.late) for reward in found] == [(0, 0), (1, 0), (0, 1)]


def test_a_time_far_ahead_of_its_record_is_not_believed():
    (reward,) = rewards([event("click", "a", ts=T + 400 * DAY), request(scored("ab"))], timestamp=T)
    assert (reward.day, reward.clicks, reward.late) == (T // DAY, 1, 0)


def test_a_click_read_before_its_list_moves_to_that_lists_profile():
    found = rewards([event("click", "a"), request(scored("a"), profile="b")], {"profiles": {"b": {}}})
    assert [(r.profile, r.clicks, r.visits) for r in found] == [("b", 1, 1), ("default", 0, 0)]


def test_a_click_belongs_to_the_profile_of_the_request_that_it_names():
    lists = [request(scored("a"), profile="b", request_id="r"), request(scored("a"), ts=T + 1)]
    found = rewards([*lists, event("click", "a", request_id="r", ts=T + 2)], {"profiles": {"b": {}}})
    assert [(reward.profile, reward.clicks) for reward in found] == [("b", 1), ("default", 0)]


@pytest.mark.parametrize(("first", "second"), [("b", "default"), ("default", "b")])
def test_a_click_after_midnight_stays_with_the_profile_of_its_list(first, second):
    midnight = (T // DAY + 1) * DAY
    messages = [
        request(scored("a"), profile=first, request_id="r", ts=midnight - 5000),
        event("click", "a", request_id="r", ts=midnight + 3000),
        request(scored("a"), profile=second, ts=midnight + MINUTE),
    ]
    today = rewards(messages, {"profiles": {"b": {}}})[1:]
    assert {r.profile: (r.clicks, r.lists) for r in today} == {first: (1, 0), second: (0, 1)}


def test_a_click_that_names_no_list_goes_to_the_profile_last_used_even_yesterday():
    messages = [request(scored("a"), profile="b"), event("click", "a", ts=T + DAY)]
    assert [(r.profile, r.clicks) for r in rewards(messages, {"profiles": {"b": {}}})] == [("b", 0), ("b", 1)]


@pytest.mark.parametrize("trial", [{"length_seconds": 60}, {"length_seconds": 86_000}, {"timezone": "Japan"}])
def test_totals_go_on_after_a_change_of_calendar(trial):
    before, after = Engine({"days": trial}), Engine()
    before.rank(request(scored("a")))
    after.users = before.users
    clicked = json.dumps(event("click", "a", ts=T + MINUTE)).encode()
    reward = after.process("events", Record("events", 0, 0, T + MINUTE, None, clicked)).rewards[-1]
    assert (reward.day, reward.clicks, reward.late, reward.prior_days) == (T // DAY, 1, 0, 0)


def test_the_length_of_a_day_is_a_setting():
    found = rewards([request([]), request([], ts=T + HOUR)], {"days": {"length_seconds": 3600}})
    assert [(reward.day, reward.returned) for reward in found] == [(T // HOUR, True), (T // HOUR + 1, False)]
