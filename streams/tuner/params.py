"""Keeps `params` equal to the saved state. Saving comes first, so a crash in between loses nothing."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
from aiokafka import AIOKafkaProducer

from rerank.tuning.controls import adopt
from rerank.tuning.schedule import Schedule, decode_params
from rerank.tuning.state import State
from schemas.errors import BadRecord
from schemas.generations import Generation, Params
from schemas.settings import Settings
from streams.kafka import clients
from streams.kafka.follower import Follower, following
from streams.kafka.identity import Topic

_PROPOSING = ("tuning", b"propose")
"""A header on a profile's newest generation, so that the mode outlasts the loss of the state."""

log = logging.getLogger(__name__)


def params_key(params: Params) -> bytes:
    if isinstance(params, Generation):
        return f"generation/{params.generation}/{params.profile}".encode()
    return b"passthrough"


async def params_exist(settings: Settings) -> bool:
    async with clients.admin(settings) as admin:
        return settings.topic("params") in await admin.list_topics()


@asynccontextmanager
async def params_topic(settings: Settings) -> AsyncIterator["ParamsTopic"]:
    name = settings.topic("params")
    async with following(settings, [name]) as follower, clients.producer(settings) as producer:
        yield ParamsTopic(name, follower, producer)


class ParamsTopic:
    def __init__(self, name: str, follower: Follower, producer: AIOKafkaProducer) -> None:
        self.schedule = Schedule()
        """What a worker knows that has read everything."""
        self._name, self._follower, self._producer = name, follower, producer
        self._last_revision: dict[bytes | None, int] = {}
        """What compaction will keep, which is the last one written and not the highest."""
        self._proposing: dict[bytes | None, bool] = {}
        self._identity: dict[str, Topic] = {}

    async def catch_up(self) -> None:
        chunks = [records async for records in self._follower.catch_up()]
        if self._identity != self._follower.topics:
            self._identity, self._last_revision = self._follower.topics, {}
        for record in (record for records in chunks for record in records):
            self._last_revision.pop(record.key, None)
            with suppress(BadRecord):  # The workers report these.
                self.schedule.apply_record(record.key, record.value)
                if record.value and isinstance(params := decode_params(record.value), Generation):
                    self._last_revision[record.key] = params.revision
                    self._proposing[record.key] = _PROPOSING in (record.headers or ())

    def recover(self, state: State) -> bool:
        """Add to the state what only the topic holds. False if there is nothing."""
        published = self.schedule.generations(state.profile)
        proposing = bool(published) and self._proposing.get(params_key(published[-1]), False)
        return adopt(state, published, proposing=proposing)

    async def mirror(self, state: State) -> None:
        """Publish each generation that is absent, or that a slower tuner overwrote with an older revision."""
        for generation in state.generations:
            key = params_key(generation)
            new_mode = generation is state.generations[-1] and self._proposing.get(key) != state.propose_only
            if new_mode or self._last_revision.get(key, -1) < generation.revision:
                await self.send(generation, proposing=state.propose_only)
                fields = ("profile", "generation", "revision", "start_day")
                told = {field: getattr(generation, field) for field in fields}
                log.info("published a generation", extra=told | {"reason": state.reason})

    async def send(self, params: Params, *, proposing: bool = False) -> None:
        value, headers = msgspec.json.encode(params), [_PROPOSING] if proposing else []
        await self._producer.send_and_wait(self._name, value, params_key(params), headers=headers)
