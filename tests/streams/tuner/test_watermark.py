"""How far event time has come, given what the workers and the tuners have committed."""

import json
from contextlib import aclosing

import pytest
from confluent_kafka import Consumer, TopicPartition

from schemas.settings import Settings
from streams.tuner.watermark import Around, slowest, watermark
from tests.support.broker import Broker

START = 1_700_000_000_000
BUSY = Around([900, 901, 902, 903], [])


@pytest.mark.parametrize(
    ("other", "time"),
    [
        pytest.param(Around([], []), 901, id="an empty partition"),
        pytest.param(Around([1, 2, 3, 4], []), 901, id="an idle partition"),
        pytest.param(Around([10**12], []), 902, id="a wild record that was read"),
        pytest.param(Around([1, 2, 3, 4], [5, 6, 7, 8, 9]), 5, id="a slow partition"),
        pytest.param(Around([], [5, 6, 7]), 6, id="an unread partition"),
        pytest.param(Around([1, 2, 3, 4], [10**12]), 3, id="a wild record that waits"),
        pytest.param(Around([800, 801, 802, 803], [0, 805]), 801, id="a record from 1970"),
    ],
)
def test_time_is_that_of_the_slowest_partition_with_work_left(other, time):
    assert slowest([BUSY, other]) == time


async def test_time_waits_for_the_workers_offsets_and_then_for_the_tuners(servers, namespace):
    broker = Broker(servers.brokers, namespace)
    for kind in ("candidates", "events", "rewards"):
        broker.create(kind, partitions=2)
    unscored = [{"item_id": "a"}]
    lists = [json.dumps({"request_id": n, "candidates": unscored, "ts": START + n}) for n in range(100)]
    broker.send("candidates", lists, partition=0)
    # The transaction's marker stays unread for ever, as it does in a real group.
    producer = broker.producer(transactional_id=namespace)
    producer.init_transactions(60)
    producer.begin_transaction()
    clicks = [json.dumps({"user_id": 1, "item_id": 1, "type": "click", "ts": START + n}) for n in range(50)]
    broker.send("events", clicks, producer, partition=1)
    producer.commit_transaction()

    def commit(group, kind, partition, offset):
        consumer = Consumer(broker.config | {"group.id": broker.name(group)})
        consumer.commit(offsets=[TopicPartition(broker.name(kind), partition, offset)], asynchronous=False)
        consumer.close()

    commit("workers", "candidates", 0, 100)
    commit("workers", "events", 1, 20)
    settings = Settings(namespace=namespace, brokers=servers.brokers)
    async with watermark(settings) as progress, aclosing(progress.times()) as times:
        assert [await anext(times) for _ in range(2)] == [None, START + 20]
        broker.send("rewards", [b"{}"], partition=0)
        commit("workers", "events", 1, 50)
        assert [await anext(times) for _ in range(2)] == [None, None]
        commit("tuners", "rewards", 0, 1)
        assert [await anext(times) for _ in range(2)] == [START + 20, START + 97]
