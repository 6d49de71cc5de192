import asyncio
from types import SimpleNamespace

import pytest
from aiokafka.partitioner import DefaultPartitioner
from hypothesis import given
from hypothesis import strategies as st

from streams.kafka import clients
from streams.kafka.partitioning import partition_of
from streams.kafka.sender import Sender


def output(topic, value, key=None, partition=None, headers=()):
    return SimpleNamespace(topic=topic, key=key, value=value, partition=partition, headers=headers)


async def send(settings, outputs, codec="none", divert=None):
    async with clients.client(settings, [settings.topic("feeds")]) as client:
        await asyncio.wait_for(Sender(client, codec, divert).send(outputs), 60)


@given(st.binary(max_size=70), st.integers(1, 1000))
def test_any_key_gets_the_partition_that_aiokafka_would_pick(key, count):
    assert partition_of(key, count) == DefaultPartitioner()(key, range(count), [])


async def test_keys_land_where_a_java_producer_puts_them(settings, broker):
    broker.create("feeds", 7)
    keys = [f"user-é{'x' * n}".encode() for n in range(40)]
    java_like = broker.producer(partitioner="murmur2_random")
    for key in keys:
        broker.send("feeds", [b"theirs"], java_like, key=key)
    await send(settings, [output(broker.name("feeds"), b"ours", key) for key in keys])

    assert len({(record.key(), record.partition()) for record in broker.read("feeds", 80)}) == 40


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
async def test_a_topic_with_a_small_limit_gets_every_output_in_order(settings, broker, codec):
    broker.create("feeds", max_message_bytes=2000)
    values = [str(7**n).encode() for n in range(300)]
    await send(
        settings, [output(broker.name("feeds"), value, headers=[("h", b"v")]) for value in values], codec
    )

    assert [(r.value(), r.headers()) for r in broker.read("feeds")] == [(v, [("h", b"v")]) for v in values]


async def test_what_can_never_be_delivered_is_diverted_with_its_cause(settings, broker):
    broker.create("feeds", max_message_bytes=2000)
    broker.create("spare")
    broker.create("keyed", cleanup_policy="compact")
    feeds = broker.name("feeds")
    outputs = [
        output(feeds, b"before"),
        output(feeds, b"x" * 3000, b"large"),
        output(feeds, b"", b"partition", partition=9),
        output(broker.name("absent"), b"", b"topic"),
        output(broker.name("keyed"), b"kept", b"key"),
        output(broker.name("keyed"), b""),
        output(feeds, b"after"),
    ]
    await send(settings, outputs, divert=lambda o, cause: output(broker.name("spare"), cause.encode(), o.key))

    assert [record.value() for record in broker.read("feeds")] == [b"before", b"after"]
    assert {record.key(): record.value() for record in broker.read("spare")} == {
        None: b"no_key",
        b"large": b"too_large",
        b"partition": b"no_such_partition",
        b"topic": b"no_such_partition",
    }
    assert [record.value() for record in broker.read("keyed")] == [b"kept"]
