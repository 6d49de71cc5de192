"""The catalog and the model, as several workers follow them."""

import orjson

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
