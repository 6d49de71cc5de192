"""Creates the topics that are missing, and reads their limits."""

import asyncio
from collections.abc import Iterable

from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, for_code

from schemas.settings import TOPIC_KINDS, Settings
from streams.errors import UserError
from streams.kafka import clients
from streams.kafka.identity import identify

COMPACTED = ("items", "params")
_FRAMING_BYTES = 2048


async def ensure_topics(settings: Settings, kinds: Iterable[str] = TOPIC_KINDS) -> None:
    """Returns once all the topics can be used. Those that exist are left as they are."""
    wanted = {settings.topic(kind): kind for kind in kinds}
    async with clients.admin(settings) as admin:
        existing = set(await admin.list_topics())
        if wanted.keys() <= existing:
            return
        brokers = len((await admin.describe_cluster())["brokers"])
        missing = [
            _new_topic(settings, kind, brokers) for name, kind in wanted.items() if name not in existing
        ]
        for name, code, reason in (await admin.create_topics(missing)).topic_errors:
            if code not in (0, TopicAlreadyExistsError.errno):
                raise UserError(f"cannot create the topic {name}: {reason or for_code(code).message}")
    async with clients.client(settings, list(wanted)) as client:
        while len(await identify(client, wanted)) < len(wanted):
            await asyncio.sleep(0.05)


async def topic_configs(settings: Settings, names: Iterable[str]) -> dict[str, dict[str, str]]:
    """The configuration of each named topic that exists and that this client may describe."""
    async with clients.admin(settings) as admin:
        (response,) = await admin.describe_configs(
            [ConfigResource(ConfigResourceType.TOPIC, name) for name in set(names)]
        )
    return {
        name: {key: value for key, value, *_ in entries}
        for code, _, _, name, entries in response.resources
        if not code
    }


async def size_limits(settings: Settings, names: Iterable[str]) -> dict[str, int]:
    """The largest value that each topic takes, with room left for a key and headers."""
    configs = await topic_configs(settings, names)
    limits = {name: int(config.get("max.message.bytes") or 0) for name, config in configs.items()}
    return {name: max(limit - _FRAMING_BYTES, limit // 2) for name, limit in limits.items() if limit}


def _new_topic(settings: Settings, kind: str, brokers: int) -> NewTopic:
    kafka = settings.kafka
    replicas = kafka.replication_factor or min(3, brokers)
    config = {
        "cleanup.policy": "compact" if kind in COMPACTED else "delete",
        "min.insync.replicas": str(max(1, replicas - 1)),
        # A dead letter is a whole input record with more headers.
        "max.message.bytes": str(kafka.message_max_bytes + (16 << 10) * (kind == "dead-letters")),
    }
    # Generations must be read in the order they were written.
    partitions = 1 if kind in ("params", "dead-letters") else kafka.partitions
    return NewTopic(settings.topic(kind), partitions, replicas, topic_configs=config)
