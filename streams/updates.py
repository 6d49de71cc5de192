"""Keeps a worker's `World` current: the catalog, the generations and the model."""

import asyncio

from rerank.world import World
from schemas.messages import Record
from streams.bad_updates import Reporter
from streams.kafka.follower import Follower
from streams.metrics import Metrics
from streams.models import ModelWatcher
from streams.service import together


class Updates:
    def __init__(self, world: World, follower: Follower, reporter: Reporter, metrics: Metrics) -> None:
        self.held = asyncio.Lock()
        """Nothing changes while a batch holds it."""
        self._world = world
        self._settings = world.settings
        self._follower = follower
        self._reporter = reporter
        self._metrics = metrics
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
            await self._reporter.report(bad, self._follower.topics[records[0].topic])
