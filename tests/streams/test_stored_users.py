"""Samples of released formats. They are never written again: later code must open them as they are."""

import json
from pathlib import Path

import msgspec
import pytest
import zstandard
from xxhash import xxh3_64_digest

from rerank import Engine
from rerank.rewards import reward_of
from schemas.rewards import Opened, Reward
from streams import user_values
from tests.support.messages import DAY, T, event, ids, request, scored

STORED = Path(__file__).parents[1] / "stored"


def test_a_user_of_format_1_keeps_every_memory():
    """This user was served a and then b, clicked a and hid c."""
    value = user_values.load((STORED / "user-1.bin").read_bytes())
    assert [(entry.source, entry.offset) for entry in value.pending] == [(0, 0), (0, 1), (1, 0), (1, 1)]
    engine = Engine()
    engine.users["u"] = value.user
    engine.observe(event("click", "a", event_id="e1"))
    for name, page in ("first", ["a"]), ("second", ["b"]):
        assert ids(engine.rank(request(scored("abcd"), request_id=name, k=1))) == page
    reward = json.loads(msgspec.json.encode(reward_of("u", value.user.tallies[0])))
    assert json.loads((STORED / "reward-1.json").read_text()).items() <= reward.items()
    assert ids(engine.rank(request(scored("abcd")))) == ["d", "a", "b"]


def test_a_user_of_format_1_keeps_inline_items_and_a_guessed_profile():
    """This user was served an inline item a by acme, and on the next day liked something of no known list."""
    rules = {"limit": {"authors": {"per": "author", "at_most": 1, "within": 2}}}
    engine = Engine({"memory": {"seen_on": "impression"}, "profiles": {"p": {"rules": rules}}})
    user = engine.users["u"] = user_values.load((STORED / "user-1-impressions.bin").read_bytes()).user
    engine.observe(event("impression", "a", ts=T + DAY))
    listed = request(scored("bc", author={"b": "acme", "c": "other"}.get), ts=T + DAY, k=1, profile="p")
    assert ids(engine.rank(listed)) == ["c"]
    assert [(tally.profile, tally.interactions) for tally in user.tallies] == [("default", 0), ("p", 1)]


def test_a_reward_of_format_1_is_read():
    reward = msgspec.json.decode((STORED / "reward-1.json").read_bytes(), type=Reward)
    assert (reward.day, reward.lists, reward.impressions, reward.clicks) == (T // DAY, 2, 2, 1)
    assert reward.first == Opened(T, "a", *reward.kinds)


@pytest.mark.parametrize("body", [b"not compressed", zstandard.compress(b"\xc1")])
def test_a_value_that_does_not_decode_is_unreadable_even_with_a_right_checksum(body):
    with pytest.raises(user_values.Unreadable):
        user_values.load(b"\xfe\xed\x01" + xxh3_64_digest(body) + body)
