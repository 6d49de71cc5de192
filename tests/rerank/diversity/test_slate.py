import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.missing_fields import exposure_ratio
from rerank.diversity.slate import METHODS, blend_of, similarities
from rerank.items import describe
from schemas.messages import Item
from tests.oracles.greedy import TOLERANCE, penalties, shortfalls
from tests.oracles.similarity import blended_matrix
from tests.support.slates import WEIGHTS, random_items, select


@pytest.fixture
def random():
    return np.random.default_rng(11)


def matrix_of(items, weights=WEIGHTS, history=0):
    return similarities(describe(items), history, range(len(items)), blend_of(**weights))


@pytest.mark.parametrize("missing", [0, 0.3, 0.8])
@pytest.mark.parametrize("weights", [WEIGHTS, *({name: 1} for name in WEIGHTS)])
def test_similarity_matches_its_definition_and_is_positive_definite(weights, missing, random):
    items = random_items(random, 30, missing)
    matrix = matrix_of(items, weights, history=4)
    assert matrix == pytest.approx(blended_matrix(items, range(4, 30), weights)[0], abs=1e-6)
    assert np.linalg.eigvalsh(matrix).min() > 0.00099


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("window", [0, 1, 8, 11, 100])
def test_every_pick_has_the_largest_gain_of_the_lowest_tier(method, window, random):
    for missing, history, theta in (0, 0, 0.6), (0, 13, 0), (0.15, 3, 0.3), (0.15, 13, 0.6):
        items, scores = random_items(random, history + 28, missing), random.normal(size=28)
        tiers = random.choice([-1, 0, 0, 1, 5], 28)
        matrix, bare, overlap = blended_matrix(items, history + np.flatnonzero(tiers >= 0), WEIGHTS)
        assert not bare.any()

        picks, charged, _ = select(items, scores, 20, tiers=tiers, method=method, theta=theta, window=window)

        def lowest_tier(_, left, tiers=tiers):
            return [i for i in left if tiers[i] == min(tier for tier in tiers[left] if tier >= 0)]

        assert len(picks) == min(20, sum(tiers >= 0))
        assert (
            shortfalls(method, picks, scores, matrix, theta, window, history, lowest_tier, overlap).max()
            < TOLERANCE
        )
        shown = [*range(history), *(history + picks)]
        expected = [
            penalties(method, matrix, shown[:i], window, [shown[i]], overlap)[0]
            for i in range(history, len(shown))
        ]
        assert charged == pytest.approx(expected, abs=TOLERANCE)


def test_nothing_eligible_gives_an_empty_page(random):
    items = random_items(random, 3)
    assert [len(part) for part in select(items, [1, 2], 5, tiers=[-1, -1])] == [0, 0, 0]
    assert len(select(items, [], 5)[0]) == len(select([], [], 5)[0]) == len(select(items, [1, 2], 0)[0]) == 0


def test_ties_go_to_the_higher_score_then_the_earlier_item():
    items = [Item(str(i), category="cars") for i in range(5)]
    assert select(items, [1, 2, 1, 2, 3], 5, theta=0, window=2)[0].tolist() == [4, 1, 3, 0, 2]


def test_the_order_of_the_list_changes_nothing(random):
    items, scores, shuffled = random_items(random, 40, 0.3), random.normal(size=40), random.permutation(40)
    again = select([items[i] for i in shuffled], scores[shuffled], 20)[0]
    assert shuffled[again].tolist() == select(items, scores, 20)[0].tolist()


@pytest.mark.parametrize("count", [30, 200])
def test_ineligible_candidates_change_nothing_even_without_a_score(count, random):
    items, scores = random_items(random, 2 * count, 0.3), random.normal(size=2 * count)
    scores[::4] = np.nan
    with_them = select(items, scores, 20, tiers=[-1, 0] * count)[0]
    assert (with_them // 2).tolist() == select(items[1::2], scores[1::2], 20)[0].tolist()


def test_the_commonest_embedding_size_wins_and_zeros_are_no_embedding(random):
    items = random_items(random, 12)
    odd = [[1.0] * 40, [1.0] * 40, [1.0], [0.0] * 21]
    mixed = [replace(item, embedding=vector) for item, vector in zip(items, odd, strict=False)]
    without = [replace(item, embedding=None) for item in mixed]
    assert np.array_equal(matrix_of(mixed + items[4:]), matrix_of(without + items[4:]))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("share", [0.1, 0.5, 1])
def test_items_with_no_metadata_keep_their_places_in_score_order(method, share, random):
    bare, scores = random.random(50) < share, random.normal(size=50)
    items = [Item(item.item_id) if bare[i] else item for i, item in enumerate(random_items(random, 50))]
    by_score = np.argsort(-scores)
    picks = select(items, scores, 50, method=method, theta=0.3)[0]
    assert np.where(bare[picks], picks, -1).tolist() == np.where(bare[by_score], by_score, -1).tolist()


@pytest.mark.parametrize("field", ["category", "embedding"])
def test_lacking_a_field_changes_exposure_little_even_when_the_window_covers_every_category(field):
    assert 0.85 < exposure_ratio((field,), share=0.1, categories=5, lists=1000) < 1.2


def test_history_with_no_metadata_changes_nothing(random):
    items, scores = random_items(random, 30), random.normal(size=30)
    after_bare = select([Item("x"), Item("y"), *items], scores, 20)[0]
    assert after_bare.tolist() == select(items, scores, 20)[0].tolist()


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_a_weight_that_would_break_the_blend_is_refused(weight):
    with pytest.raises(ValueError, match="weights"):
        blend_of(tree=1, tags=weight)
