"""A connection to Redis, or to a cluster, that waits out an outage."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from schemas.settings import Settings
from streams.errors import UserError

Result = TypeVar("Result")
log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 3
_RETRY_SECONDS = 0.25
OUTAGES = (exceptions.RedisError, exceptions.RedisClusterException, OSError)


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


class RedisLink:
    def __init__(self, settings: Settings, patient: bool) -> None:
        self.redis: Any = None
        self.waiting = False
        self._patient = patient
        self._address = public_address(settings)

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings, patient: bool = True) -> AsyncIterator[Self]:
        """A patient link waits for Redis for as long as it takes; another gives up with a `UserError`."""
        link = cls(settings, patient)
        link.redis = await link.persist(lambda: open_redis(settings))
        try:
            yield link
        finally:
            with suppress(*OUTAGES):
                await asyncio.wait_for(link.redis.aclose(), 1)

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
