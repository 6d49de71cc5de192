"""The path of docs/models.md: a recording, `embed`, `train`, `publish`, a worker, and a new model."""

import json

import pytest

from schemas.settings import Settings
from streams import models
from streams.cli.app import build
from streams.replay import engine_for
from tests.support.broker import Broker, until
from tests.support.tastes import TOPICS, catalog, traffic, write
from tests.support.workers import WorkerProcess


def feedloom(*arguments):
    build()([str(argument) for argument in arguments], standalone_mode=False)


def test_a_recording_becomes_a_worker_that_recalls_predicts_and_swaps(servers, namespace, tmp_path):
    pytest.importorskip("jax")
    pytest.importorskip("faiss")
    earlier = write(tmp_path / "earlier.jsonl", catalog() + traffic(60, seed=2)[0])
    recent = write(tmp_path / "recent.jsonl", catalog() + traffic(150)[0])
    vectors, items, model = (tmp_path / name for name in ("vectors.jsonl", "items.jsonl", "model.npz"))
    feedloom("embed", earlier, "--out", vectors, "--walks", 50, "--threads", 1)
    feedloom("train", recent, "--vectors", vectors, "--out", model)
    feedloom("embed", earlier, recent, "--out", items, "--walks", 50, "--threads", 1)
    feedloom("publish", items, "--brokers", servers.brokers, "--set", f"namespace={namespace}")

    broker = Broker(servers.brokers, namespace)
    settings = {"recall.enabled": "true", "model.path": model, "model.check_seconds": 0.05}

    def visit(worker, user, topic):
        """Three clicks on a topic, then a request with no candidates. Returns the feed's items."""
        clicks = [{"user_id": user, "item_id": f"i{topic + n * TOPICS}", "type": "click"} for n in range(3)]
        request = {"request_id": user, "user_id": user, "k": 4, "context": {"tab": "home"}}
        clicks, request = [one | {"ts": 1_700_100_000} for one in clicks], request | {"ts": 1_700_100_001}
        broker.send("events", map(json.dumps, clicks), key=user)
        until(lambda: clicked(broker.read("rewards"), user) == 3)
        with broker.reader("feeds") as reader:
            reader.rest()
            broker.send("candidates", [json.dumps(request)], key=user)
            served = json.loads(reader.take(1)[0].value())["items"]

        engine = engine_for(Settings(recall={"enabled": True}, model={"path": model}))
        engine.add_items(items.read_bytes().splitlines())
        for click in clicks:
            engine.observe(click)
        assert served == [pytest.approx(item) for item in engine.rank(request)["items"]]
        assert sum(int(item["item_id"][1:]) % TOPICS == topic for item in served) >= 3
        assert worker.metric("feedloom_model_info", id=engine.world.model.id) == 1
        return served

    with WorkerProcess(tmp_path, servers.brokers, servers.redis, namespace, settings) as worker:
        first = visit(worker.ready(), "ann", topic=1)
        feedloom("train", recent, "--vectors", vectors, "--out", model, "--seed", 1)
        swapped = models.load(model).id
        until(lambda: worker.metric("feedloom_model_info", id=swapped))
        second = visit(worker, "bob", topic=1)
    assert not {item["score"] for item in first} & {item["score"] for item in second}


def clicked(rewards, user):
    decoded = [json.loads(record.value()) for record in rewards]
    return max((reward["clicks"] for reward in decoded if reward["user_id"] == user), default=0)
