"""What the bucket rules gain in coverage and cost in relevance, against cutting the list by score alone.

KuaiRec (Gao et al., CIKM 2022, CC BY-SA 4.0) supplies a real catalog. Its scores are simulated.
"""

import argparse
import csv
import gzip
from collections.abc import Sequence

import numpy as np

from benchmarks.data import data_dir
from benchmarks.paired import print_table
from rerank.inprocess import Engine
from rerank.simulation.population import Population
from schemas.messages import BareRequest, Candidate, Event, Feed, Item, Request
from schemas.settings import Settings

LIST, POOL, K = 300, 60, 10
BY_SCORE = "score alone"
QUOTAS = {
    BY_SCORE: (None, None),
    "8 a category, 4 a tag": (8, 4),
    "3 a category, 1 a tag (default)": (3, 1),
    "1 a category, 1 a tag": (1, 1),
}


class Watched:
    """An engine that notes the coverage and mean score of each pool and each feed."""

    def __init__(self, items: Sequence[Item], per_category: int | None, per_tag: int | None) -> None:
        buckets = {"pool": POOL, "per_category": per_category, "per_tag": per_tag}
        self.engine = Engine(Settings.model_validate({"rules": {"buckets": buckets}}))
        self.engine.add_items(items)
        self.items = {item.item_id: item for item in items}
        self.notes: list[list[float]] = []

    def serve(self, requests: Sequence[Request]) -> list[Feed]:
        results = [self.engine.handle(request) for request in requests]
        for ranked in (result.ranked for result in results):
            pool = [ranked.candidates[i] for i in np.flatnonzero(ranked.tiers >= 0)]
            self.notes.append(
                self._measure(pool) + self._measure([ranked.candidates[i] for i in ranked.picks])
            )
        return [result.feed for result in results]

    def observe(self, events: Sequence[Event]) -> None:
        for event in events:
            self.engine.handle(event)

    def _measure(self, candidates: list[Candidate]) -> list[float]:
        items = [self.items[candidate.item_id] for candidate in candidates]
        tags = {tag for item in items for tag in item.tags}
        categories = {tuple(item.category) for item in items if item.category}
        return [len(tags), len(categories), np.mean([candidate.score for candidate in candidates])]


def kuairec_items() -> list[Item]:
    path = data_dir() / "kuairec" / "kuairec_caption_category.csv.gz"
    with gzip.open(path, "rt", encoding="utf-8", newline="\n") as file:
        rows = list(csv.DictReader(line.replace("\r", "") for line in file))
    levels = [f"{level}_level_category_id" for level in ("first", "second", "third")]
    return [
        Item(
            row["video_id"],
            category=[row[level] for level in levels if row[level] != "-124"],
            tags=[tag for tag in row["topic_tag"].strip("[]").split(",") if tag],
        )
        for row in rows
    ]


def simulated_lists(items: list[Item], users: int, taste: float) -> list[Request]:
    """Each user likes the categories and first tag of five random videos, by `taste` units of noise."""
    random, holders = np.random.default_rng(0), {}
    labels = [[tuple(item.category[:1]), tuple(item.category), *item.tags[:1]] for item in items]
    for row, item in enumerate(items):
        for label in {*labels[row], *item.tags}:
            holders.setdefault(label, []).append(row)
    requests = []
    for user in range(users):
        logits = random.normal(size=len(items))
        for liked in random.integers(len(items), size=5):
            for label in labels[liked]:
                logits[holders[label]] += taste / 3
        chances = 1 / (1 + np.exp(3 - logits / 2))
        best = [
            Candidate(items[row].item_id, score=float(chances[row])) for row in np.argsort(-logits)[:LIST]
        ]
        requests.append(BareRequest(request_id=str(user), candidates=best, k=K, ts=1_700_000_000_000))
    return requests


def report(title: str, results: dict[str, np.ndarray], last: list[str]) -> None:
    base = results[BY_SCORE]
    rows = [[BY_SCORE, *(f"{value:.3g}" for value in base)]]
    for name, values in list(results.items())[1:]:
        rows.append([name, *(f"{change:+.1%}" for change in values / base - 1)])
    columns = [f"{where} {what}" for where in ("pool", "feed") for what in ("tags", "categories", "score")]
    print_table(title, [f"{LIST} cut to {POOL} by", *columns, *last], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=1000)
    users = parser.parse_args().users

    items = kuairec_items()
    for taste in 1, 3:
        requests, results = simulated_lists(items, users, taste), {}
        for name, quotas in QUOTAS.items():
            watched = Watched(items, *quotas)
            watched.serve(requests)
            results[name] = np.mean(watched.notes, axis=0)
        report(f"KuaiRec catalog, simulated scores, taste {taste}", results, [])

    results = {}
    for name, quotas in QUOTAS.items():
        population = Population(users, candidates=LIST, k=K)
        watched = Watched(population.items(), *quotas)
        days = [population.live_day(watched) for _ in range(3)]
        click_rate = sum(day.expected_clicks for day in days) / sum(day.impressions for day in days)
        results[name] = np.append(np.mean(watched.notes, axis=0), click_rate)
    report("Simulated population, three days", results, ["click rate"])


if __name__ == "__main__":
    main()
