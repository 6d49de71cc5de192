"""The worker: gets ready, joins its group, and passes each batch through `streams.protocol`."""

import asyncio
import gc
import logging
import os

from rerank.warming import warm_up
from rerank.world import World
from schemas.messages import Record
from schemas.settings import Settings
from streams import health
from streams.bad_updates import Reporter
from streams.drafts import Batch
from streams.kafka import clients
from streams.kafka.agent import run_agent
from streams.kafka.follower import following
from streams.kafka.group import Group, joined, workers_group
from streams.kafka.sender import Sender
from streams.kafka.topics import ensure_topics, size_limits
from streams.metrics import Metrics
from streams.protocol import Processor
from streams.service import together
from streams.undeliverable import Undeliverable
from streams.updates import Updates
from streams.users import Users
from streams.vitals import Vitals, warn_of_weak_redis

log = logging.getLogger(__name__)


async def work(settings: Settings) -> None:
    """Runs until it is cancelled."""
    inputs = [settings.topic("candidates"), settings.topic("events")]
    followed = [settings.topic("items"), settings.topic("params")]
    outputs = [*map(settings.topic, ("feeds", "rewards", "dead-letters")), *settings.topics.replies]
    world = World(settings)
    metrics = Metrics(world)
    vitals = Vitals(settings.monitoring.stall_seconds, metrics)

    with health.serving(settings.monitoring, metrics.registry, vitals.probes):
        await ensure_topics(settings)
        async with (
            Users.open(settings) as store,
            clients.client(settings, outputs) as client,
            following(settings, followed) as follower,
        ):
            await warn_of_weak_redis(store)
            processor = Processor(world, store, await size_limits(settings, outputs))
            sender = Sender(client, settings.kafka.compression_type, Undeliverable(settings, metrics))
            updates = Updates(world, follower, Reporter(settings, store, sender, metrics), metrics)

            vitals.stage = "compiling kernels"
            await updates.load_model()
            await _compile(world)
            vitals.stage = "loading the catalog"
            await updates.catch_up()
            log.info("loaded the catalog", extra={"items": len(world.catalog)})
            _spare_the_collector()

            async def handle(records: list[Record], group: Group) -> Batch:
                async with updates.held:
                    return await processor.process(records, group)

            async with joined(settings, name := workers_group(settings), inputs) as group:
                await together(
                    run_agent(name, group, handle, sender, metrics.count),
                    updates.follow(),
                    vitals.watch(group, sender, store),
                )


async def _compile(world: World) -> None:
    try:
        await asyncio.to_thread(warm_up, world.settings, world.model)
    except asyncio.CancelledError:
        os._exit(0)  # The compiler cannot be interrupted, and no record has been taken yet.


def _spare_the_collector() -> None:
    """What exists now is never garbage, and a batch's objects die by their reference counts."""
    gc.freeze()
    gc.set_threshold(20_000)
