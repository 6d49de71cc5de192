import json

import pytest
from typer.testing import CliRunner

from streams.cli.app import build
from streams.cli.simulate import simulate
from streams.errors import UserError
from streams.simulation import remote
from tests.support.broker import Broker


def feedloom(*arguments):
    return CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)


def test_a_recording_replays_to_the_feeds_that_it_holds(tmp_path):
    path = tmp_path / "run.jsonl"
    result = feedloom("simulate", "--users", 150, "--days", 3, "--out", path)
    assert result.stdout.startswith("Simulated")
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    recorded = [json.loads(line["payload"]) for line in lines if line["topic"] == "feedloom.feeds"]
    assert {feed.get("generation") for feed in recorded} == {None, 1, 2}
    assert [json.loads(line) for line in feedloom("replay", path).stdout.splitlines()] == recorded


def test_a_recording_on_standard_output_is_not_mixed_with_the_summary(capfd):
    simulate(users=1, days=1, out="-")
    recording, summary = capfd.readouterr()
    assert "feedloom.items" in {json.loads(line)["topic"] for line in recording.splitlines()}
    assert "Simulated" in summary


def test_days_follow_the_configured_time_zone():
    options = ("simulate", "--users", 100, "--days", 2, "--no-tune")
    assert feedloom(*options, "--set", "days.timezone=Asia/Shanghai").stdout == feedloom(*options).stdout


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--set", "days.length_seconds=60"], "24 hours"),
        (["--redis", "redis://unused"], "needs --brokers"),
        (["--out", "no/such/folder/run.jsonl"], "cannot write"),
    ],
)
def test_what_cannot_work_is_refused(options, complaint):
    with pytest.raises(UserError, match=complaint):
        feedloom("simulate", "--users", 10, *options)


def test_a_namespace_that_holds_traffic_is_left_alone(servers, namespace, tmp_path):
    broker = Broker(servers.brokers, namespace)
    broker.create("events")
    broker.send("events", [b"{}"])
    earlier = tmp_path / "run.jsonl"
    earlier.write_text("an earlier run")
    options = ("--brokers", servers.brokers, "--set", f"namespace={namespace}", "--out", earlier)
    with pytest.raises(UserError, match="namespace of its own"):
        feedloom("simulate", "--users", 10, *options)
    assert not broker.read("items")
    assert earlier.read_text() == "an earlier run"


def test_a_missing_worker_is_named(servers, namespace, monkeypatch):
    monkeypatch.setattr(remote, "WORKER_PATIENCE_SECONDS", 0.3)
    with pytest.raises(UserError, match="feedloom worker"):
        feedloom("simulate", "--users", 10, "--brokers", servers.brokers, "--set", f"namespace={namespace}")
