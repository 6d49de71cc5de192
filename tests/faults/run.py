"""Three workers under load on a private Kafka and Redis, through one fault after another.

python -m tests.faults.run --records 1000000 --faults 50
"""

import argparse
import random
import signal
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import orjson
import redis

from streams.servers import KafkaServer, RedisServer
from tests.faults.producers import Producers
from tests.faults.proxy import LossyProxy
from tests.faults.traffic import DAY, Traffic
from tests.faults.verifier import OUTPUTS, Verifier
from tests.support.broker import Broker, until
from tests.support.workers import WorkerProcess

NAMESPACE = "faults"
MOST_UNANSWERED = 5000
FAULTS = {
    "kill": "kill -9 of a worker, then a join",
    "terminate": "SIGTERM of a worker, then a join",
    "freeze": "a worker frozen past its session, then resumed",
    "restart_broker": "a broker restart, with SIGTERM of a worker while it is down",
    "restart_redis": "kill -9 of Redis, then a restart",
    "fill_redis": "Redis full",
    "lose_reply": "a Redis reply lost after the write",
    "disagree": "an aborted transaction, and a partition added",
}


class Run(ExitStack):
    """Each fault's method returns the moment from which feeds are owed again."""

    def __init__(self, directory, seed, rate, session_ms):
        super().__init__()
        self.traffic = Traffic(seed)
        self.verifier = Verifier(self.traffic)
        self.recoveries = defaultdict(list)
        self.exits = []
        self._directory, self._rate, self._session_ms = directory, rate, session_ms
        self._random = random.Random(seed)
        self._drawing = threading.Lock()
        self._load_over, self._over = threading.Event(), threading.Event()

    def play(self, records, faults):
        """Goes on until both counts are reached, and returns the violations."""
        self._start()
        threads = self.enter_context(ThreadPoolExecutor(2))
        self.callback(self._over.set)
        self.callback(self._load_over.set)
        load, collector = threads.submit(self._send_load), threads.submit(self._collect)
        plan = []
        while sum(map(len, self.recoveries.values())) < faults or self.traffic.drawn < records:
            plan = plan or self._random.sample(list(FAULTS), len(FAULTS))
            due = records * sum(map(len, self.recoveries.values())) // (faults - 1)
            until(lambda due=due: self.traffic.drawn >= min(due, records))
            owed_from = getattr(self, fault := plan.pop())()
            self._probe()
            self.recoveries[fault].append(time.monotonic() - owed_from)
            print(f"{self.traffic.drawn:>9,} {fault}: {self.recoveries[fault][-1]:.1f} s", file=sys.stderr)
            self._top_up()
            assert not load.done(), load.result()
            assert not collector.done(), collector.result()
        self._load_over.set()
        load.result()
        self._probe()
        self.producers.flush()
        with suppress(AssertionError):  # What is still missing then is a violation.
            until(lambda: not self.broker.lag("candidates", "events"))
        assert all(worker.process.poll() is None for worker in self.workers)
        self._over.set()
        collector.result()
        return self.verifier.violations()

    def kill(self):
        self._take_worker().kill()
        return time.monotonic()

    def terminate(self):
        self.exits.append(self._take_worker().terminate())
        return time.monotonic() - self.exits[-1]

    def freeze(self):
        frozen = self._take_worker()
        frozen.process.send_signal(signal.SIGSTOP)
        self._probe()  # It is answered only once the others have taken over.
        frozen.process.send_signal(signal.SIGCONT)
        self.workers.append(frozen)
        return time.monotonic()

    def restart_broker(self):
        leaving = self._take_worker()
        with ExitStack() as outage:
            if self._random.random() < 0.5:
                self.kafka.kill()
            else:
                # An idempotent librdkafka producer can wedge for good when its only broker shuts down.
                outage.enter_context(self._drawing)
                self.producers.flush()
                self.producers = Producers(self.broker)
                self.kafka.stop()
            self.exits.append(leaving.terminate())
            self.kafka.start()
        return time.monotonic()

    def restart_redis(self):
        self.redis.kill()
        time.sleep(1)
        self.redis.start()
        return time.monotonic()

    def fill_redis(self):
        with redis.Redis.from_url(self.redis.url) as client:
            client.config_set("maxmemory", 1)
            time.sleep(1)
            client.config_set("maxmemory", 0)
        return time.monotonic()

    def lose_reply(self):
        lost = self.proxy.lost
        self.proxy.lose_next_reply()
        until(lambda: self.proxy.lost > lost)
        return time.monotonic()

    def disagree(self):
        self.producers.abort_some_lists()
        self.broker.grow("events", self.broker.partitions("events") + 1)
        return time.monotonic()

    def _start(self):
        # A restarted broker forgets producers whose records look old, and then stores their retries twice.
        self.kafka = self.enter_context(KafkaServer({"producer.id.expiration.ms": 20 * DAY}))
        self.redis = self.enter_context(RedisServer(["--appendfsync", "always"]))
        self.proxy = self.enter_context(LossyProxy(self.redis.port))
        self.broker = Broker(self.kafka.brokers, NAMESPACE)
        self.broker.create("candidates", 6)
        self.broker.create("events", 4)
        self.broker.create("items", 2, cleanup_policy="compact")
        self.producers = Producers(self.broker)
        self.producers.send_catalog()
        self.workers = [self._new_worker().ready()]  # Alone, in case it has kernels to compile.
        self._top_up()

    def _new_worker(self):
        settings = {"kafka.session.timeout.ms": self._session_ms}
        worker = WorkerProcess(self._directory, self.kafka.brokers, self.proxy.url, NAMESPACE, settings)
        return self.enter_context(worker)

    def _top_up(self):
        self.workers += [self._new_worker() for _ in range(3 - len(self.workers))]

    def _take_worker(self):
        for worker in self.workers:
            worker.ready()
        return self.workers.pop(self._random.randrange(len(self.workers)))

    def _probe(self):
        """Waits for the feed of one more list on each partition."""
        with self._drawing:
            lists = [self.traffic.anonymous() for _ in range(6)]
            for partition, probe in enumerate(lists):
                self.producers.send([probe], partition=partition)
        wanted = [orjson.loads(probe.value)["request_id"] for probe in lists]
        try:
            until(lambda: all(request in self.verifier.feeds for request in wanted), 120)
        except AssertionError as error:
            states = [(worker.get("/livez"), worker.get("/readyz")) for worker in self.workers]
            raise AssertionError(f"lag {self.broker.lag('candidates', 'events')}: {states}") from error

    def _send_load(self):
        """Holds back while many lists are unanswered, so that a slow machine is not buried for good."""
        while not self._load_over.wait(0.05):
            buried = len(self.traffic.lists) - len(self.verifier.feeds) >= MOST_UNANSWERED
            with self._drawing:
                self.producers.send(self.traffic.take(0 if buried else self._rate // 20))

    def _collect(self):
        with self.broker.reader(*OUTPUTS) as reader:
            while not self._over.is_set():
                self.verifier.add(reader.poll())
            self.verifier.add(reader.rest())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--rate", type=int, default=5000, help="the most records a second")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logs = Path(tempfile.mkdtemp(prefix="feedloom-faults-"))
    print(f"The workers' logs are in {logs}", file=sys.stderr)
    with Run(logs, options.seed, options.rate, session_ms=None) as run:
        violations = run.play(options.records, options.faults)

    print("| fault | times | longest wait for feeds on every partition |\n| --- | --- | --- |")
    for fault, description in FAULTS.items():
        waits = run.recoveries[fault]
        print(f"| {description} | {len(waits)} | {max(waits, default=0):.1f} s |")
    print(
        f"\n{run.traffic.drawn:,} records, {len(run.verifier.feeds):,} feeds,"
        f" {run.verifier.repeated_feeds:,} repeated feeds, {len(run.traffic.totals):,} daily totals,"
        f" {len(run.traffic.bad):,} bad records. Slowest exit on SIGTERM: {max(run.exits):.1f} s."
        f" Violations: {len(violations)}."
    )
    sys.exit("\n".join(violations[:20]) or 0)


if __name__ == "__main__":
    main()
