import json
import os
import signal
import subprocess
import sys
import time

import pytest
from confluent_kafka import murmur2

from schemas.settings import Settings
from streams.errors import UserError
from streams.recordings import read
from streams.recordings.publishing import publish_entries
from streams.recordings.recording import INPUTS, record_topics
from tests.support.broker import Broker, until
from tests.support.recordings import CLICK, ITEM, LIST, T, kcat, lines


@pytest.fixture
def broker(servers, namespace):
    return Broker(servers.brokers, namespace)


@pytest.fixture
def settings(servers, namespace):
    return Settings(brokers=servers.brokers, namespace=namespace, kafka={"partitions": 3})


def command(settings, *arguments):
    environment = {"FEEDLOOM_BROKERS": settings.brokers, "FEEDLOOM_NAMESPACE": settings.namespace}
    return {"args": [sys.executable, "-m", "streams", *arguments], "env": os.environ | environment}


def contents(records):
    return [(r.key(), r.value(), r.timestamp()[1], r.headers()) for r in records]


def test_publish_sends_keys_times_and_the_catalog_and_names_bad_lines(broker, settings):
    lists = [LIST | {"user_id": user, "ts": T + user} for user in range(20)]
    recording = (lines(*lists, CLICK, ITEM) + "oops\n").encode()
    done = subprocess.run(**command(settings, "publish", "-"), input=recording, capture_output=True)
    assert done.returncode == 1
    assert b"<stdin>:23: invalid_json" in done.stderr
    assert b"Published 22 records" in done.stderr
    assert b"--restamp" not in done.stderr

    found = {(r.key(), r.partition(), r.timestamp()[1]) for r in broker.read("candidates")}
    assert found == {(b"%d" % user, murmur2(b"%d" % user, 6), T + user) for user in range(20)}
    assert [(r.key(), r.timestamp()[1]) for r in broker.read("items")] == [("é1".encode(), T)]
    assert [json.loads(r.value()) for r in broker.read("events")] == [CLICK]


async def test_every_byte_survives_record_then_publish(broker, settings, servers, tmp_path):
    for kind in ("items", "events"):
        broker.create(kind)
    broker.send("items", [b'{"item_id":"a"}', None], key=b"a", timestamp=T)
    headers = [("trace", b"\x00\x80"), ("trace", None)]
    broker.send("events", [b"\xff\xed\xa0\x80 not JSON", b""], key=b"\xfe", timestamp=T + 1, headers=headers)
    path = tmp_path / "recording.jsonl.gz"
    assert await record_topics(settings, INPUTS, path, follow=False) == 4

    copy = settings.model_copy(update={"namespace": f"{settings.namespace}-copy"})
    assert await publish_entries(copy, read([path], copy, pytest.fail), pytest.fail) == 4
    for kind in ("items", "events"):
        assert contents(Broker(servers.brokers, copy.namespace).read(kind)) == contents(broker.read(kind))


async def test_a_record_that_the_topic_cannot_take_costs_only_itself(broker, settings, tmp_path):
    broker.create("events", max_message_bytes=20_000)
    path, bad = tmp_path / "recording", []
    clicks = [CLICK | {"event_id": n, "padding": "x" * 2000} for n in range(40)]
    clicks[20]["padding"] = "x" * 30_000
    path.write_text(lines(*clicks, kcat("items", None, "no key", T + 9)))
    assert await publish_entries(settings, read([path], settings, bad.append), bad.append) == 39
    assert sorted((b.line, b.cause) for b in bad) == [(21, "too_large"), (41, "no_key")]
    assert [json.loads(r.value())["event_id"] for r in broker.read("events")] == [*range(20), *range(21, 40)]


@pytest.mark.parametrize("restamp", [False, True])
async def test_records_that_retention_would_delete_get_a_warning_or_a_new_time(
    broker, settings, tmp_path, capsys, restamp
):
    broker.create("events", retention_ms=86_400_000)
    (tmp_path / "old").write_text(lines(CLICK))
    started = time.time_ns() // 1_000_000
    await publish_entries(settings, read([tmp_path / "old"], settings, pytest.fail), pytest.fail, restamp)
    assert ("retention.ms" in capsys.readouterr().err) is not restamp
    if restamp:
        assert [r.timestamp()[1] >= started for r in broker.read("events")] == [True]


async def test_bare_params_get_the_key_that_the_tuner_uses(broker, settings, tmp_path):
    (tmp_path / "params").write_text(lines({"type": "passthrough", "format": 1, "on": True}))
    await publish_entries(settings, read([tmp_path / "params"], settings, pytest.fail), pytest.fail)
    assert [record.key() for record in broker.read("params")] == [b"passthrough"]


async def test_recording_a_wrong_namespace_leaves_the_file_alone(settings, tmp_path):
    (tmp_path / "kept").write_text("an earlier recording")
    with pytest.raises(UserError, match="has no topic"):
        await record_topics(settings, INPUTS, tmp_path / "kept", follow=False)
    assert (tmp_path / "kept").read_text() == "an earlier recording"


def test_record_follows_until_it_is_stopped(broker, settings, tmp_path):
    broker.create("feeds")
    broker.send("feeds", [b"before"])
    path = tmp_path / "feeds.jsonl"
    path.touch()
    with subprocess.Popen(
        **command(settings, "record", "--follow", "--topic=feeds", "--out", path)
    ) as record:
        try:
            until(lambda: b"before" in path.read_bytes())
            broker.send("feeds", [b"after"])
            until(lambda: b"after" in path.read_bytes())
        finally:
            record.send_signal(signal.SIGTERM)
    assert record.returncode == 0
    assert [json.loads(line)["payload"] for line in path.read_text().splitlines()] == ["before", "after"]
