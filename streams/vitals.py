"""Whether a worker is alive and ready, and whether its Redis can keep the promise."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Any

from streams.kafka.group import Group
from streams.kafka.sender import Sender
from streams.metrics import Metrics
from streams.redis_link import OUTAGES, RedisLink

log = logging.getLogger(__name__)


class Vitals:
    """The probes are called from another thread, so they only read attributes."""

    def __init__(self, stall_seconds: float, metrics: Metrics) -> None:
        self.stage: str | None = "connecting"
        """What is left to do before joining."""
        self.probes = {"/livez": self.why_dead, "/readyz": self.why_unready}
        self._stall_seconds = stall_seconds
        self._metrics = metrics
        self._excused_at = 0.0
        self._waiting_for: dict[str, bool] = {}
        self._group: Group | None = None

    def why_dead(self) -> str | None:
        if not self._group:
            return None
        still = time.monotonic() - max(self._group.polled_at, self._excused_at)
        return f"no progress for {still:.0f} s" if still > self._stall_seconds else None

    def why_unready(self) -> str | None:
        if self.stage:
            return self.stage
        for server, waiting in self._waiting_for.items():
            if waiting:
                return f"waiting for {server}"
        return None if self._group and self._group.member and self._group.proven else "joining the group"

    async def watch(self, group: Group, sender: Sender, link: RedisLink) -> None:
        self._group = group
        while True:
            # An idle worker asks nothing of Redis, and a full Redis still answers a ping.
            answers = await _answers(link.redis)
            self._waiting_for = {
                "redis": link.waiting or not answers,
                "kafka": group.outage.active or sender.outage.active,
            }
            self.stage = None
            if any(self._waiting_for.values()):
                self._excused_at = time.monotonic()
            self._metrics.take_readings(group.lag(), self._waiting_for)
            await asyncio.sleep(0.5)


async def _answers(redis: Any) -> bool:
    with suppress(*OUTAGES):
        return bool(await redis.ping())
    return False


async def warn_of_weak_redis(link: RedisLink) -> None:
    """Reads INFO, as hosted servers often refuse CONFIG. In a cluster, one node speaks for all."""
    try:
        info = await link.redis.info()
    except OUTAGES as error:
        log.warning("cannot check Redis for persistence and eviction", extra={"cause": str(error)})
        return
    if not info.get("aof_enabled"):
        log.warning("Redis keeps no append-only file, so its restart loses state; set appendonly yes")
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        log.warning(f"Redis may evict users under {policy}; set maxmemory-policy noeviction")
