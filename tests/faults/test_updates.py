"""The catalog and the model, as several workers follow them."""

from pathlib import Path

import orjson

from streams import models
from tests.support.broker import until


def test_a_bad_item_is_reported_once_however_many_workers_start(broker, start_worker):
    broker.create("items", cleanup_policy="compact")
    broker.send("items", [b"broken", b'{"item_id": "good"}'], key=b"k")
    workers = [start_worker(), start_worker()]
    for worker in workers:
        worker.ready()

    partly_bad = orjson.dumps({"item_id": "other", "embedding": ["x"]})
    broker.send("items", [partly_bad], key=b"other")
    broker.read("dead-letters", 2)
    broker.send("items", [b'{"item_id": "last"}'], key=b"last")
    for worker in workers:
        until(lambda worker=worker: worker.metric("feedloom_catalog_items") == 3)

    letters = broker.read("dead-letters")
    assert [letter.value() for letter in letters] == [b"broken", partly_bad]
    assert dict(letters[0].headers())["topic"].decode() == broker.name("items")


def test_a_model_is_swapped_while_running_and_a_bad_file_changes_nothing(broker, start_worker, tmp_path):
    path = tmp_path / "model.npz"
    model = models.load(Path(__file__).parents[1] / "stored/model-v1.npz")
    models.save(model, path)
    worker = start_worker({"model.path": path, "model.check_seconds": 0.05}).ready()
    until(lambda: worker.metric("feedloom_model_info", id=model.id))

    path.write_bytes(b"half a file")
    until(lambda: worker.metric("feedloom_refused_models_total"))
    broker.send("candidates", [b'{"request_id": "r", "candidates": [{"item_id": "no score"}]}'])
    assert orjson.loads(broker.read("feeds", 1)[0].value())["items"][0]["item_id"] == "no score"

    model.calibration[:] *= 2
    models.save(model, path)
    until(lambda: worker.metric("feedloom_model_info", id=models.load(path).id))
    assert worker.metric("feedloom_model_info", id=model.id) == 0
