"""A reward cut down to what the tuner needs, as a few bytes that any store can keep for each user and day."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from rerank.hashing import key
from schemas.generations import CONTROL
from schemas.rewards import REWARD_FORMAT, Reward
from schemas.settings.tuning import Tuning

COHORTS = 64
"""Users fall into fixed cohorts: the unit of storage, and of errors that last from day to day."""
NO_GENERATION = 0
VERSION_BYTES = 8
PRIOR_DAYS = 7

_encode = msgspec.msgpack.Encoder().encode


class UserDay(msgspec.Struct, array_like=True, gc=False):
    generation: int
    arm: int
    prior_days: int
    returned: bool
    impressions: int
    clicks: int
    interactions: int
    # The tables are learnt from control alone, so the other arms leave these empty.
    first: int
    last: int
    kinds: dict[int, tuple[int, int]]


_decode = msgspec.msgpack.Decoder(UserDay).decode


class Place(NamedTuple):
    profile: str
    day: int
    cohort: int


class Entries:
    """The highest version of each user's day: a big-endian version, then a `UserDay`."""

    def __init__(self, tuning: Tuning) -> None:
        self.places: dict[Place, dict[int, bytes]] = {}
        self._profiles, self._sampled_below = tuning.profiles, tuning.sample * 2**64

    def add(self, reward: Reward) -> None:
        """Raises `ValueError` for a reward that no worker could have written."""
        if reward.format > REWARD_FORMAT:
            raise ValueError(f"format {reward.format} is newer than this release reads")
        if reward.profile not in self._profiles or (user := key(reward.user_id)) > self._sampled_below:
            return
        entry = _pack(reward)
        users = self.places.setdefault(Place(reward.profile, reward.day, user % COHORTS), {})
        if entry > users.get(user, b""):
            users[user] = entry


def unpack(entries: Iterable[bytes]) -> list[UserDay]:
    return [_decode(entry[VERSION_BYTES:]) for entry in entries]


def _pack(reward: Reward) -> bytes:
    generation, arm = reward.generation or NO_GENERATION, reward.arm or CONTROL
    counts = (reward.impressions, reward.clicks, reward.interactions)
    numbers = [reward.day, generation, arm, reward.prior_days, *counts]
    day = UserDay(generation, arm, min(reward.prior_days, PRIOR_DAYS), reward.returned, *counts, 0, 0, {})
    if arm == CONTROL and reward.kinds:
        day.first = reward.first.kind if reward.first else 0
        day.last = reward.last.kind if reward.last else 0
        day.kinds = reward.kinds
        numbers += (
            day.first,
            day.last,
            *day.kinds,
            *(count for pair in day.kinds.values() for count in pair),
        )
    if min(numbers) < 0 or max(numbers) >= 2**62 or not 0 <= reward.version < 2**64:
        raise ValueError("a number is negative or too large")
    # Without a list the user had no arm, and saw nothing of ours. The version still outranks older ones.
    if not reward.lists:
        day.generation = -1
    return reward.version.to_bytes(VERSION_BYTES) + _encode(day)
