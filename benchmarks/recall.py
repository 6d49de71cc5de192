"""The recall layer beside single paths on real events. --latency and --simulation run those parts instead.

Paths learn from the events before a cut in time. Each user's last events after it, at most five, are the
targets, and the 20 before those are the clicks that a path may use.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks import grocery, recall_latency, recall_simulation
from benchmarks.data import data_dir
from rerank.catalog import Catalog
from rerank.hashing import keys
from rerank.learning.eges.features import features_of
from rerank.learning.eges.graph import Behaviour, session_links
from rerank.learning.eges.training import Options, train, walks_over
from rerank.recall.paths import PATHS
from rerank.recall.plan import Plan
from rerank.recall.recaller import Recaller
from rerank.state import User
from schemas.messages import Candidate, Item
from schemas.settings import Settings
from schemas.settings.recall import Recall
from streams.embeddings import Corpus
from streams.recordings import BadLines, read

SIZE, CLICKS, TARGETS = 100, 20, 5
BEST_SINGLE = "co-visits 100"


def mix(quotas, **own):
    return Recall(
        enabled=True, quotas={"co-visits": 0, "popular": 0} | quotas, **(dict.fromkeys(PATHS, 0) | own)
    )


MIXES = {
    "popular 100": mix({"popular": 100}),
    BEST_SINGLE: mix({"co-visits": 100}),
    "neighbours 100": mix({}, neighbours=100),
    "ours alone: neighbours 60, authors 15, topics 15, tail 10": mix(
        {}, neighbours=60, authors=15, topics=15, tail=10
    ),
    "co-visits 50, ours 50": mix({"co-visits": 50}, neighbours=20, authors=10, topics=10, tail=10),
    "co-visits 80, ours 20": mix({"co-visits": 80}, neighbours=8, authors=4, topics=4, tail=4),
    "co-visits 90, neighbours 10": mix({"co-visits": 90}, neighbours=10),
    "co-visits 100 and ours 50": mix({"co-visits": 100}, neighbours=20, authors=10, topics=10, tail=10),
}


class Case(NamedTuple):
    clicks: np.ndarray
    targets: set[int]
    time: int


def ranklens(validate):
    settings, bad_lines = Settings(), BadLines()
    corpus = Corpus(settings.events, uncatalogued=True)
    files = sorted((data_dir() / "ranklens").glob("*.jsonl.gz"))
    corpus.read(read(files, settings, bad_lines), bad_lines)
    behaviour = corpus.behaviour()
    cuts = np.quantile(behaviour.times, [0.5, 0.7]).astype(int)
    return list(corpus.items()), *period(behaviour, *cuts, validate)


def groceries(validate):
    items, purchases = grocery.load()
    return items, *period(purchases, grocery.VALIDATION, grocery.TEST, validate)


def period(behaviour, validation, test, validate):
    """The events and their cut. A validation run never sees those of the test."""
    return (grocery.between(behaviour, 0, test), validation) if validate else (behaviour, test)


def cases_after(behaviour, cut):
    for _, events in pd.DataFrame(behaviour._asdict()).sort_values("times", kind="stable").groupby("users"):
        items, times = events["items"].to_numpy(), events["times"].to_numpy()
        known = max(len(items) - TARGETS, int(np.searchsorted(times, cut)), 1)
        clicks = items[:known][-CLICKS:]
        if targets := set(items[known:].tolist()) - set(clicks.tolist()):
            yield Case(clicks, targets, int(times[known]))


class Upstream:
    """Two paths that a caller may have. Neither offers what was just clicked."""

    def __init__(self, items, earlier):
        self.items, self.counts = items, np.bincount(earlier.items, minlength=len(items))
        links = session_links(earlier, 30 * 60_000, 10)
        together = sparse.csr_array((np.ones(len(links[0])), links), shape=(len(items), len(items)))
        self.together = together + together.T

    def candidates(self, clicks, source):
        scores = self.counts / self.counts.max()
        if source == "co-visits":
            scores = (self.counts[clicks] + 1) ** -0.5 @ self.together[clicks] + 1e-3 * scores
        scores[clicks] = -1
        best = sorted(np.argpartition(-scores, SIZE)[:SIZE].tolist(), key=lambda i: -scores[i])
        return [Candidate(self.items[i].item_id, score=float(scores[i]), source=source) for i in best]


def hit_rates(cases, lists):
    return np.array(
        [len(c.targets.intersection(own)) / len(c.targets) for c, own in zip(cases, lists, strict=True)]
    )


def compare(name, items: list[Item], behaviour: Behaviour, cut: int):
    earlier, options, catalog = grocery.between(behaviour, 0, cut), Options(), Catalog()
    vectors = train(walks_over(earlier, len(items), options), features_of(items), options)
    for item, vector in zip(items, vectors.tolist(), strict=True):
        item.embedding = vector
    catalog.put(items)
    recaller, upstream = Recaller(catalog, list(map(Plan, MIXES.values()))), Upstream(items, earlier)
    number = {item.item_id: i for i, item in enumerate(items)}
    topics = pd.factorize(pd.Series([str(item.category) for item in items]))[0]
    cases, lists = list(cases_after(behaviour, cut)), {label: [] for label in MIXES}
    for seed, case in enumerate(cases):
        user = User(clicks=keys([items[i].item_id for i in case.clicks]).tobytes())
        sent = {source: upstream.candidates(case.clicks, source) for source in ("popular", "co-visits")}
        for label, settings in MIXES.items():
            given = [candidate for source in sent for candidate in sent[source][: settings.quotas[source]]]
            found = recaller.recall(Plan(settings), given, user, SIZE, seed, case.time)
            lists[label].append([number[candidate.item_id] for candidate in found])

    print(f"\n{name}: {len(items):,} items, {topics.max() + 1:,} categories, {len(cases):,} users\n")
    coverage = "catalog reached | categories reached | categories a list"
    print(f"| paths | items a list | hit rate | against co-visits | {coverage} |\n{'| --- ' * 7}|")
    hits = {label: hit_rates(cases, found) for label, found in lists.items()}
    for label, found in lists.items():
        lead = 100 * (hits[label] - hits[BEST_SINGLE])
        reached = np.unique(np.concatenate(found)).astype(int)
        print(
            f"| {label} | {np.mean(list(map(len, found))):.0f} "
            f"| {hits[label].mean():.1%} | {lead.mean():+.1f} ± {1.96 * lead.std() / len(lead) ** 0.5:.1f} "
            f"| {len(reached) / len(items):.1%} "
            f"| {len(set(topics[reached])) / (topics.max() + 1):.1%} "
            f"| {np.mean([len(set(topics[own])) for own in found]):.1f} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=int, nargs="?", const=1_000_000, metavar="ITEMS")
    parser.add_argument("--simulation", type=int, nargs="?", const=2_000, metavar="USERS")
    parser.add_argument("--validate", action="store_true", help="judge on the period before the test")
    arguments = parser.parse_args()
    if arguments.latency:
        recall_latency.run(arguments.latency)
    elif arguments.simulation:
        recall_simulation.run(arguments.simulation)
    else:
        if (data_dir() / "ranklens").is_dir():
            compare("RankLens", *ranklens(arguments.validate))
        else:
            print(f"Skipping RankLens: it is not in {data_dir()}; set FEEDLOOM_DATA")
        compare("Grocery", *groceries(arguments.validate))


if __name__ == "__main__":
    main()
