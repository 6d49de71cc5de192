"""Users' values in Redis: read a batch, and write it by compare-and-set."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from redis.asyncio import RedisCluster

from schemas.settings import Settings
from streams.redis_link import RedisLink
from streams.user_values import HEAD_BYTES

log = logging.getLogger(__name__)

_SET_ASIDE_SECONDS = 30 * 86_400

# Each argument is the expected head's length (one byte), that head, a ten-digit TTL and the value:
# the client's cost is by the argument. Returns the numbers of the keys that were not written,
# negated for a key that holds no string.
_COMPARE_AND_SET = f"""
local refused = {{}}
for i, key in ipairs(KEYS) do
    local write, head = ARGV[i], redis.pcall('GETRANGE', key, 0, {HEAD_BYTES - 1})
    local size = write:byte(1)
    if type(head) ~= 'string' then
        if not head.err:find('WRONGTYPE') then return head end
        refused[#refused + 1] = -i
    elseif head == write:sub(2, size + 1) then
        redis.call('SET', key, write:sub(size + 12), 'EX', tonumber(write:sub(size + 2, size + 11)))
    else
        refused[#refused + 1] = i
    end
end
return refused
"""


class Write(NamedTuple):
    key: bytes
    before: bytes | None
    after: bytes
    ttl_seconds: int


class Users(RedisLink):
    def __init__(self, settings: Settings, patient: bool) -> None:
        super().__init__(settings, patient)
        self._namespace = settings.namespace

    def key(self, user_id: str) -> bytes:
        return f"{self._namespace}:user:{user_id}".encode()

    def anonymous_key(self, request_id: str) -> bytes:
        return f"{self._namespace}:anonymous:{request_id}".encode()

    async def read(self, keys: Sequence[bytes]) -> list[bytes | None]:
        read = self.redis.mget_nonatomic if isinstance(self.redis, RedisCluster) else self.redis.mget
        values: list[bytes | None] = await self.persist(lambda: read(keys))
        return values

    async def write(self, writes: Sequence[Write]) -> set[bytes]:
        """Returns the keys whose value was not the expected one, as after a write whose reply was lost."""
        if not writes:
            return set()
        refused = await self.persist(lambda: self._compare_and_set(writes))
        for number in refused:
            if number < 0:
                key = writes[-number - 1].key
                await self.persist(lambda: self._clear_foreign(key))  # noqa: B023
        return {writes[abs(number) - 1].key for number in refused}

    async def set_aside(self, key: bytes, value: bytes) -> None:
        aside = self.aside_key(key)
        await self.persist(lambda: self.redis.set(aside, value, ex=_SET_ASIDE_SECONDS))
        log.error("set aside an unreadable value", extra={"key": key.decode(), "now_at": aside.decode()})

    @staticmethod
    def aside_key(key: bytes) -> bytes:
        return key.replace(b":", b":unreadable:", 1)

    async def _compare_and_set(self, writes: Sequence[Write]) -> list[int]:
        keys, arguments = [], []
        for key, before, after, ttl_seconds in writes:
            head = before[:HEAD_BYTES] if before else b""
            keys.append(key)
            arguments.append(b"%c%b%010d%b" % (len(head), head, ttl_seconds, after))
        if not isinstance(self.redis, RedisCluster):
            refused: list[int] = await self.redis.eval(_COMPARE_AND_SET, len(keys), *keys, *arguments)
            return refused
        pipeline = self.redis.pipeline()
        for key, argument in zip(keys, arguments, strict=True):
            pipeline.execute_command("EVAL", _COMPARE_AND_SET, 1, key, argument)
        return [number * reply[0] for number, reply in enumerate(await pipeline.execute(), 1) if reply]

    async def _clear_foreign(self, key: bytes) -> None:
        if await self.redis.type(key) not in (b"string", b"none"):
            await self.set_aside(key, await self.redis.dump(key))
            await self.redis.delete(key)
