"""What recall costs on a large synthetic catalog: `python -m benchmarks.recall --latency`."""

import time

import numpy as np
import psutil

from rerank.catalog import Catalog
from rerank.exposure import with_seen
from rerank.hashing import keys
from rerank.recall.paths import PATHS
from rerank.recall.plan import Plan
from rerank.recall.recaller import Recaller
from rerank.state import DAY, User
from schemas.messages import Candidate, Item
from schemas.settings.recall import Recall

NOW, CHUNK, TOPICS, DIMENSIONS = 1_700_000_000_000, 1_000, 5_000, 64


class Bench:
    def __init__(self, size):
        self.size, self.random = size, np.random.default_rng(0)
        self.centres = self.random.normal(size=(TOPICS, DIMENSIONS))
        self.catalog, self.plan = Catalog(), Plan(Recall(enabled=True))
        self.recaller = Recaller(self.catalog, [self.plan])
        self.indexing = []
        self.catalog.listeners[:] = [self._timed(listener) for listener in self.catalog.listeners]

    def _timed(self, listener):
        return lambda rows: self.indexing.append(cpu_of(listener, rows))

    def put(self, numbers):
        """Topics of uneven size, each with its vectors around a centre; an author and three tags an item."""
        topics = (TOPICS * self.random.random(len(numbers)) ** 2).astype(int)
        vectors = self.centres[topics] + self.random.normal(0, 0.7, (len(numbers), DIMENSIONS))
        drawn = self.random.integers([100_000, 365 * DAY, *[20_000] * 3], size=(len(numbers), 5))
        columns = zip(numbers, topics.tolist(), vectors.tolist(), drawn.tolist(), strict=True)
        self.catalog.put(
            [
                Item(
                    str(n), None, [topic % 30, topic], tags, author, embedding=vector, published_at=NOW - age
                )
                for n, topic, vector, (author, age, *tags) in columns
            ]
        )

    def some_ids(self, count):
        return list(map(str, self.random.integers(self.size, size=count).tolist()))

    def request(self, sent=100):
        """The CPU seconds of one request by a user with 20 clicks and 128 items seen."""
        rows = self.catalog.items.rows
        user = User(clicks=keys(self.some_ids(20)).tobytes())
        user.seen = with_seen(b"", rows, self.random.integers(len(rows), size=128), 1, 128).tobytes()
        candidates = [Candidate(item_id, score=self.random.random()) for item_id in self.some_ids(sent)]
        return cpu_of(
            self.recaller.recall, self.plan, candidates, user, 10, int(self.random.integers(2**62)), NOW
        )

    def true_neighbours_found(self, queries=20):
        settings = Recall(enabled=True, **(dict.fromkeys(PATHS, 0) | {"neighbours": 20}))
        rows, words = self.catalog.items
        windows = np.lib.stride_tricks.sliding_window_view(words.view(np.float32), DIMENSIONS)
        starts, asked = rows["start"] + rows["tags"], self.random.integers(len(rows), size=queries)
        cosines = np.hstack([windows[starts[asked]] @ windows[part].T for part in np.array_split(starts, 50)])
        shares = []
        for row, own in zip(asked, cosines, strict=True):
            found = self.recaller.recall(
                Plan(settings), [], User(clicks=rows["key"][row].tobytes()), 0, 0, NOW
            )
            true = {self.catalog.ids[other] for other in np.argpartition(-own, 21)[:21]}
            shares.append(sum(candidate.item_id in true for candidate in found) / 20)
        return np.mean(shares)


def cpu_of(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def spread(seconds):
    return "median {:.2f} ms, p99 {:.2f} ms".format(*1000 * np.percentile(seconds, [50, 99]))


def run(size):
    warm = Bench(CHUNK)
    warm.put(range(CHUNK))
    warm.request()
    bench, resident = Bench(size), psutil.Process().memory_info().rss
    for start in range(0, size, CHUNK):
        bench.put(range(start, min(start + CHUNK, size)))
    loading = [*bench.indexing, bench.request()]
    print(f"| {size:,} items, {DIMENSIONS} dimensions, default paths | CPU time |\n| --- | --- |")
    print(f"| indexing the catalog | {sum(loading):.1f} s, longest pause {max(loading):.2f} s |")
    print(f"| a request with 100 candidates | {spread([bench.request() for _ in range(2000)])} |")
    print(f"| a request with none | {spread([bench.request(0) for _ in range(2000)])} |")
    for changed in (1, 1000):
        seconds = []
        for _ in range(30):
            bench.put(bench.some_ids(changed))
            seconds.append(bench.request())
        print(f"| the first request after {changed:,} changed | {spread(seconds)} |")
    grown = psutil.Process().memory_info().rss - resident
    print(f"\nCatalog and indexes take {grown / 1e6:,.0f} MB.")
    print(f"Of the 20 true nearest neighbours, {bench.true_neighbours_found():.0%} are found.")
