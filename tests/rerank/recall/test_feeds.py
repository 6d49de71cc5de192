import subprocess
import sys

import pytest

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


def test_recall_that_is_off_imports_neither_faiss_nor_its_kernels():
    heavy = {"faiss", "rerank.recall.paths", "rerank.recall.shelves"}
    program = f"import sys, rerank; rerank.Engine(); print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize(
    "narrow",
    [{"recall": {"types": ["job"]}}, {"rules": {"block": {"posts": {"types": "post"}}}}],
    ids=["types", "block"],
)
def test_a_narrow_profile_gets_full_feeds_of_rare_items(narrow):
    engine = Engine({"recall": {"enabled": True}, "profiles": {"jobs": narrow}})
    engine.add_items({"item_id": i, "type": "post" if i % 1000 else "job"} for i in range(32_000))
    engine.add_items([{"item_id": 0, "type": "job", "withdrawn": True}])
    engine.observe({"user_id": "u", "item_id": 1000, "type": "hide", "ts": TS})
    pages = [feed(engine, page, profile="jobs") for page in range(4)]
    assert sorted(int(item) for page in pages[:3] for item in page) == list(range(2000, 32_000, 1000))
    assert len(pages[3]) == len(feed(engine, "wide")) == 10


@pytest.mark.parametrize("inline", [{}, {"tags": ["casino"]}])
def test_blocked_candidates_are_replaced_and_use_up_no_quota(inline):
    recall = {"enabled": True, "tail": 1, "quotas": {"cf": 12}}
    engine = engine_with({"recall": recall, "rules": {"block": {"gambling": {"tags": "casino"}}}})
    if not inline:
        engine.add_items({"item_id": f"bad {i}", "tags": ["casino"]} for i in range(12))
    sent = [{"item_id": f"bad {i}", "score": 2, "source": "cf", **inline} for i in range(12)]
    page = feed(engine, "r", candidates=[*sent, {"item_id": "good", "score": 1, "source": "cf"}])
    assert (len(page), set(page) - set(map(str, range(40)))) == (10, {"good"})
