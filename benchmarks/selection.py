"""The CPU time of the service's selection, from a request's slate to its picks, with and without rules."""

import time

import numpy as np

from benchmarks.paired import print_table
from rerank.diversity.slate import METHODS, blend_of, diversify
from rerank.items import Items, describe
from rerank.rules.book import Rulebook
from schemas.messages import Item
from schemas.settings.ranking import Diversity
from schemas.settings.rules import Rules

K, NOW, LISTS, ROUNDS = 20, 10**9, 50, 60
FIVE_RULES = Rules(
    block={"tag": {"tags": 7}},
    boost={"line": {"categories": 1, "by": 0.3}},
    decay={"all": {"half_life_hours": 48}},
    limit={
        "category": {"per": "category", "at_most": 2, "within": 5},
        "author": {"per": "author", "at_most": 1, "within": 8},
    },
)
CASES = {
    "100 candidates": (100, 1.0, Rules()),
    "100, five rules": (100, 1.0, FIVE_RULES),
    "100, a fifth with no embedding": (100, 0.8, Rules()),
    "20": (20, 1.0, Rules()),
    "1,000": (1000, 1.0, Rules()),
}


def catalog(random, embedded):
    centres = random.normal(size=(60, 64))
    return describe(
        [
            Item(
                str(row),
                category=[topic % 5, topic % 20, topic],
                tags=random.integers(200, size=random.integers(3, 8)).tolist(),
                author=int(random.integers(300)),
                embedding=random.normal(centres[topic]).tolist() if random.random() < embedded else None,
                published_at=int(random.integers(1, NOW)),
            )
            for row, topic in enumerate(random.integers(60, size=2000).tolist())
        ]
    )


def timer(candidates, embedded, rules):
    """A function that ranks some lists with the default settings and returns the seconds for each."""
    random, settings, book = np.random.default_rng(0), Diversity(), Rulebook(rules)
    items, history, repeats = catalog(random, embedded), settings.window, np.zeros(candidates, np.int64)
    slates = [
        Items(random.choice(items.rows, history + candidates, False), items.words) for _ in range(LISTS)
    ]
    how = METHODS[settings.method], settings.theta, settings.window, blend_of(**dict(settings.similarity))

    def run():
        inputs = [(slate, random.normal(size=candidates), np.zeros(candidates, np.int8)) for slate in slates]
        started = time.thread_time()
        for slate, scores, tiers in inputs:
            book.block(slate, tiers)
            book.adjust(slate, scores, repeats, NOW)
            diversify(slate, history, scores, tiers, K, *how, book.placement)
        return (time.thread_time() - started) / LISTS

    return run


def main():
    timers = [timer(*case) for case in CASES.values()]
    medians = np.median([[run() for run in timers] for _ in range(ROUNDS)], axis=0)
    rows = [[name, f"{seconds * 1e6:.1f}"] for name, seconds in zip(CASES, medians, strict=True)]
    print_table(f"DPP, k {K}: 64 dimensions, categories, tags and authors", ["list", "microseconds"], rows)


if __name__ == "__main__":
    main()
