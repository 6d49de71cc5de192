import asyncio

import pytest

from schemas.settings import TOPIC_KINDS
from streams.errors import UserError
from streams.kafka.topics import ensure_topics, topic_configs


async def test_racing_workers_create_the_missing_topics_and_leave_the_rest_alone(settings, broker):
    broker.create("events", 2, max_message_bytes=5000)
    await asyncio.gather(ensure_topics(settings), ensure_topics(settings))

    configs = await topic_configs(settings, map(broker.name, TOPIC_KINDS))
    compacted = {kind for kind in TOPIC_KINDS if configs[broker.name(kind)]["cleanup.policy"] == "compact"}
    assert compacted == {"items", "params"}
    assert configs[broker.name("events")]["max.message.bytes"] == "5000"
    assert [broker.partitions(kind) for kind in ("candidates", "events", "params")] == [6, 2, 1]


async def test_a_topic_that_cannot_be_made_is_named_with_the_brokers_reason(settings):
    kafka = settings.kafka.model_copy(update={"replication_factor": 3})
    with pytest.raises(UserError, match=r"cannot create the topic .*feeds.*replication factor"):
        await ensure_topics(settings.model_copy(update={"kafka": kafka}), ["feeds"])
