import subprocess
import sys

from rerank import Engine

TS = 1_700_000_000_000
ITEMS = [{"item_id": i, "category": i % 3, "author": i % 5, "embedding": [1, i % 7]} for i in range(40)]


def feed(engine, request_id, **fields):
    request = {"request_id": request_id, "user_id": "u", "ts": TS, **fields}
    return [item["item_id"] for item in engine.rank(request)["items"]]


def engine_with(settings):
    engine = Engine(settings)
    engine.add_items(ITEMS)
    return engine


def test_requests_with_no_candidates_page_through_what_may_be_shown():
    engine = engine_with({"recall": {"enabled": True}})
    engine.observe({"user_id": "u", "item_id": 0, "type": "hide", "ts": TS})
    engine.add_items([{"item_id": 1, "withdrawn": True}])
    engine.forget_item(2)
    pages = [feed(engine, page) for page in range(4)]
    assert [len(page) for page in pages] == [10] * 4
    assert {item for page in pages for item in page} == set(map(str, range(3, 40)))


def test_a_retry_gets_its_feed_though_the_catalog_has_changed():
    engine = engine_with({"recall": {"enabled": True}})
    first = feed(engine, "r1")
    feed(engine, "r2")
    engine.add_items([{"item_id": f"new {i}"} for i in range(40)])
    assert feed(engine, "r1") == first


def test_only_a_profile_with_recall_on_adds_items():
    engine = engine_with({"profiles": {"home": {"recall": {"enabled": True}}}})
    sent = [{"item_id": "mine", "score": 1}]
    assert feed(engine, "r1", candidates=sent) == ["mine"]
    assert len(feed(engine, "r2", candidates=sent, profile="home")) == 10


def test_recall_that_is_off_is_not_even_imported():
    program = "import sys, rerank; rerank.Engine(); print({'faiss', 'rerank.recall'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
