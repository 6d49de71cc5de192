"""RankLens (Metarank, CC BY-SA 4.0), published and read by librdkafka."""

import gzip
import os
import subprocess
import sys

import orjson
import pytest

ONE_AT_A_TIME = int(os.environ.get("FEEDLOOM_ONE_AT_A_TIME", 500))


@pytest.fixture
def ranklens(real_data, broker):
    """Publishes the catalog, and gives the traffic as topic, key and value."""
    broker.create("items", 3, cleanup_policy="compact")
    producer = broker.producer(linger_ms=5)
    for line in gzip.decompress((real_data / "ranklens/items.jsonl.gz").read_bytes()).splitlines():
        producer.produce(broker.name("items"), line, orjson.loads(line)["item_id"])
    assert not producer.flush(60)
    lines = gzip.decompress((real_data / "ranklens/traffic.jsonl.gz").read_bytes()).splitlines()
    kinds = ["candidates" if b'"candidates"' in line else "events" for line in lines]
    return [(broker.name(k), orjson.loads(v)["user_id"], v) for k, v in zip(kinds, lines, strict=True)]


def test_every_list_gets_its_feed_and_one_at_a_time_they_are_those_of_replay(
    ranklens, real_data, broker, start_worker
):
    start_worker().ready()
    producer = broker.producer()
    with broker.reader("rewards") as rewards:
        for topic, key, value in ranklens[:ONE_AT_A_TIME]:
            producer.produce(topic, value, key)
            rewards.take(1)
            rewards.poll(seconds=0)  # Any others came in the same record batch.
    command = [sys.executable, "-m", "streams", "replay", real_data / "ranklens/items.jsonl.gz", "-"]
    lines = b"\n".join(value for *_, value in ranklens[:ONE_AT_A_TIME])
    replayed = subprocess.run(command, input=lines, capture_output=True, check=True).stdout.splitlines()
    assert len(replayed) > 50
    assert sorted(record.value() for record in broker.read("feeds", len(replayed))) == sorted(replayed)

    for topic, key, value in ranklens[ONE_AT_A_TIME:]:
        producer.produce(topic, value, key)
    assert not producer.flush(60)
    feeds = [orjson.loads(record.value()) for record in broker.read("feeds", 7661)]
    assert len(feeds) == len({feed["request_id"] for feed in feeds}) == 7661
    assert all(len(feed["items"]) == 10 for feed in feeds)
    assert not broker.read("dead-letters")


def test_a_backlog_gives_the_feeds_of_replay(real_data, servers, namespace, broker, start_worker):
    files = [real_data / "ranklens/items.jsonl.gz", real_data / "ranklens/traffic.jsonl.gz"]
    feedloom = [sys.executable, "-m", "streams"]
    target = ["--brokers", servers.brokers, "--set", f"namespace={namespace}"]
    broker.create("candidates", retention_ms=-1)
    broker.create("events", retention_ms=-1)
    subprocess.run([*feedloom, "publish", *files, *target], check=True)
    start_worker()
    replayed = subprocess.run([*feedloom, "replay", *files], capture_output=True, check=True).stdout
    assert sorted(record.value() for record in broker.read("feeds", 7661)) == sorted(replayed.splitlines())
