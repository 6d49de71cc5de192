"""Sends the bad records of `items` and `params` to `dead-letters`, once for the whole group.

Every worker meets them at every start, so Redis remembers how far each partition is reported.
"""

import asyncio

from schemas.errors import BadRecord
from schemas.messages import Record
from schemas.settings import Settings
from streams.kafka.identity import Topic
from streams.kafka.sender import Sender
from streams.metrics import Metrics
from streams.outputs import Outputs
from streams.redis_link import RedisLink

_CLAIM_SECONDS = 10


class Reporter:
    def __init__(self, settings: Settings, link: RedisLink, sender: Sender, metrics: Metrics) -> None:
        self._settings = settings
        self._link = link
        self._sender = sender
        self._metrics = metrics
        self._outputs = Outputs(settings)

    async def report(self, bad: list[tuple[Record, BadRecord]], topic: Topic) -> None:
        """`bad` is from one partition."""
        redis, persist, last = self._link.redis, self._link.persist, bad[-1][0]
        marks = f"{self._settings.namespace}:reported"
        partition = f"{last.topic}:{topic.id}:{last.partition}"
        claim = f"{marks}:{partition}"

        async def reported() -> int:
            return int(await persist(lambda: redis.hget(marks, partition)) or -1)

        while await reported() < last.offset:
            if not await persist(lambda: redis.set(claim, 1, nx=True, ex=_CLAIM_SECONDS)):
                await asyncio.sleep(0.02)
                continue
            mark = await reported()
            if new := [(record, problem) for record, problem in bad if record.offset > mark]:
                await self._sender.send([self._outputs.dead_letter(*entry) for entry in new])
                self._metrics.count_dead_letters(problem.cause for _, problem in new)
                await persist(lambda: redis.hset(marks, partition, last.offset))
            await persist(lambda: redis.delete(claim))
