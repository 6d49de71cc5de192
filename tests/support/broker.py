"""Kafka as a user's own programs see it: through librdkafka, which shares no code with feedloom."""

import asyncio
import time
import uuid

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

PATIENCE = 60
QUIET = {"log_level": 0, "reconnect.backoff.max.ms": 500}


def until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not so after {seconds} s"
        time.sleep(0.03)
    return result


async def eventually(condition, seconds=PATIENCE):
    return await asyncio.to_thread(until, condition, seconds)


class Broker:
    """Topics are named by what follows the namespace."""

    def __init__(self, address, namespace):
        self.namespace = namespace
        self.config = {"bootstrap.servers": address, **QUIET}
        self.admin = AdminClient(self.config)

    def name(self, kind):
        return f"{self.namespace}.{kind}"

    def create(self, kind, partitions=1, **config):
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        _finish(self.admin.create_topics([NewTopic(self.name(kind), partitions, 1, config=config)]))
        until(lambda: self.partitions(kind) == partitions)

    def delete(self, kind):
        _finish(self.admin.delete_topics([self.name(kind)]))
        until(lambda: not self.partitions(kind))

    def grow(self, kind, partitions):
        _finish(self.admin.create_partitions([NewPartitions(self.name(kind), partitions)]))
        until(lambda: self.partitions(kind) == partitions)

    def partitions(self, kind):
        topic = self.admin.list_topics(timeout=PATIENCE).topics.get(self.name(kind))
        return len(topic.partitions) if topic else 0

    def producer(self, **config):
        config = {key.replace("_", "."): value for key, value in config.items()}
        defaults = {"linger.ms": 0, "message.max.bytes": 20 << 20}
        return Producer(self.config | defaults | config)

    def send(self, kind, values, producer=None, **options):
        producer = self.producer() if producer is None else producer
        failures = []
        for value in values:
            producer.produce(
                self.name(kind), value, on_delivery=lambda e, _: e and failures.append(e), **options
            )
        assert not producer.flush(PATIENCE)
        assert not failures

    def reader(self, *kinds):
        return Reader(self, kinds)

    def read(self, kind, count=0):
        """All that the topic holds, once that is at least `count` records."""
        with self.reader(kind) as reader:
            return reader.take(count) + reader.rest()

    def committed(self, group="workers"):
        """The sum of the group's offsets."""
        (future,) = self.admin.list_consumer_group_offsets(
            [ConsumerGroupTopicPartitions(self.name(group))]
        ).values()
        try:
            return sum(max(0, at.offset) for at in future.result().topic_partitions)
        except KafkaException:  # No coordinator yet.
            return 0

    def lag(self, *kinds):
        """How many records of these topics the workers have not committed."""
        partitions = [
            TopicPartition(self.name(kind), n) for kind in kinds for n in range(self.partitions(kind))
        ]
        ends = self.admin.list_offsets(dict.fromkeys(partitions, OffsetSpec.latest()))
        return sum(end.result().offset for end in ends.values()) - self.committed()


class Reader:
    def __init__(self, broker, kinds):
        config = {"group.id": uuid.uuid4().hex, "enable.auto.commit": False, "fetch.wait.max.ms": 20}
        self._consumer = Consumer(
            broker.config | config | {"fetch.queue.backoff.ms": 10, "auto.offset.reset": "earliest"}
        )
        self._partitions = [(broker.name(kind), n) for kind in kinds for n in range(broker.partitions(kind))]
        self._consumer.assign([TopicPartition(*at, 0) for at in self._partitions])
        self._next = dict.fromkeys(self._partitions, 0)

    def poll(self, most=1000, seconds=0.02):
        records = [record for record in self._consumer.consume(most, seconds) if not record.error()]
        self._next.update({(record.topic(), record.partition()): record.offset() + 1 for record in records})
        return records

    def take(self, count):
        records, deadline = [], time.monotonic() + PATIENCE
        while len(records) < count:
            assert time.monotonic() < deadline, f"{len(records)} of {count} records came"
            records += self.poll(count - len(records))
        return records

    def ends(self):
        return {at: self._consumer.get_watermark_offsets(TopicPartition(*at))[1] for at in self._partitions}

    def rest(self):
        return self.take(sum(max(0, end - self._next[at]) for at, end in self.ends().items()))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._consumer.close()


def _finish(futures):
    for future in futures.values():
        future.result()
