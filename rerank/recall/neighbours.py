"""Nearest embeddings, in Faiss's inverted lists. Importing this module needs the `recall` extra."""

from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from rerank.catalog import RowNumbers
from rerank.items import NO_ITEMS, Items, embedding_start
from rerank.jit import kernel
from rerank.loops import dot
from rerank.recall.shelves import Entries, Period, row_of, with_room

Vectors = NDArray[np.float32]

EXACT_UP_TO = 10_000
"""Up to this many vectors all are compared. Past it, only those in the clusters nearest to a query."""
_SCANNED = 5_000
_NEWEST_COMPARED = 1_000
_SAMPLES_A_CLUSTER = 16
_TASTE_DECAY = 0.9
_VOTE_DECAY = 0.7
_VOTE_WIDTH = 0.1  # A vote falls by a factor of e with each such step of the cosine.


class Neighbours:
    """Vectors of different lengths cannot be compared, so each length has a space of its own."""

    def __init__(self) -> None:
        self._spaces: dict[int, _Space] = {}
        self._lengths = np.zeros(0, np.uint16)
        faiss.omp_set_num_threads(1)  # A worker is one core; more threads would only spin.
        nothing = _vectors(NO_ITEMS, np.zeros(0, np.int64), 1)
        _votes(nothing, nothing)  # Compile now, not when the first vector comes.
        _closeness(NO_ITEMS, np.zeros(0, np.uint64), nothing)

    def update(self, items: Items, numbers: RowNumbers, wanted: NDArray[np.bool_]) -> None:
        """These distinct rows have changed, and only the wanted ones are to be found."""
        self._lengths = with_room(self._lengths, len(items.rows))
        before, after = self._lengths[numbers], items.rows["dimensions"][numbers] * wanted
        self._lengths[numbers] = after
        for length in {*before.tolist(), *after.tolist()} - {0}:
            space = self._spaces.get(length) or self._spaces.setdefault(length, _Space(length))
            space.update(items, numbers[before == length], numbers[after == length])
            if not space.size:
                del self._spaces[length]

    def near(
        self, items: Items, clicked: RowNumbers, count: int, seed: int, period: Period | None = None
    ) -> RowNumbers:
        """Rows near the user's taste, the last click and one other, in the order that all clicks vote for."""
        lengths = items.rows["dimensions"][clicked].tolist()
        length = next((length for length in reversed(lengths) if length in self._spaces), None)
        if length is None:
            return np.zeros(0, np.int64)
        clicks = _vectors(items, clicked[np.equal(lengths, length)], length)
        queries = clicks[-1:]
        if len(clicks) > 1:
            taste = _TASTE_DECAY ** np.arange(len(clicks) - 1, -1, -1, dtype=np.float32) @ clicks
            queries = np.array([taste, clicks[-1], clicks[seed % (len(clicks) - 1)]])
        queries = queries[queries.any(axis=1)]
        found = self._spaces[length].search(queries, count)
        if period:
            found = found[items.rows["published"][found] >= period.oldest]
            if len(found) < count:  # The index knows no ages, and most of what it found was too old.
                found = np.union1d(found, _nearest(items, period.entries[:_NEWEST_COMPARED], queries, count))
        votes = _votes(_vectors(items, found, length), clicks)
        return found[np.lexsort((items.rows["key"][found], -votes))]


class _Space:
    """When half of the vectors have changed, new clusters are learnt. The other vectors then move over a
    few with each update, and both indexes are searched until the old one is empty."""

    def __init__(self, length: int) -> None:
        self.size = 0
        self._length = length
        self._indexes = [_index(np.ones((1, length), np.float32))]
        self._edition, self._changes = 1, 0
        self._editions = np.zeros(0, np.int32)  # Of the index that holds each row; 0 for none.
        self._unmoved: RowNumbers = np.zeros(0, np.int64)

    def update(self, items: Items, removed: RowNumbers, added: RowNumbers) -> None:
        self._editions = with_room(self._editions, len(items.rows))
        self._remove(removed)
        self.size += len(added) - len(removed)
        self._changes += (changes := max(len(added), len(removed)))
        exact = self.size <= EXACT_UP_TO and self._indexes[0].nlist == 1
        if 2 * self._changes >= self.size > 0 and not exact and len(self._indexes) == 1:
            self._regroup(items, added)
        moving, self._unmoved = np.split(self._unmoved, [4 * changes + 64])
        moving = moving[self._editions[moving] == self._edition - 1]
        self._remove(moving)
        self._add(items, np.concatenate([added, moving]))
        if not self._indexes[-1].ntotal and len(self._indexes) > 1:
            self._indexes.pop()
            self._unmoved = self._unmoved[:0]

    def search(self, queries: Vectors, count: int) -> RowNumbers:
        """The distinct rows among each index's `count` nearest to each query."""
        found = set()
        for index in self._indexes:
            index.max_codes = 0 if index.nlist == 1 else count + _SCANNED * index.ntotal // self.size
            found.update(index.search(queries, count)[1].ravel().tolist())
        return np.fromiter(found - {-1}, np.int64)

    def _remove(self, numbers: RowNumbers) -> None:
        for age, index in enumerate(self._indexes):
            held = numbers[self._editions[numbers] == self._edition - age]
            index.remove_ids(faiss.IDSelectorArray(held))
        self._editions[numbers] = 0

    def _add(self, items: Items, numbers: RowNumbers) -> None:
        if len(numbers):
            # A trace of the key orders equal vectors, which would otherwise be found in order of arrival.
            scale = 1 - (items.rows["key"][numbers] % 65536).astype(np.float32) / (1 << 24)
            self._indexes[0].add_with_ids(_vectors(items, numbers, self._length) * scale[:, None], numbers)
            self._editions[numbers] = self._edition

    def _regroup(self, items: Items, coming: RowNumbers) -> None:
        self._unmoved = np.flatnonzero(self._editions)
        centres = np.ones((1, self._length), np.float32)
        if self.size > EXACT_UP_TO:
            members, clusters = np.concatenate([self._unmoved, coming]), int(self.size**0.5)
            sample = np.random.default_rng(0).choice(
                members, min(self.size, _SAMPLES_A_CLUSTER * clusters), False
            )
            means: Any = faiss.Kmeans(
                self._length, clusters, niter=4, spherical=True, min_points_per_centroid=1
            )
            means.train(_vectors(items, sample, self._length))
            centres = means.centroids
        self._indexes.insert(0, _index(centres))
        self._edition, self._changes = self._edition + 1, 0


def _index(centres: Vectors) -> Any:
    clusters, length = centres.shape
    nearest = faiss.IndexFlatIP(length)
    nearest.add(centres)
    half_floats, product = faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
    index: Any
    if clusters == 1:
        index = faiss.IndexIVFFlat(nearest, length, clusters, product)
    else:
        index = faiss.IndexIVFScalarQuantizer(nearest, length, clusters, half_floats, product, False)
    index.train(centres)
    index.set_direct_map_type(faiss.DirectMap.Hashtable)  # type: ignore[attr-defined]
    index.nprobe = 16
    return index


def _nearest(items: Items, entries: Entries, queries: Vectors, count: int) -> RowNumbers:
    numbers, closeness = _closeness(items, entries, queries)
    return numbers if len(numbers) <= count else numbers[np.argpartition(-closeness, count)[:count]]


@kernel
def _closeness(items: Items, entries: Entries, queries: Vectors) -> tuple[RowNumbers, Vectors]:
    """The rows whose vectors are as long as the queries, and each one's largest product with a query."""
    floats, length, count = items.words.view(np.float32), queries.shape[1], 0
    numbers, starts = np.empty(len(entries), np.int64), np.empty(len(entries), np.int64)
    for entry in entries:
        row = items.rows[row_of(entry)]
        numbers[count], starts[count] = row_of(entry), embedding_start(row)
        count += row["dimensions"] == length
    closeness = np.full(count, -np.inf, np.float32)
    for query in queries:
        for i in range(count):
            closeness[i] = max(closeness[i], dot(floats[starts[i] : starts[i] + length], query, length))
    return numbers[:count], closeness


@kernel
def _votes(vectors: Vectors, clicks: Vectors) -> NDArray[np.float64]:
    """Being close to one or two clicks foretells the next one better than being near their mean does."""
    votes = np.zeros(len(vectors))
    for i in range(len(vectors)):
        for click in range(len(clicks)):
            cosine = dot(vectors[i], clicks[click], vectors.shape[1])
            votes[i] = _VOTE_DECAY * votes[i] + np.exp(cosine / _VOTE_WIDTH)
    return votes


@kernel
def _vectors(items: Items, numbers: RowNumbers, length: int) -> Vectors:
    vectors, floats = np.empty((len(numbers), length), np.float32), items.words.view(np.float32)
    for i in range(len(numbers)):
        start = embedding_start(items.rows[numbers[i]])
        for d in range(length):
            vectors[i, d] = floats[start + d]
    return vectors
