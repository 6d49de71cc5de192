"""`feedloom tuner` and the operators' commands, on real Kafka and Redis."""

import asyncio
import json
import sys
from contextlib import ExitStack

import msgspec
import pytest
import redis
from typer.testing import CliRunner

from rerank.tuning.tuner import Tuner
from schemas.generations import Arm, Generation
from schemas.rewards import Reward
from schemas.settings import Settings
from streams.cli.app import build
from streams.errors import UserError
from streams.servers.processes import Child
from streams.tuner.operations import operate
from streams.tuner.store import read_state
from tests.support.broker import Broker, until
from tests.support.workers import COMPILE_SECONDS, WorkerProcess

MINUTE = 60_000
START = 1_700_000_040_000
FIRST = START // MINUTE
USERS = 150
SETTINGS = {
    "days.length_seconds": 60,
    "tuning.min_users": 50,
    "tuning.arms": 2,
    "tuning.control_share": 0.3,
    "worker.commit_seconds": 0.1,
    "kafka.partitions": 3,
    "kafka.session_timeout_ms": 3000,
    "kafka.heartbeat_interval_ms": 300,
}


class System:
    """Days last a minute and lie in the past. Partition 2 of each input stays idle."""

    def __init__(self, servers, namespace, directory, stack):
        self.servers, self.namespace, self.directory, self.stack = servers, namespace, directory, stack
        self.broker, self.tuners = Broker(servers.brokers, namespace), []
        self.producer = self.broker.producer(linger_ms=5)
        self.options = [
            "--brokers",
            servers.brokers,
            "--redis",
            servers.redis,
            "--set",
            f"namespace={namespace}",
        ]
        self.settings = Settings(
            namespace=namespace,
            redis=servers.redis,
            days={"length_seconds": 60},
            tuning={"min_users": 50, "arms": 2, "control_share": 0.3},
        )

    def start_worker(self):
        worker = WorkerProcess(
            self.directory, self.servers.brokers, self.servers.redis, self.namespace, SETTINGS
        )
        return self.stack.enter_context(worker)

    def start_tuner(self):
        assignments = [part for key, value in SETTINGS.items() for part in ("--set", f"{key}={value}")]
        command = [sys.executable, "-m", "streams", "tuner", *self.options, *assignments]
        child = Child(command, self.directory / f"tuner-{len(self.tuners)}.log")
        self.stack.callback(lambda: child.process.stdin.closed or child.kill())
        self.tuners.append(child)
        return child

    def command(self, *words):
        result = CliRunner().invoke(build(), [*words, *self.options], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    def send(self, kind, user, **message):
        value = json.dumps({"user_id": f"u{user}"} | message)
        self.producer.produce(self.broker.name(kind), value, f"u{user}", partition=user % 2)

    def ask(self, user, time, name):
        candidates = [{"item_id": f"{name}-{n}", "score": n} for n in range(4)]
        self.send("candidates", user, request_id=f"{name}-{user}", ts=time, candidates=candidates)

    def live(self, day):
        """A quarter of the users stay away each day, and a third click."""
        for user in (user for user in range(USERS) if (user + day) % 4):
            time = START + day * MINUTE + 5000 + 100 * user
            self.ask(user, time, f"day{day}")
            if user % 3 == 0:
                self.send("events", user, item_id=f"day{day}-3", type="click", ts=time + 50)
        assert not self.producer.flush(30)

    def feeds(self, name, day):
        for user in range(30):
            self.ask(user, START + day * MINUTE + 50_000, name)
        assert not self.producer.flush(30)

        def answered():
            feeds = [json.loads(record.value()) for record in self.broker.read("feeds")]
            own = [feed for feed in feeds if feed["request_id"].startswith(name)]
            return len(own) >= 30 and own

        return until(answered)

    def state(self):
        return asyncio.run(read_state(self.settings))

    def params(self):
        return [json.loads(record.value()) for record in self.broker.read("params")]

    def await_generation_for(self, day):
        def published():
            assert any(tuner.process.poll() is None for tuner in self.tuners), self.tuners[-1].output()
            return any(params.get("start_day") == FIRST + day for params in self.params())

        until(published, COMPILE_SECONDS)


@pytest.fixture
def system(servers, namespace, tmp_path):
    with ExitStack() as stack:
        yield System(servers, namespace, tmp_path, stack)


def test_days_are_tuned_through_a_second_tuner_a_kill_and_an_operators_commands(system):
    worker, first = system.start_worker(), system.start_tuner()
    worker.ready()
    system.live(0)
    system.await_generation_for(1)

    system.start_tuner()
    system.send("events", 999, item_id="x", type="click", ts=START + 9999 * MINUTE)
    system.broker.send("rewards", [b"not json", None])
    system.live(1)
    system.await_generation_for(2)
    system.live(2)
    system.await_generation_for(3)
    system.live(3)
    first.kill()
    system.await_generation_for(4)

    # Each generation has one content, whoever published it, and workers took them up.
    state, feeds = system.state(), system.feeds("tuned", 3)
    assert len({json.dumps(params) for params in system.params()}) == 4
    assert [known.start_day - FIRST for known in state.generations] == [1, 2, 3, 4]
    assert {feed["generation"] for feed in feeds} == {3}
    assert {feed["arm"] for feed in feeds} == {0, 1, 2, 3}

    # No user was lost or counted twice, and the result is that of the tuner in memory.
    in_memory = Tuner(system.settings)
    values = [record.value() for record in system.broker.read("rewards") if record.key()]
    rewards = [msgspec.json.decode(value, type=Reward) for value in values]
    for day in range(4):
        for message in rewards:
            if message.day == FIRST + day and message.ts < START + day * MINUTE + 50_000:
                in_memory.add(message)
        in_memory.advance(START + day * MINUTE + 30_000)
    assert [(report.trial.users, report.final) for report in state.history] == [
        (112, True),
        (113, True),
        (113, False),
    ]
    assert [r.trial.overall["clicks"] for r in state.history] == [
        r.trial.overall["clicks"] for r in in_memory.history()
    ]
    assert 0.5 < state.history[1].trial.overall["retention"].control < 0.8

    # A tuner that woke from a freeze writes an old revision over the rollback, which is then mended.
    stale = system.broker.read("params")[-1]
    assert "paused" in system.command("tuning", "rollback")
    system.broker.send("params", [stale.value()], key=stale.key())
    until(lambda: (last := system.params()[-1])["generation"] == 4 and last["revision"] == 1)
    assert all(arm["weights"] is None for arm in system.params()[-1]["arms"])

    system.tuners[1].process.terminate()
    assert system.tuners[1].process.wait(30) == 0
    assert "rolled back to the configured weights" in system.command("tuning", "history")
    assert json.loads(system.command("tuning", "power", "--json"))["users"] == 113

    # With no tuner running.
    system.command("passthrough", "on")
    until(lambda: worker.metric("feedloom_passthrough"))
    for feed in system.feeds("raw", 3):
        assert [item["score"] for item in feed["items"]] == [0, 1, 2, 3]

    # Redis forgets the state. The numbers go on, and the rollback stands until it is lifted.
    redis.from_url(system.servers.redis).delete(f"{system.namespace}:tuning:state:default")
    system.command("passthrough", "off")
    assert "tuning" in system.command("tuning", "resume")
    system.start_tuner()
    system.live(4)
    system.await_generation_for(5)
    assert system.state().generations[-1].generation > 4


def test_commands_refuse_a_profile_that_was_never_tuned(system):
    for words in (["history"], ["pause"], ["rollback", "--profile", "other"]):
        with pytest.raises(UserError, match="has not been tuned"):
            system.command("tuning", *words)
    # They made no topic either, so a mistyped namespace stays recognisable.
    with pytest.raises(UserError, match="check the namespace"):
        system.command("passthrough", "on")


def test_proposing_outlasts_the_loss_of_the_state_until_it_is_ended(system):
    generation = Generation(1, "default", 1, FIRST, [Arm(0.1), Arm(0.9)])
    system.broker.create("params", partitions=1)
    system.broker.send("params", [msgspec.json.encode(generation)], key=b"generation/1/default")
    for command, proposing in (("propose", True), ("resume", False)):
        system.command("tuning", command)
        redis.from_url(system.servers.redis).delete(f"{system.namespace}:tuning:state:default")
        settings = system.settings.model_copy(update={"brokers": system.servers.brokers})
        assert asyncio.run(operate(settings, "default", lambda _: None)).propose_only is proposing
