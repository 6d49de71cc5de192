"""The offline measures of a setting's feeds: relevance, diversity, repetition and coverage."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rerank.evaluation.estimates import Floats, Ratio
from rerank.evaluation.logs import Offered, Served

DEPTH = 10
"""The places that nDCG looks at."""

Codes = NDArray[np.uint64]


class Judge:
    """Measures any feeds that were made of the `offered` lists, one feed for each."""

    def __init__(self, offered: Offered) -> None:
        self._offered = offered
        self._users = np.array(offered.users, np.int64)
        self._depths = np.minimum(offered.wanted, DEPTH)
        pairs = _paired(offered.owners, offered.keys)
        self._order = np.argsort(pairs)
        self._pairs = pairs[self._order]
        clicks = np.zeros(len(pairs))
        clicks[list(offered.clicked)] = 1
        self._gains = {"ndcg": clicks, "score_kept": np.maximum(offered.scores, 0)}
        self._ideals = {name: self._ideal(gains) for name, gains in self._gains.items()}
        self._stock = {"item_coverage": _distinct(offered.keys)}
        self._stock["category_coverage"] = _distinct(offered.categories)

    @property
    def clicked_lists(self) -> int:
        return int(np.count_nonzero(self._ideals["ndcg"]))

    def ratios(self, served: Served) -> dict[str, Ratio]:
        owners, lengths = served.owners, np.array(served.lengths)
        categories = served.categories
        new_categories = _is_first(_paired(owners, categories)) & (categories != 0)
        repeats = ~_is_first(_paired(self._users[owners], served.keys))
        parts: dict[str, tuple[ArrayLike, ArrayLike]] = {
            **self._ndcgs(served),
            "categories": (self._by_list(owners, new_categories), lengths > 0),
            "distance": (served.distances, lengths > 1),
            "repeats": (self._by_list(owners, repeats), lengths),
        }
        if served.value_items:
            parts["value_share"] = (served.value_items, lengths)
        return {name: Ratio.by_user(self._users, *pair) for name, pair in parts.items()}

    def coverage(self, served: Served) -> dict[str, float]:
        """The shares of the offered items and categories that were served at least once."""
        shown = {"item_coverage": served.keys, "category_coverage": served.categories}
        return {
            name: float(np.isin(stock, shown[name]).mean())
            for name, stock in self._stock.items()
            if len(stock)
        }

    def _ndcgs(self, served: Served) -> dict[str, tuple[Floats, Floats]]:
        owners, results = served.owners, {}
        pairs = _paired(owners, served.keys)
        # A recalled item was never offered, and so has no gain.
        known = np.isin(pairs, self._pairs)
        entries = self._order[np.searchsorted(self._pairs, pairs[known])]
        for name, gains in self._gains.items():
            ideal = self._ideals[name]
            gained = self._discounted(owners[known], served.places[known], gains[entries])
            results[name] = (gained / np.where(ideal > 0, ideal, 1), (ideal > 0).astype(float))
        return results

    def _ideal(self, gains: Floats) -> Floats:
        owners = self._offered.owners
        return self._discounted(owners, self._offered.places, gains[np.lexsort((-gains, owners))])

    def _discounted(self, owners: NDArray[np.int64], places: NDArray[np.int64], gains: Floats) -> Floats:
        return self._by_list(owners, gains * (places < self._depths[owners]) / np.log2(places + 2))

    def _by_list(self, owners: NDArray[np.int64], values: Floats | NDArray[np.bool_]) -> Floats:
        return np.bincount(owners, values, len(self._users)).astype(float)


def _paired(numbers: NDArray[np.int64], codes: Codes) -> Codes:
    """One 64-bit hash of a small number and a code that is already a hash."""
    return codes + numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def _is_first(codes: Codes) -> NDArray[np.bool_]:
    first = np.zeros(len(codes), bool)
    first[np.unique(codes, return_index=True)[1]] = True
    return first


def _distinct(codes: Codes) -> Codes:
    return np.unique(codes[codes != 0])
