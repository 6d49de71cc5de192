import numba
import numpy as np
import pytest

from rerank.lanes import LANES, load, store
from rerank.loops import dots, log


@numba.njit
def logarithms(numbers):
    found = np.empty_like(numbers)
    for at in range(0, len(numbers), LANES):
        store(found, at, log(load(numbers, at)))
    return found


@numba.njit
def products(values, ours, theirs, length):
    found = np.empty(LANES)
    store(found, 0, dots(values, load(ours, 0), load(theirs, 0), length))
    return found


def test_the_logarithm_is_exact_to_rounding_at_every_scale():
    near_one = 1 + np.linspace(-1e-9, 1e-9, 800)
    numbers = np.concatenate([np.logspace(-300, 300, 800), np.linspace(0.001, 2, 8000), near_one, np.ones(8)])
    np.testing.assert_allclose(logarithms(numbers), np.log(numbers), rtol=1e-15, atol=0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_dot_products_of_any_length_ignore_what_lies_past_it(dtype):
    random = np.random.default_rng(0)
    for length in range(50):
        table = np.full((12, 50), np.nan, dtype)
        table[:, :length] = random.integers(-9, 10, (12, length))
        ours, theirs = random.integers(12, size=(2, LANES))
        expected = (table[ours, :length] * table[theirs, :length]).sum(axis=1).tolist()
        assert products(table, ours, theirs, length).tolist() == expected
        assert products(table.ravel(), ours * 50, theirs * 50, length).tolist() == expected
