import orjson
import pytest

from tests.faults.run import FAULTS, Run
from tests.faults.traffic import DAY, K, Traffic, pool
from tests.faults.verifier import Verifier


def test_three_workers_keep_the_promise_through_every_kind_of_fault(server_programs, tmp_path):
    with Run(tmp_path, seed=1, rate=200, session_ms=2000) as run:
        assert run.play(records=2000, faults=len(FAULTS)) == []
    assert run.recoveries.keys() == FAULTS.keys()
    assert max(run.recoveries["kill"]) < 15
    assert max(run.exits) < 10


class Written:
    def __init__(self, topic, **message):
        self.topic, self.value = lambda: topic, lambda: orjson.dumps(message)


def feed(request, user, first, page):
    items = [{"item_id": item, "score": score} for item, score in pool(first).items()]
    return Written("feeds", request_id=request, user_id=user, items=items[page * K :][:K])


def reward(version, lists):
    totals = {"lists": lists, "impressions": lists * K, "clicks": 0, "interactions": 0}
    return Written("rewards", user_id="u", day=0, version=version, **totals)


@pytest.mark.parametrize(
    ("outputs", "violation"),
    [
        (
            [feed("r0", "u", 0, 0), feed("r1", "u", 0, 1), feed("r1", "u", 0, 1), reward(2, 2), reward(1, 1)],
            None,
        ),
        ([feed("r0", "u", 0, 0), reward(2, 2)], "no feed for r1"),
        ([feed("r0", "u", 0, 0), feed("r1", "u", 0, 0), reward(2, 2)], "served an item twice"),
        ([feed("r0", "u", 0, 0), feed("r1", "u", 0, 1), feed("r1", "u", 0, 2), reward(2, 2)], "differs"),
        ([feed("r0", "u", 0, 0), feed("r1", "u", 0, 1), reward(3, 3)], "totals"),
    ],
)
def test_the_verifier_notices_a_broken_promise(outputs, violation):
    traffic = Traffic(0)
    for _ in range(2):
        traffic.list_for("u", DAY // 2, 0)
    verifier = Verifier(traffic)
    verifier.add(outputs)
    assert [violation in found for found in verifier.violations()] == ([True] if violation else [])
