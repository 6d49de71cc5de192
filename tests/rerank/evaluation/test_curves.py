import numpy as np
import pytest

from rerank.evaluation.curves import Point, recommend
from rerank.evaluation.estimates import Ratio
from rerank.evaluation.figures import Measure, Outcome


def point(name, ndcg, distance, noise=0.0, users=100, clicking=100, score_kept=1.0):
    everyone, clicked = np.ones(users), (np.arange(users) < clicking) * 1.0
    ratios = {
        "ndcg": Ratio((ndcg + noise * (-1) ** np.arange(users)) * clicked, clicked),
        "score_kept": Ratio(score_kept * everyone, everyone),
        "distance": Ratio(distance * everyone, everyone),
    }
    return Point(Outcome(name, "dpp", 0.5, {n: Measure(r.estimate()) for n, r in ratios.items()}), ratios)


@pytest.mark.parametrize(
    ("points", "chosen"),
    [
        ([point("a", 0.6, 0.1), point("b", 0.595, 0.2), point("c", 0.58, 0.3)], "b"),
        ([point("a", 0.6, 0.1), point("unsure", 0.595, 0.2, noise=0.1)], "a"),
        ([point("off", 0.5, 0.1), point("logged", 0.6, 0.2), point("wild", 0.5, 0.3)], "logged"),
        ([point("yours", 0.6, 0.2), point("equal", 0.6, 0.2)], "yours"),
        ([point("a", 0.6, 0.1, clicking=5), point("b", 0.1, 0.2, clicking=5, score_kept=0.99)], "b"),
    ],
)
def test_recommends_the_most_diverse_point_that_surely_keeps_relevance(points, chosen):
    assert recommend(points, max_loss=0.02).outcome.name == chosen


def test_recommends_nothing_from_a_handful_of_users():
    assert recommend([point("a", 0.6, 0.1, users=29)], max_loss=0.02) is None
