import numpy as np
import pytest

from rerank.catalog import Catalog
from rerank.recall import neighbours
from rerank.recall.neighbours import Neighbours
from schemas.messages import Item


@pytest.fixture
def indexed(monkeypatch):
    monkeypatch.setattr(neighbours, "EXACT_UP_TO", 200)
    monkeypatch.setattr(neighbours, "_SCANNED", 400)
    catalog, index = Catalog(), Neighbours()
    catalog.listeners.append(
        lambda rows: index.update(catalog.items, rows, catalog.items.rows["flags"][rows] > 0)
    )
    return catalog, index


def clustered(seed, count=3000):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(40, 16))[random.integers(40, size=count)] + random.normal(
        0, 0.4, (count, 16)
    )
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def put(catalog, vectors, rows):
    catalog.put([Item(str(row), embedding=vectors[row].tolist()) for row in rows])


def share_of_true_neighbours(catalog, index, vectors):
    shares = []
    for row in range(0, len(vectors), len(vectors) // 20):
        found = index.near(catalog.items, np.array([row]), 10, 0).tolist()
        assert len(set(found)) == len(found)
        shares.append(np.isin(np.argsort(-vectors @ vectors[row])[:10], found).mean())
    return np.mean(shares)


def test_neighbours_stay_right_while_a_catalog_grows_and_is_embedded_anew(indexed):
    catalog, index = indexed
    vectors, anew = clustered(0), clustered(1)
    for end in range(100, 3001, 100):
        put(catalog, vectors, range(end - 100, end))
        assert share_of_true_neighbours(catalog, index, vectors[:end]) > 0.85
    for rows in np.random.default_rng(2).permutation(3000).reshape(10, -1):
        vectors[rows] = anew[rows]
        put(catalog, vectors, rows)
        assert share_of_true_neighbours(catalog, index, vectors) > 0.85


def test_forgotten_items_are_never_found_even_while_vectors_move_between_indexes(indexed):
    catalog, index = indexed
    vectors = clustered(0, 1200)
    put(catalog, vectors, range(600))
    put(catalog, vectors, range(600, 1200))
    put(catalog, vectors, range(590))
    put(catalog, vectors, range(590, 600))
    for row in range(1199, 0, -1):
        catalog.forget(str(row))
        assert index.near(catalog.items, np.array([0]), 30, 0).max() < row
    assert index.near(catalog.items, np.array([0]), 30, 0).tolist() == [0]


def test_a_zero_vector_has_no_neighbours(indexed):
    catalog, index = indexed
    put(catalog, np.array([[0.0, 0.0], [1.0, 0.0]]), range(2))
    assert not len(index.near(catalog.items, np.array([0]), 5, 0))
