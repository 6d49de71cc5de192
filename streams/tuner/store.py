"""The tuner's memory in Redis: an entry for each user of the open days, and a state for each profile.

The processes hold nothing, so any number of them can run, and any can be killed.
"""

import asyncio
import hashlib
import math
import struct
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from rerank.tuning.entries import COHORTS, Entries, Place, unpack
from rerank.tuning.state import STATE_FORMAT, DayReport, State, from_json, to_json
from rerank.tuning.sums import DaySums
from schemas.settings import DEFAULT_PROFILE, Settings
from streams.errors import UserError
from streams.redis_link import RedisLink

# Closed days are deleted. This is for those that never close, such as one in the year 2099.
_ENTRY_SECONDS = 30 * 86_400
_SCAN = 5000
_HEADER = struct.Struct(">QI")

# The argument is a run of user, length and entry, since the client's cost is by the argument.
_KEEP_HIGHEST = f"""
local at = 1
while at <= #ARGV[1] do
    local user, entry
    user, entry, at = struct.unpack('>c8I4c0', ARGV[1], at)
    if redis.call('HSETNX', KEYS[1], user, entry) == 0 then
        local high, low = struct.unpack('>I4I4', entry)
        local old_high, old_low = struct.unpack('>I4I4', redis.call('HGET', KEYS[1], user))
        if high > old_high or high == old_high and low > old_low then
            redis.call('HSET', KEYS[1], user, entry)
        end
    end
end
redis.call('EXPIRE', KEYS[1], {_ENTRY_SECONDS})
"""

_COMPARE_AND_SET = """
if redis.sha1hex(redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
return 1
"""


class Store:
    def __init__(self, settings: Settings, link: RedisLink) -> None:
        self._prefix, self._user_cap = f"{settings.namespace}:tuning", settings.tuning.user_cap
        self._redis, self._persist = link.redis, link.persist

    async def load(self, profile: str) -> tuple[State, bytes]:
        """The state, and the text that `save` needs to tell whether it has changed since."""
        key = self._state_key(profile)
        text: bytes = await self._persist(lambda: self._redis.get(key)) or b""
        try:
            return from_json(text) if text else State(STATE_FORMAT, profile), text
        except ValueError as error:
            raise UserError(f"cannot read the tuner's state at {key}: {error}") from None

    async def save(self, state: State, loaded: bytes) -> bool:
        """False if someone else has saved since `loaded`."""
        digest = hashlib.sha1(loaded, usedforsecurity=False).hexdigest()
        arguments = (_COMPARE_AND_SET, 1, self._state_key(state.profile), digest, to_json(state))
        return bool(await self._persist(lambda: self._redis.eval(*arguments)))

    async def keep(self, entries: Entries) -> None:
        commands: list[tuple[Any, ...]] = []
        for place, users in entries.places.items():
            packed = b"".join(_HEADER.pack(user, len(entry)) + entry for user, entry in users.items())
            commands.append(("EVAL", _KEEP_HIGHEST, 1, self._key(place), packed))
        days = {(place.profile, place.day) for place in entries.places}
        await self._run([*commands, *(("SADD", self._days_key(profile), day) for profile, day in days)])

    async def open_days(self, profile: str, settled: int, newest: int) -> dict[int, int]:
        """The number of users of each day up to `newest`. Deletes the days up to `settled`."""
        listed = self._days_key(profile)
        days = sorted(map(int, await self._persist(lambda: self._redis.smembers(listed))))
        users = {}
        for day in days:
            keys = [self._key(Place(profile, day, cohort)) for cohort in range(COHORTS)]
            if day <= settled:
                await self._run([*(("UNLINK", key) for key in keys), ("SREM", listed, day)])
            elif day <= newest:
                users[day] = sum(await self._run(("HLEN", key) for key in keys))
        return users

    async def sums(self, profile: str, day: int, enough: float = math.inf) -> DaySums:
        """Holds one cohort in memory at a time. Each is a fair sample, so reading can stop at `enough`."""
        sums, users = DaySums(self._user_cap), 0
        for cohort in range(COHORTS):
            entries = await self._persist(self._reader(Place(profile, day, cohort)))
            for start in range(0, len(entries), _SCAN):
                sums.add(cohort, unpack(entries[start : start + _SCAN]))
                await asyncio.sleep(0)  # Heartbeats share the loop.
            if (users := users + len(entries)) >= enough:
                break
        return sums

    def _reader(self, place: Place) -> Callable[[], Awaitable[list[bytes]]]:
        async def read() -> list[bytes]:
            # A scan may name a user twice.
            users = {
                user: entry async for user, entry in self._redis.hscan_iter(self._key(place), count=_SCAN)
            }
            return list(users.values())

        return read

    async def _run(self, commands: Iterable[tuple[Any, ...]]) -> list[Any]:
        listed = list(commands)

        async def attempt() -> list[Any]:
            pipeline = self._redis.pipeline(transaction=False)
            for command in listed:
                pipeline.execute_command(*command)
            return list(await pipeline.execute())

        return await self._persist(attempt)

    # A profile's name is any text, so it comes last.
    def _key(self, place: Place) -> str:
        return f"{self._prefix}:users:{place.day}:{place.cohort}:{place.profile}"

    def _days_key(self, profile: str) -> str:
        return f"{self._prefix}:days:{profile}"

    def _state_key(self, profile: str) -> str:
        return f"{self._prefix}:state:{profile}"


async def read_state(settings: Settings, profile: str = DEFAULT_PROFILE) -> State:
    async with RedisLink.open(settings, patient=False) as link:
        state, _ = await Store(settings, link).load(profile)
    return state


async def read_history(settings: Settings, profile: str = DEFAULT_PROFILE) -> list[DayReport]:
    return (await read_state(settings, profile)).history
