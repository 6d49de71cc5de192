"""Whole streams of traffic through one worker, checked by the verifier."""

import os

import pytest
import redis

from streams.servers import RedisServer, free_port
from tests.faults.producers import Producers
from tests.faults.traffic import DAY, HOT_USER, Traffic
from tests.faults.verifier import OUTPUTS, Verifier
from tests.support.broker import until

QUICK = {"worker.commit_seconds": 0.1}


@pytest.fixture
def producers(broker):
    broker.create("candidates", 3)
    broker.create("events", 2)
    return Producers(broker)


def send(producers, inputs):
    producers.send(inputs)
    producers.flush()


def violations(broker, traffic):
    until(lambda: not broker.lag("candidates", "events"), 120)
    verifier = Verifier(traffic)
    with broker.reader(*OUTPUTS) as reader:
        verifier.add(reader.rest())
    return verifier.violations()


def test_a_three_day_backlog_with_half_from_one_user_stays_bounded(servers, broker, producers, start_worker):
    records = int(os.environ.get("FEEDLOOM_BACKLOG", 8000))
    traffic = Traffic(2, hot_share=0.5, step_ms=3 * DAY // records)
    for _ in range(records // 1000):
        send(producers, traffic.take(1000))
    worker, store = start_worker(QUICK).ready(), redis.Redis.from_url(servers.redis)
    memory, sizes = [], []

    def drained():
        memory.append(worker.metric("process_resident_memory_bytes"))
        sizes.append(store.strlen(f"{broker.namespace}:user:{HOT_USER}"))
        return not broker.lag("candidates", "events")

    until(drained, 60 + records / 500)
    print(f"worker: {memory[0]:,.0f} to {max(memory):,.0f} bytes; hot user: at most {max(sizes):,} bytes")
    assert violations(broker, traffic) == []
    assert 0 < max(sizes) < 64 << 10
    assert max(memory) - memory[0] < 150 << 20


def test_topics_made_again_and_grown_lose_nothing(broker, producers, start_worker):
    traffic = Traffic(3)
    start_worker(QUICK | {"kafka.compression.type": "zstd"})
    send(producers, traffic.take(500))
    assert violations(broker, traffic) == []

    for kind, partitions in [("candidates", 4), ("events", 2)]:
        broker.delete(kind)
        broker.create(kind, partitions)
    send(Producers(broker), traffic.take(1000))  # The same users go on, at the same offsets.
    assert violations(broker, traffic) == []


def test_a_worker_waits_for_redis_says_so_and_loses_nothing(server_programs, broker, producers, start_worker):
    traffic = Traffic(4)
    with RedisServer(["--appendfsync", "always", "--maxmemory-policy", "allkeys-lru"]) as server:
        store = redis.Redis.from_url(server.url)
        worker = start_worker(QUICK | {"monitoring.stall_seconds": 5}, server.url).ready()
        assert worker.logged("may evict")
        assert not worker.logged("append-only")
        store.config_set("maxmemory-policy", "noeviction")

        fill, empty = (lambda: store.config_set("maxmemory", 1)), (lambda: store.config_set("maxmemory", 0))
        for outages, (fail, mend) in enumerate([(fill, empty), (server.kill, server.start)], 1):
            fail()
            send(producers, traffic.take(300))
            until(lambda: worker.get("/readyz") == (503, "waiting for redis\n"))
            until(lambda outages=outages: len(worker.logged("waiting for Redis")) == outages)
            assert worker.get("/livez")[0] == 200
            assert broker.lag("candidates", "events")
            mend()
            assert violations(broker, traffic) == []
            worker.ready()

        server.kill()
        send(producers, traffic.take(10))
        assert worker.terminate() < 10


@pytest.fixture
def cluster(server_programs):
    buses = [free_port() for _ in range(2)]
    options = [
        ["--cluster-enabled", "yes", "--cluster-port", str(bus), "--appendonly", "no"] for bus in buses
    ]
    with RedisServer(options[0]) as first, RedisServer(options[1]) as second:
        nodes = [redis.Redis.from_url(server.url) for server in (first, second)]
        for node, slots in zip(nodes, [(0, 8191), (8192, 16383)], strict=True):
            node.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
        nodes[0].execute_command("CLUSTER", "MEET", "127.0.0.1", second.port, buses[1])
        until(lambda: all(node.execute_command("CLUSTER INFO")["cluster_state"] == "ok" for node in nodes))
        yield first.url, nodes


def test_users_are_spread_over_a_redis_cluster(cluster, broker, producers, start_worker):
    (url, nodes), traffic = cluster, Traffic(5)
    worker = start_worker(QUICK, url)
    send(producers, traffic.take(1000))
    assert violations(broker, traffic) == []
    assert all(node.dbsize() > 20 for node in nodes)
    assert worker.logged("append-only")
