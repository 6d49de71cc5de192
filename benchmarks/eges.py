"""EGES beside gensim's skip-gram on the same walks over grocery baskets.

By default both learn from January to October and predict which products share a basket after that.
--validate does the same two months earlier, over several learning rates: every choice was made there.
--speed only times them.
"""

import argparse
import os
import tempfile
import time
from dataclasses import replace

import faiss
import numpy as np
import pandas as pd
from gensim.models import Word2Vec

from benchmarks import grocery
from rerank.learning.eges.features import features_of
from rerank.learning.eges.graph import session_links
from rerank.learning.eges.training import Options, train, walks_over
from rerank.learning.ranking.quality import auc
from schemas.messages import Item

RATES = (0.025, 0.05, 0.1)
GENSIM_RATES = (0.1, 0.2)  # The best of RATES was the highest, so it gets one more.
AUC_PAIRS, RECALL_PAIRS, COLD_RECALL_PAIRS = 100_000, 10_000, 3_000


def ids_alone(items):
    return features_of(Item(item.item_id) for item in items)


def three_attributes(items):
    """Category, type of product and manufacturer."""
    return features_of(Item(item.item_id, category=item.category[1:], author=item.author) for item in items)


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, time.perf_counter() - wall, time.process_time() - cpu


def skip_gram(walks, size, options):
    """gensim's vectors, and the seconds of its training alone. It reads a file, which is its fastest way."""
    model = Word2Vec(
        sg=1,
        vector_size=options.dimensions,
        window=options.window,
        negative=options.negatives,
        alpha=options.rate,
        workers=options.threads,
        sample=0,
        min_count=1,
    )
    with tempfile.NamedTemporaryFile("w") as text:
        text.writelines(" ".join(map(str, walk)) + "\n" for walk in walks.tolist())
        text.flush()
        model.build_vocab(corpus_file=text.name)
        _, *seconds = timed(lambda: model.train(corpus_file=text.name, total_words=walks.size, epochs=1))
    vectors = np.zeros((size, options.dimensions), np.float32)
    vectors[list(map(int, model.wv.index_to_key))] = model.wv.vectors
    return vectors, *seconds


class Exam:
    """Pairs from later baskets. A pair is cold if either product is on no walk."""

    COLUMNS = (
        *("AUC", "AUC, uniform", "AUC warm", "AUC cold", "AUC across"),
        *("recall@20", "recall warm", "recall cold", "recall across"),
    )

    def __init__(self, items, later, warm):
        random = np.random.default_rng(0)
        pairs = random.permutation(np.stack(session_links(later, 30 * 60_000, 1), axis=1))
        self.true = pairs[:AUC_PAIRS]
        # False partners are as popular as true ones, so popularity alone scores 0.5 against them.
        self.matched = np.stack([self.true[:, 0], random.permutation(self.true[:, 1])], axis=1)
        self.uniform = np.stack([self.true[:, 0], random.choice(np.unique(pairs), len(self.true))], axis=1)
        self.pool = np.union1d(pairs, np.flatnonzero(warm))
        self.warm, self.departments = warm, pd.factorize(pd.Series([i.category[0] for i in items]))[0]
        self.asked, self.asked_cold = pairs[:RECALL_PAIRS], pairs[self.is_cold(pairs)][:COLD_RECALL_PAIRS]

    def is_cold(self, pairs):
        return ~self.warm[pairs].all(axis=1)

    def is_across(self, pairs):
        return np.not_equal(*self.departments[pairs.T])

    def of_vectors(self, vectors):
        vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)

        def nearest(queries):
            found = self.pool[
                faiss.knn(vectors[queries], vectors[self.pool], 21, faiss.METRIC_INNER_PRODUCT)[1]
            ]
            return np.where(vectors[queries].any(axis=1, keepdims=True), found, -1)

        return self._marks(lambda pairs: np.einsum("ij,ij->i", *vectors[pairs.T]), nearest)

    def of_popularity(self, counts):
        return self._marks(
            lambda pairs: counts[pairs[:, 1]], lambda q: np.tile(np.argsort(-counts)[:21], (len(q), 1))
        )

    def _marks(self, score, nearest):
        def area(false, chosen=lambda pairs: slice(None)):
            scores = [score(pairs[chosen(pairs)]) for pairs in (self.true, false)]
            return auc(np.concatenate(scores), np.repeat([True, False], list(map(len, scores))))

        def hits(pairs):
            found = nearest(pairs[:, 0])
            among_twenty = np.cumsum(found != pairs[:, :1], axis=1) <= 20
            return ((found == pairs[:, 1:]) & among_twenty).any(axis=1)

        parts = (lambda pairs: ~self.is_cold(pairs), self.is_cold, self.is_across)
        areas = [area(self.matched), area(self.uniform), *(area(self.matched, part) for part in parts)]
        hit, warm, across = hits(self.asked), ~self.is_cold(self.asked), self.is_across(self.asked)
        rates = [hit, hit[warm], hits(self.asked_cold), hit[across]]
        return [f"{value:.3f}" for value in areas] + [f"{rate.mean():.2%}" for rate in rates]


def helped(vectors, items, warm):
    """What we do for EGES, done for gensim: centre, and give a cold product the mean of its type."""
    vectors = np.where(warm[:, None], vectors - vectors[warm].mean(axis=0), np.nan)
    means = pd.DataFrame(vectors).groupby([str(item.category) for item in items]).transform("mean")
    return np.nan_to_num(np.where(warm[:, None], vectors, means)).astype(np.float32)


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def quality(data, options, validate):
    items = data.items
    start, end = (grocery.VALIDATION, grocery.TEST) if validate else (grocery.TEST, grocery.END)
    earlier = grocery.between(data.purchases, 0, start)
    walks = walks_over(earlier, len(items), options)
    warm = np.bincount(walks.ravel(), minlength=len(items)) > 0
    exam = Exam(items, grocery.between(data.purchases, start, end), warm)
    cold, across = exam.is_cold(exam.true).mean(), exam.is_across(exam.true).mean()
    print(f"{walks.size:,} tokens, {warm.sum():,} products; pairs: {cold:.1%} cold, {across:.1%} across\n")
    row("vectors", *exam.COLUMNS)
    row(*["---"] * (1 + len(exam.COLUMNS)))
    for rate in RATES if validate else GENSIM_RATES:
        vectors = skip_gram(walks, len(items), replace(options, rate=rate))[0]
        row(f"gensim, rate {rate}", *exam.of_vectors(vectors))
        row("the same, centred, cold from type", *exam.of_vectors(helped(vectors, items, warm)))
    row("ours, ids alone", *exam.of_vectors(train(walks, ids_alone(items), options)))
    features = features_of(items)
    for rate in RATES if validate else (options.rate,):
        row(f"EGES, rate {rate}", *exam.of_vectors(train(walks, features, replace(options, rate=rate))))
    row("none: best sellers", *exam.of_popularity(np.bincount(earlier.items, minlength=len(items))))


def speed(data, options, tokens):
    items = data.items
    walks = walks_over(grocery.between(data.purchases, 0, grocery.TEST), len(items), options)
    walks = walks[: tokens // walks.shape[1]]
    alone, three = ids_alone(items), three_attributes(items)
    train(walks[:10], alone, options)
    row("trainer", "threads", "tokens a second", "times gensim", "tokens a CPU-second", "times gensim")
    row(*["---"] * 6)
    for threads in sorted({1, options.threads}):
        using = replace(options, threads=threads)
        seconds = {"gensim": skip_gram(walks, len(items), using)[1:]}
        for name, features in (("ours, no attributes", alone), ("ours, three attributes", three)):
            seconds[name] = timed(lambda: train(walks, features, using))[1:]  # noqa: B023
        for name, own in seconds.items():
            pairs = zip(own, seconds["gensim"], strict=True)
            row(name, str(threads), *(f"{walks.size / s:,.0f} | {peer / s:.1f}" for s, peer in pairs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--tokens", type=int, default=4_000_000, help="for --speed")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for --speed")
    arguments = parser.parse_args()
    if arguments.speed:
        speed(grocery.load(), Options(threads=arguments.threads), arguments.tokens)
    else:
        quality(grocery.load(), Options(), arguments.validate)


if __name__ == "__main__":
    main()
