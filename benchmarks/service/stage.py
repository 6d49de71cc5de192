"""One namespace on private servers, filled with a workload, and the processes that are measured on it."""

import asyncio
import logging
import sys
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
import orjson
import psutil
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from redis import Redis

from benchmarks.service.workload import HISTORY, Message, Workload, generation
from schemas.settings import TOPIC_KINDS, Settings
from streams.kafka.topics import ensure_topics
from streams.servers import Servers
from streams.servers.processes import Child

FEEDLOOM = "feedloom"
_PATIENCE_SECONDS = 600

logging.getLogger("aiokafka").setLevel(logging.CRITICAL)


class Rate(NamedTuple):
    per_cpu_second: float
    per_second: float
    peak_megabytes: float
    first_feed_seconds: float


class Stage:
    """`contender` is `FEEDLOOM` or one of the peers."""

    def __init__(
        self, servers: Servers, workload: Workload, contender: str, settings: Sequence[str] = ()
    ) -> None:
        self.servers, self.workload, self.contender = servers, workload, contender
        self.settings = Settings(namespace=f"bench-{uuid.uuid4().hex[:8]}", brokers=servers.brokers)
        self.redis = Redis.from_url(servers.redis)
        self._assignments = [f"namespace={self.settings.namespace}", "monitoring.port=0", *settings]
        self._folder = tempfile.TemporaryDirectory()
        self._children: list[Child] = []
        self._watcher = Consumer({"bootstrap.servers": servers.brokers, "group.id": "watcher"})

    def fill(self) -> None:
        asyncio.run(ensure_topics(self.settings))
        if self.contender == FEEDLOOM:
            self.produce([("params", b"generation", msgspec.json.encode(generation()))])
            if not self.workload.inline:
                self.produce(self.workload.catalog())
            histories = self.workload.histories(self.settings)
        else:
            ids = [f"item-{number * 701 % self.workload.items}" for number in range(HISTORY)]
            histories = [orjson.dumps({"seen": ids, "clicks": ids[:20]})]
        with self.redis.pipeline(transaction=False) as pipeline:
            for user in range(self.workload.users):
                key = f"{self.settings.namespace}:user:user-{user}"
                pipeline.set(key, histories[user % len(histories)], ex=86_400)
                if user % 1000 == 999:
                    pipeline.execute()
            pipeline.execute()

    def produce(self, messages: Iterable[Message]) -> None:
        producer = Producer({"bootstrap.servers": self.servers.brokers, "linger.ms": 20})
        for number, (kind, key, value) in enumerate(messages):
            producer.produce(self.settings.topic(kind), value, key)
            if number % 5000 == 4999:
                producer.flush()
        producer.flush()

    def start(self) -> Child:
        addresses = self.servers.brokers, self.servers.redis
        if self.contender == FEEDLOOM:
            command = ["streams", "worker", "--brokers", addresses[0], "--redis", addresses[1]]
            command += [part for assignment in self._assignments for part in ("--set", assignment)]
        else:
            command = ["benchmarks.service.peers", self.contender, *addresses]
            command += [self.settings.namespace, str(self.workload.items)]
        # One thread: idle BLAS threads spin, which would be counted against the peers.
        environment = {"PYTHONPATH": str(Path(__file__).parents[2]), "OPENBLAS_NUM_THREADS": "1"}
        log = Path(self._folder.name) / f"{len(self._children)}.log"
        self._children.append(Child([sys.executable, "-m", *command], log, environment))
        return self._children[-1]

    def feeds(self) -> int:
        partitions = range(self.settings.kafka.partitions)
        ends = (TopicPartition(self.settings.topic("feeds"), number, -1) for number in partitions)
        return sum(end.offset for end in self._watcher.offsets_for_times(list(ends), timeout=30))

    def wait_for(self, feeds: int) -> int:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while (found := self.feeds()) < feeds:
            for child in self._children:
                if child.process.poll() or time.monotonic() > deadline:
                    raise RuntimeError(f"{self.contender} stopped at {found} feeds: {child.output()[-2000:]}")
            time.sleep(0.05)
        return found

    def drain(self) -> Rate:
        """Work off the whole traffic as a backlog. The first tenth warms up and is not counted."""
        self.produce(self.workload.traffic())
        started = time.monotonic()
        process = psutil.Process(self.start().process.pid)
        self.wait_for(1)
        first_feed = time.monotonic() - started
        warm = self.wait_for(self.workload.lists // 10)
        cpu, wall = sum(process.cpu_times()[:2]), time.monotonic()
        done = self.wait_for(self.workload.lists) - warm
        cpu, wall = sum(process.cpu_times()[:2]) - cpu, time.monotonic() - wall
        return Rate(done / cpu, done / wall, peak_megabytes(process.pid), first_feed)

    def close(self) -> None:
        for child in self._children:
            child.kill()
        self._watcher.close()
        admin = AdminClient({"bootstrap.servers": self.servers.brokers})
        for deletion in admin.delete_topics([self.settings.topic(kind) for kind in TOPIC_KINDS]).values():
            deletion.result()
        self.redis.flushall()
        self._folder.cleanup()


@contextmanager
def staged(
    servers: Servers, workload: Workload, contender: str, settings: Sequence[str] = ()
) -> Iterator[Stage]:
    stage = Stage(servers, workload, contender, settings)
    try:
        stage.fill()
        yield stage
    finally:
        stage.close()


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1000
