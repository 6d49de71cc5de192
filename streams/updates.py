"""Keeps a worker's `World` current: the catalog, the generations and the model."""

import asyncio
import logging

from rerank.world import World
from schemas.decoding import BadRecord
from schemas.messages import Record
from streams.kafka.follower import Follower
from streams.kafka.sender import Sender
from streams.metrics import Metrics
from streams.models import ModelWatcher
from streams.outputs import Outputs
from streams.service import together
from streams.users import Users

_CLAIM_SECONDS = 10

log = logging.getLogger(__name__)


class Updates:
    def __init__(
        self, world: World, follower: Follower, users: Users, sender: Sender, metrics: Metrics
    ) -> None:
        self.held = asyncio.Lock()
        """Nothing changes while a batch holds it."""
        self._world = world
        self._settings = world.settings
        self._follower = follower
        self._users = users
        self._sender = sender
        self._metrics = metrics
        self._outputs = Outputs(world.settings)
        self._watcher: ModelWatcher | None = None

    async def load_model(self) -> None:
        if path := self._settings.model.path:
            self._watcher = await asyncio.to_thread(ModelWatcher, path)
            self._world.model = self._watcher.model

    async def catch_up(self) -> None:
        async for records in self._follower.catch_up():
            await self._apply(records)

    async def follow(self) -> None:
        await together(self._follow_model(), self._follow_topics())

    async def _follow_topics(self) -> None:
        async for records in self._follower.follow():
            await self._apply(records)

    async def _follow_model(self) -> None:
        while watcher := self._watcher:
            await asyncio.sleep(self._settings.model.check_seconds)
            refused = watcher.refused
            if await asyncio.to_thread(watcher.poll):
                async with self.held:
                    self._world.model = watcher.model
            self._metrics.refused_models.inc(watcher.refused - refused)

    async def _apply(self, records: list[Record]) -> None:
        kind = "params" if records[0].topic == self._settings.topic("params") else "items"
        async with self.held:
            bad = self._world.apply(kind, records)
        if bad:
            await self._report(bad)

    async def _report(self, bad: list[tuple[Record, BadRecord]]) -> None:
        """Every worker meets these at every start. Redis remembers how far each partition is reported."""
        redis, persist, last = self._users.redis, self._users.persist, bad[-1][0]
        marks = f"{self._settings.namespace}:reported"
        partition = f"{last.topic}:{self._follower.topics[last.topic].id}:{last.partition}"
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
