"""Producers that agree on nothing: not the partitioner, the key, the codec or the use of transactions."""

import random
import uuid

from tests.faults.traffic import ITEMS, START, catalog, list_value

_STYLES = {
    "candidates": [("murmur2_random", codec) for codec in ("none", "gzip", "zstd")],
    "events": [("consistent_random", codec) for codec in ("snappy", "lz4")],
}


class Producers:
    def __init__(self, broker, seed=0):
        self._broker = broker
        self._random = random.Random(seed)
        self._failures = []
        common = {"linger_ms": 5, "enable_idempotence": True, "topic_metadata_refresh_interval_ms": 1000}
        self._producers = {
            kind: [
                broker.producer(partitioner=name, compression_type=codec, **common) for name, codec in styles
            ]
            for kind, styles in _STYLES.items()
        }

    def send_catalog(self):
        producer = self._broker.producer(linger_ms=5)
        for number, value in zip(range(ITEMS), catalog(), strict=True):
            producer.produce(self._broker.name("items"), value, f"i{number}")
        assert not producer.flush(60)

    def send(self, inputs, **options):
        for kind, key, value, ts in inputs:
            producer = self._random.choice(self._producers[kind])
            key = key if self._random.random() < 0.8 else None
            producer.produce(
                self._broker.name(kind), value, key, timestamp=ts, on_delivery=self._note, **options
            )
            producer.poll(0)

    def abort_some_lists(self):
        producer = self._broker.producer(transactional_id=uuid.uuid4().hex)
        producer.init_transactions()
        producer.begin_transaction()
        values = [list_value(f"aborted-{n}", "ghost", START, n) for n in range(20)]
        self._broker.send("candidates", values, producer)
        producer.abort_transaction()

    def flush(self):
        for producers in self._producers.values():
            assert not any(producer.flush(120) for producer in producers)
        assert not self._failures

    def _note(self, error, _):
        if error:
            self._failures.append(error)
