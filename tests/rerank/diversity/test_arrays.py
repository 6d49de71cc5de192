"""One battery for `dpp`, `mmr` and `ssd`."""

import subprocess
import sys

import numpy as np
import pytest

from rerank import dpp, mmr, ssd
from tests.oracles.greedy import TOLERANCE, cosine_matrix, shortfalls


@pytest.fixture(params=[dpp, mmr, ssd])
def method(request):
    return request.param


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture
def scores(random):
    return random.random(30)


@pytest.fixture
def embeddings(random):
    return random.normal(size=(30, 24))


def score_order(scores):
    return sorted(range(len(scores)), key=lambda i: -scores[i])


@pytest.mark.parametrize("window", [None, 0, 1, 2, 7, 8, 9, 17])
def test_every_pick_has_the_largest_gain(method, window, random):
    for _ in range(24):
        count, shown = random.integers(1, 45), random.choice([0, 1, 5, 20])
        dimensions, theta = random.choice([1, 3, 8, 37, 64]), random.choice([0, 0.2, 0.5, 0.7, 0.95])
        topics = random.normal(size=(4, dimensions))[random.integers(4, size=shown + count)]
        vectors = topics + random.choice([0, 0.01, 0.3, 3]) * random.normal(size=topics.shape)
        vectors, scores = vectors.astype(random.choice(["f4", "f8"])), random.normal(size=count)

        picks = method(scores, vectors[shown:], 25, theta, window, vectors[:shown])

        assert len(picks) == min(count, 25)
        gaps = shortfalls(method.__name__, picks, scores, cosine_matrix(vectors), theta, window, shown)
        assert gaps.max() < TOLERANCE


def test_a_window_stays_exact_after_hundreds_of_slides(method, random):
    scores, vectors = random.random(250), random.normal(size=(250, 3))
    picks = method(scores, vectors, 250, 0.3, 6)
    assert shortfalls(method.__name__, picks, scores, cosine_matrix(vectors), 0.3, 6).max() < 1e-8


@pytest.mark.parametrize("window", [None, 3])
def test_a_ready_matrix_is_used_as_given(method, window, scores, embeddings):
    gram = embeddings @ embeddings.T / 10
    picks = method(scores, k=15, theta=0.5, window=window, similarity=gram)
    assert gram.min() < 0 < 1 < gram.max()
    assert shortfalls(method.__name__, picks, scores, gram, 0.5, window).max() < TOLERANCE


@pytest.mark.parametrize("window", [None, 3])
def test_a_singular_or_indefinite_matrix_still_gives_distinct_items(method, window, scores, random):
    assert method(scores, k=30, window=window, similarity=np.ones((30, 30))).tolist() == score_order(scores)
    for matrix in np.zeros((30, 30)), random.normal(size=(30, 30)), 1e200 * random.normal(size=(30, 30)):
        assert sorted(method(scores, k=30, window=window, similarity=matrix)) == list(range(30))


def test_an_item_is_forgotten_when_it_leaves_the_window(method):
    kinds = np.eye(2)[[0, 0, 0, 1, 1, 1]]
    assert method([6, 5.9, 5.8, 5.7, 5.6, 5.5], kinds, theta=0.3, window=1).tolist() == [0, 3, 1, 4, 2, 5]
    assert method([1, 0.9], np.eye(2), k=1, window=1, history=np.eye(2)[[1, 0]]).tolist() == [1]
    assert method([1, 0.9], np.eye(2), k=1, window=1, history=np.eye(2)[[0, 1]]).tolist() == [0]


@pytest.mark.parametrize("theta", [0, 0.7])
@pytest.mark.parametrize("window", [None, 3])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_identical_embeddings_give_score_order(method, theta, window, dtype, scores, embeddings):
    same = np.tile(embeddings[0].astype(dtype), (30, 1))
    assert method(scores, same, 20, theta, window).tolist() == score_order(scores)[:20]


def test_k_and_history_may_exceed_the_dimensions(method, scores, embeddings):
    assert len(set(method(scores, embeddings[:, :2], 25, history=embeddings[:, 2:4]))) == 25


@pytest.mark.parametrize("theta", [0.7, 0.999])
@pytest.mark.parametrize("times", [100, -1, 0, 1e308])
def test_any_scale_of_scores_gives_k_distinct_items(method, theta, times, scores, embeddings):
    assert len(set(method((2 * scores - 1) * times, embeddings, 20, theta))) == 20


def test_shifting_the_scores_changes_nothing(method, scores, embeddings):
    assert method(scores - 30, embeddings).tolist() == method(scores, embeddings).tolist()
    assert method(np.full(30, 1e18), embeddings).tolist() == method(np.zeros(30), embeddings).tolist()


@pytest.mark.parametrize("count", [50, 300])
def test_ties_go_to_the_higher_score_then_the_earlier_item(method, count, random):
    scores = random.integers(4, size=count)
    for theta in 0, 0.5, 1:
        assert method(scores, np.ones((count, 2)), count, theta, window=5).tolist() == score_order(scores)


def test_theta_one_is_score_order_and_zero_ignores_scores(method, scores, embeddings):
    assert method(scores, embeddings, 30, theta=1).tolist() == score_order(scores)
    assert (
        method(scores, embeddings, theta=0).tolist() == method(1e6 * scores**9, embeddings, theta=0).tolist()
    )


def test_k_is_clamped(method, scores, embeddings):
    assert method(scores, embeddings, k=0).tolist() == []
    assert method([], []).tolist() == method([], [], history=embeddings).tolist() == []
    assert method([], similarity=[]).tolist() == []
    assert sorted(method(scores, embeddings, k=10**12, window=10**30)) == list(range(30))


@pytest.mark.parametrize("theta", [0.7, 1])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("name", ["scores", "embeddings", "history"])
def test_a_value_that_is_not_finite_is_named_with_its_row(method, theta, bad, name, scores, embeddings):
    arguments = {"scores": scores, "embeddings": embeddings, "history": embeddings.copy()}
    arguments[name][(17,) if name == "scores" else (17, 5)] = bad
    with pytest.raises(ValueError, match=f"{name} row 17 "):
        method(**arguments, theta=theta)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"embeddings": [[1, 0], [1, 0, 0]]}, "embeddings row 1 has 3 dimensions"),
        ({"embeddings": [[1, 0], ["a", 0]]}, "embeddings row 1 is not"),
        ({"embeddings": [[1, 0], None]}, "embeddings row 1 is not"),
        ({"embeddings": np.array([[1, 0], [1, 0, 0]], object)}, "embeddings row 1 has 3 dimensions"),
        ({"embeddings": np.array([[1, 0], None], object)}, "embeddings row 1 is not"),
        ({"embeddings": np.eye(2) * 1j}, "embeddings row 0 is not"),
        ({"embeddings": np.eye(3)}, "embeddings has 3 rows for 2 scores"),
        ({"embeddings": [1, 2]}, "embeddings must have 2 axes"),
        ({"history": [[1, 0, 0]]}, "history row 0 has 3 dimensions"),
        ({"history": [[1, 0], [1]]}, "history row 1 has 1 dimensions"),
        ({"scores": [1, None]}, "scores row 1 "),
        ({"scores": np.eye(2)}, "scores must have 1 ax"),
        ({"theta": 1.5}, "theta"),
        ({"theta": np.nan}, "theta"),
        ({"k": -1}, "k must not be negative"),
        ({"window": -1}, "window must not be negative"),
        ({"similarity": np.eye(2)}, "either"),
        ({"embeddings": None}, "either"),
        ({"embeddings": None, "similarity": np.eye(3)}, "similarity has shape"),
        ({"embeddings": None, "similarity": [[1, 0], [np.nan, 1]]}, "similarity row 1 "),
        ({"embeddings": None, "similarity": np.eye(2), "history": np.eye(2)}, "history"),
    ],
)
def test_a_bad_argument_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        dpp(**{"scores": [1, 2], "embeddings": np.eye(2), **changes})


def test_a_zero_vector_has_cosine_zero_to_the_others(method, scores, embeddings):
    embeddings[::3] = 0
    picks = method(scores, embeddings, 20, 0.3)
    assert shortfalls(method.__name__, picks, scores, cosine_matrix(embeddings), 0.3).max() < TOLERANCE


@pytest.mark.parametrize(("dtype", "exponent"), [("f4", 30), ("f8", 300)])
def test_only_the_direction_of_an_embedding_matters(method, dtype, exponent, scores, embeddings):
    stretched = (embeddings * np.logspace(-exponent, exponent, 30)[:, None]).astype(dtype)
    assert method(scores, stretched, theta=0.3).tolist() == method(scores, embeddings, theta=0.3).tolist()


@pytest.mark.parametrize("length", [1, 1e-200, 1e200])
def test_a_long_page_of_doubles_is_as_exact(method, length, random):
    scores, vectors = random.random(60), random.normal(size=(60, 3)) @ random.normal(size=(3, 70))
    picks = method(scores, vectors * length, 50, 0.3, window=12)
    assert shortfalls(method.__name__, picks, scores, cosine_matrix(vectors), 0.3, 12).max() < TOLERANCE


def test_any_numeric_type_and_layout_is_taken_and_left_unchanged(method, random):
    scores, embeddings = random.permutation(30), random.integers(0, 100, (30, 24))
    expected = method(scores.tolist(), embeddings.tolist(), theta=0.01).tolist()
    for dtype in "u1", "i4", "f2", "f4", "f8", ">f8", "g", object:
        for layout in np.ascontiguousarray, np.asfortranarray, lambda array: array[::-1].copy()[::-1]:
            given = layout(scores.astype(dtype)), layout(embeddings.astype(dtype))
            assert method(*given, theta=0.01).tolist() == expected
            assert np.array_equal(given[0], scores) and np.array_equal(given[1], embeddings)


@pytest.mark.parametrize("cell", [list, np.float32, np.float64])
def test_a_column_with_a_vector_in_each_cell_is_a_table(method, cell, scores, embeddings):
    column = np.fromiter(map(cell, embeddings), object)
    expected = method(scores, embeddings, theta=0.3, history=embeddings[:2]).tolist()
    assert method(scores, column, theta=0.3, history=column[:2]).tolist() == expected


def test_the_functions_load_nothing_of_the_service():
    unwanted = "{'schemas', 'streams', 'faust', 'redis'}"
    program = f"import sys; from rerank import dpp, mmr, ssd; print({unwanted} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
