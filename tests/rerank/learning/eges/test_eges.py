from collections import Counter

import numpy as np
import pytest

from rerank.learning.eges.features import features_of
from rerank.learning.eges.graph import Behaviour, link_graph, random_walks, session_links
from rerank.learning.eges.skipgram import Weights, learn
from rerank.learning.eges.training import Options, train, walks_over
from schemas.messages import Item


def test_links_join_near_steps_of_one_session_only():
    events = [(0, 1, 0), (0, 1, 5), (0, 2, 10), (0, 3, 20), (0, 4, 30), (0, 5, 41), (1, 6, 42), (1, 7, 43)]
    links = session_links(Behaviour(*np.array(events[::-1]).T), gap=10, reach=2)
    assert sorted(zip(*links, strict=True)) == [(1, 2), (1, 3), (2, 3), (2, 4), (3, 4), (6, 7)]


def test_a_walk_follows_each_link_as_often_as_it_was_seen():
    graph = link_graph(np.array([0, 0, 1, 2], np.int32), np.array([1, 1, 0, 0], np.int32), 4)
    walks = random_walks(graph, 3000, 4, np.random.default_rng(0))
    steps = Counter(zip(walks[:, :-1].ravel(), walks[:, 1:].ravel(), strict=True))
    assert Counter(walks[:, 0]) == {0: 1000, 1: 1000, 2: 1000}
    assert set(steps) == {(0, 1), (0, 2), (1, 0), (2, 0)}
    assert steps[0, 1] / steps[0, 2] == pytest.approx(3, rel=0.1)


def test_a_step_follows_the_numerical_gradient_of_the_papers_objective():
    random = np.random.default_rng(0)
    starts, features = np.array([0, 2, 5, 6]), np.array([0, 3, 1, 3, 4, 2], np.int32)
    before = [random.normal(0, 0.5, shape).astype(np.float32) for shape in (6, (5, 4), (3, 4))]

    def likelihood(logits, vectors, contexts):
        total = 0
        for item, other in ((0, 1), (1, 0)):
            own = slice(starts[item], starts[item + 1])
            blend = np.exp(logits[own]) @ vectors[features[own]] / np.exp(logits[own]).sum()
            total -= np.logaddexp(0, -contexts[other] @ blend) + 2 * np.logaddexp(0, contexts[2] @ blend)
        return total

    after, rate = [array.copy() for array in before], 1e-3
    walk, noise = np.array([[0, 1]], np.int32), np.array([2], np.int32)
    learn(Weights(starts, features, *after), walk, np.ones_like(walk), noise, 0, 2, rate)
    for which, speed in enumerate((2, 1, 1)):
        for place in np.ndindex(before[which].shape):
            exact = [array.astype(np.float64) for array in before]
            base = likelihood(*exact)
            exact[which][place] += 1e-6
            moved = (after[which][place] - before[which][place]) / rate / speed
            assert moved == pytest.approx((likelihood(*exact) - base) / 1e-6, abs=0.01)


def communities(**options):
    """Users keep to one of four groups of items. Items from 80 on have no events."""
    random = np.random.default_rng(0)
    users = np.repeat(np.arange(400), 5)
    behaviour = Behaviour(users, users % 4 + 4 * random.integers(20, size=2000), np.arange(2000))
    items = [Item(str(i), category=i % 4, attributes={"noise": int(random.integers(3))}) for i in range(88)]
    items += [Item("bare"), Item("new", category="new"), Item("new too", category="new")]
    settings = Options(dimensions=16, walks=60, **options)
    return train(walks_over(behaviour, len(items), settings), features_of(items), settings)


@pytest.mark.parametrize("threads", [1, 2])
def test_items_of_one_community_are_nearest_even_with_no_behaviour(threads):
    vectors = communities(threads=threads)[:88]
    cosines, same = vectors @ vectors.T, np.equal.outer(np.arange(88) % 4, np.arange(88) % 4)
    assert np.diag(cosines) == pytest.approx(1, abs=1e-5)
    assert cosines[same].min() > cosines[~same].max() + 0.3


def test_unlearnt_attributes_join_their_items_and_nothing_gives_no_vector():
    *learnt, bare, new, new_too = communities()
    assert not bare.any()
    assert new @ new_too > 0.5
    assert np.abs(np.array(learnt) @ new).max() < 0.8


def test_one_thread_and_a_seed_give_the_same_vectors():
    assert np.array_equal(communities(seed=1), communities(seed=1))
    assert not np.array_equal(communities(seed=1), communities(seed=2))


def test_features_are_shared_only_within_a_field_and_a_branch_of_the_tree():
    items = [
        Item("a", category=["x", "y"], tags=[1, 2], author="z", attributes={"city": "z", "none": None}),
        Item("b", category=["w", "y"], tags="1", type="z", attributes={"town": "z"}),
        Item("c", category="x", author="z"),
    ]
    starts, numbers, _ = features_of(items, ignored=["author"])
    a, b, c = (set(part) for part in np.split(numbers, starts[1:-1]))
    assert [len(a), len(b), len(c), len(a & b), len(a & c), len(b & c)] == [6, 6, 2, 1, 1, 0]
