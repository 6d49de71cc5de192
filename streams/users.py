"""Users' values in Redis: read a batch, write it by compare-and-set, and wait out an outage."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from schemas.settings import Settings
from streams.errors import UserError
from streams.user_values import HEAD_BYTES

Result = TypeVar("Result")
log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 3
_RETRY_SECONDS = 0.25
_SET_ASIDE_SECONDS = 30 * 86_400
OUTAGES = (exceptions.RedisError, exceptions.RedisClusterException, OSError)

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


def public_address(settings: Settings) -> str:
    """The Redis URL with no credentials, which a query can also hold."""
    scheme, rest = re.findall(r"^(\w+://)?(.*)", settings.redis.get_secret_value(), re.DOTALL)[0]
    credentials, _, address = rest.rpartition("@")
    address, query, _ = address.partition("?")
    if "?" in credentials:
        return f"{scheme}***"
    return f"{scheme}{'***@' if credentials else ''}{address}{'?***' if query else ''}"


async def open_redis(settings: Settings) -> Any:
    """A client for the server or cluster at the configured URL. Other failures are Redis's own errors."""
    url = settings.redis.get_secret_value()
    options: dict[str, Any] = {
        "socket_timeout": _TIMEOUT_SECONDS,
        "socket_connect_timeout": _TIMEOUT_SECONDS,
        "retry": Retry(NoBackoff(), 0),
    }
    try:
        _ = urlsplit(url).port
        client = Redis.from_url(url, **options)
    except ValueError:
        raise UserError("the Redis address is not a URL such as redis://:password@host:6379/0") from None
    try:
        await client.ping()
        with suppress(exceptions.ResponseError):  # Some hosted servers refuse INFO.
            if (await client.info("cluster")).get("cluster_enabled"):
                await client.aclose()
                return await RedisCluster.from_url(url, **options)
    except BaseException as error:
        await client.aclose()
        if isinstance(error, exceptions.AuthenticationError):
            raise UserError(f"Redis at {public_address(settings)} refused the password") from None
        if isinstance(error, TypeError):
            raise UserError(f"the Redis URL has an option that the client does not know: {error}") from None
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise UserError(f"Redis at {public_address(settings)} is not trusted: {error}") from None
        raise
    return client


@asynccontextmanager
async def connected(settings: Settings, patient: bool = True) -> AsyncIterator["Users"]:
    """A patient store waits for Redis for as long as it takes; another gives up with a `UserError`."""
    users = Users(settings, patient)
    users.redis = await users.persist(lambda: open_redis(settings))
    try:
        yield users
    finally:
        with suppress(*OUTAGES):
            await asyncio.wait_for(users.redis.aclose(), 1)


class Users:
    def __init__(self, settings: Settings, patient: bool) -> None:
        self.redis: Any = None
        self.waiting = False
        self._patient = patient
        self._address = public_address(settings)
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

    async def persist(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        while True:
            try:
                result = await attempt()
            except OUTAGES as error:
                if not self._patient:
                    raise UserError(f"cannot use Redis at {self._address}: {error}") from None
                if not self.waiting:
                    log.warning("waiting for Redis", extra={"redis": self._address, "error": str(error)})
                self.waiting = True
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                if self.waiting:
                    log.info("Redis answers again")
                self.waiting = False
                return result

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
