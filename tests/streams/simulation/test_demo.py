"""The demo runs on the tests' servers here, so that the suite need not start another Kafka."""

import json
import re
from contextlib import nullcontext

import pytest

from streams.servers import ServersUnavailable
from streams.simulation import demo, spectator
from tests.oracles.reward_counts import counted, reported
from tests.support.broker import Broker


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(spectator, "WARM_LISTS", 0)
    monkeypatch.setattr(spectator, "TIMED_LISTS", 10)
    monkeypatch.setattr(demo, "_COMPILE", "")


def assert_tells_the_story(text):
    before, after = re.search(r"([\d.]+) categories a page before, ([\d.]+) after", text).groups()
    assert float(after) > 1.1 * float(before)
    for part in (
        "Simulated",
        "Before, in score order",
        "median",
        "latest generation: 3",
        "not that it helps",
    ):
        assert part in text


def test_days_through_kafka_give_the_reward_totals_of_an_independent_count(
    servers, namespace, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(demo, "local_servers", lambda: nullcontext(servers))
    monkeypatch.setenv("FEEDLOOM_KAFKA_SECURITY_PROTOCOL", "ssl")  # The demo's processes must not obey it.
    demo.run_demo(tmp_path, namespace=namespace, users=300, days=3)
    assert_tells_the_story(capsys.readouterr().out)

    broker = Broker(servers.brokers, namespace)
    lists, feeds, events, rewards = (
        [json.loads(record.value()) for record in broker.read(kind)]
        for kind in ("candidates", "feeds", "events", "rewards")
    )
    assert sorted(feed["request_id"] for feed in feeds) == sorted(asked["request_id"] for asked in lists)
    assert len(expected := counted(feeds, events)) > 250
    assert reported(rewards) == expected
    assert {feed.get("generation") for feed in feeds} == {None, 1, 2}
    assert not broker.read("dead-letters")


def test_without_servers_the_demo_says_why_and_runs_in_process(tmp_path, monkeypatch, capsys):
    def unavailable():
        raise ServersUnavailable("could not download Kafka")

    monkeypatch.setattr(demo, "local_servers", unavailable)
    demo.run_demo(tmp_path, users=300, days=3)
    text = capsys.readouterr().out
    assert "could not download Kafka" in text
    assert "Latency in process" in text
    assert_tells_the_story(text)
