import numpy as np
import pytest

from rerank.items import describe
from rerank.learning.ranking.encoding import ENTRY, KNOTS, Encoder
from rerank.learning.ranking.features import Layout, observe
from schemas.messages import Item

FILM = Item("film", category=["a", "b"], tags=["x", "y"], author="ann", embedding=[3, 4])


def seen(candidates, clicked=(), context=None, **layout):
    upstream = np.zeros((len(candidates), 2))
    return observe(Layout(**layout), describe(candidates), upstream, describe(clicked), "u", 0, context)


def test_likeness_compares_a_candidate_with_each_click_newest_first():
    cousin = Item("cousin", category=["a", "c"], tags=["y", "z"], author="bob", embedding=[1, 0])
    other_size = Item("other", embedding=[1, 0, 0])
    likeness = seen([FILM], [other_size, cousin, FILM], vectors=True).likeness[0, 0]
    expected = [[1, 1, 1, 1, 2, 1, 1], [1, 1 / 2, 0, 0, 1, 1 / 3, 0.6], [1, 1 / 3, 0, 0, 0, 0, 0]]
    np.testing.assert_allclose(likeness[:3], expected, atol=1e-6)
    assert not likeness[3:].any()


def test_items_that_lack_a_field_do_not_share_it():
    assert seen([Item("a")], [Item("b")], vectors=True).likeness[0, 0, 0].tolist() == [1, 1, 0, 0, 0, 0, 0]


def test_vectors_are_ignored_unless_asked_for():
    assert seen([FILM], [FILM]).likeness[0, 0, 0, -1] == 0


def test_one_label_in_two_fields_makes_two_keys():
    keys = seen([Item("7", type=7, author=7, category=7, tags=[7])], tags=1).candidate.ravel()
    assert len(set(keys[keys > 0])) == np.count_nonzero(keys) == 7


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        (3, 3.0, True),
        (3, "3", True),
        (0.3, 0.4, True),
        (0.3, 0.6, False),
        (0.3, -0.3, False),
        (0, None, False),
    ],
)
def test_context_values_are_labels(one, other, alike):
    layout = Layout(context=("x",))
    items, upstream = describe([FILM]), np.zeros((1, 2))
    first, second = (observe(layout, items, upstream, items, "u", 0, {"x": x}).request for x in (one, other))
    assert (first == second).all() == alike


def test_an_amount_reaches_the_network_as_its_place_among_the_recorded_ones():
    encoder = Encoder(np.zeros(1, ENTRY), np.zeros(4, np.float32), np.tile(2.0 ** np.arange(KNOTS), (3, 1)))

    def given(value):
        return encoder.encode(seen([FILM], context={"x": value}, amounts=("x",))).amounts.ravel().tolist()

    assert given(2**16) == [1, 0]
    assert given(-5) == given(1) < given(2.5) < given(2**16) < given(2**32) == given(1e300)
    assert [given(odd) for odd in (None, "7", True, [1], 10**400, float("inf"))] == [[0, 0]] * 6


@pytest.mark.parametrize("context", ["text", [1, 2], {"x": {"y": [1, 2]}}, {"x": float("inf")}, {"y": 1}])
def test_a_context_of_another_shape_is_as_none(context):
    layout = Layout(context=("x",))
    items, upstream = describe([FILM]), np.zeros((1, 2))
    given, absent = (observe(layout, items, upstream, items, "u", 0, c).request for c in (context, None))
    assert given.tolist() == absent.tolist()
