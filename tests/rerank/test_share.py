import random

import pytest

from rerank import Engine
from tests.support.messages import ids, request


def share(engine, supply, feeds, draw):
    served = []
    for _ in range(feeds):
        names = [f"{'jobs' if draw.random() < supply else 'fun'}-{i}" for i in range(40)]
        candidates = [{"item_id": n, "score": draw.gauss(0, 1), "type": n.split("-")[0]} for n in names]
        served += ids(engine.rank(request(candidates, user_id=None)))
    return sum(name.startswith("jobs") for name in served) / len(served)


def test_the_share_is_held_through_a_change_of_supply():
    engine, draw = Engine({"value_share": {"types": "jobs", "target": 0.25, "gain": 0.01}}), random.Random(1)
    for supply in 0.12, 0.5:
        share(engine, supply, 400, draw)
        assert share(engine, supply, 600, draw) == pytest.approx(0.25, abs=0.01)


def test_a_floor_never_pushes_the_content_down():
    settings = {"value_share": {"types": "jobs", "target": 0.1, "gain": 0.01, "at_least": True}}
    assert share(Engine(settings), 0.5, 200, random.Random(1)) == pytest.approx(0.5, abs=0.04)
