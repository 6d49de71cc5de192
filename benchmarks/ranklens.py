"""Feed quality on RankLens, by default and beside pyversity: `python -m benchmarks.ranklens`.

RankLens is by Metarank, with TMDB and GroupLens metadata (CC BY-SA 4.0).
"""

import argparse
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.data import data_dir
from rerank import Engine
from rerank.diversity.slate import similarities
from rerank.evaluation.bench import Bench, picked
from rerank.evaluation.estimates import Estimate, Ratio
from rerank.evaluation.logs import Served
from rerank.evaluation.quality import Judge
from rerank.hashing import key, keys
from rerank.items import Items
from rerank.slate import gather
from schemas.decoding import decode_event, decode_item, decode_request
from schemas.messages import Event, Item, Request
from schemas.settings import DEFAULT_PROFILE, Settings
from streams.recordings import BadLines, read

METHODS = ("dpp", "mmr", "ssd")
# Even steps in the odds: the curves bend sharply at low theta, and a straight piece there falls short.
OUR_THETAS = tuple(float(odds / (1 + odds)) for odds in np.geomspace(1 / 40, 3, 14))
PEER_DIVERSITIES = {
    "dpp": (0.01, 0.3, 0.5, 0.7, 0.9),
    "mmr": (0.05, 0.1, 0.2, 0.4, 0.7),
    "ssd": (0.3, 0.5, 0.65, 0.8, 0.9),
}
RESCALINGS = {"times 1,000": lambda score: score * 1000, "minus 30": lambda score: score - 30}

Ratios = dict[str, Ratio]


class RankLens(NamedTuple):
    items: list[Item]
    messages: list[Request | Event]

    @classmethod
    def load(cls, folder: Path) -> "RankLens":
        data = cls([], [])
        for entry in read([folder / "items.jsonl.gz", folder / "traffic.jsonl.gz"], Settings(), BadLines()):
            if entry.kind == "items":
                data.items.append(decode_item(entry.record.value))
            elif entry.kind == "events":
                data.messages.append(decode_event(entry.record.value))
            else:
                data.messages.append(decode_request(entry.record.value, []))
        return data

    @property
    def requests(self) -> list[Request]:
        return [message for message in self.messages if isinstance(message, Request)]

    def engine(self, bare: Collection[str] = (), **diversity: str | float) -> Engine:
        engine = Engine({"diversity": diversity})
        engine.add_items(item for item in self.items if item.item_id not in bare)
        return engine

    def replay(self, bare: Collection[str] = ()) -> Bench:
        """Under default settings, with the `bare` items left out of the catalog."""
        bench = Bench([self.engine(bare)])
        for message in self.messages:
            if isinstance(message, Request):
                bench.rank(message, message.ts)
            else:
                bench.observe(message, message.ts)
        return bench


def against_score_order(bench: Bench) -> tuple[Ratios, Ratios]:
    judge = Judge(bench.offered)
    return judge.ratios(bench.trials[0].served), judge.ratios(bench.score_order.served)


def feeds_changed(data: RankLens, bench: Bench, rescale: Callable[[float], float]) -> int:
    """How many of the feeds in `bench` come out otherwise once every score is rescaled."""

    def rescaled(request: Request) -> Request:
        return replace(request, candidates=[replace(c, score=rescale(c.score)) for c in request.candidates])

    messages = [rescaled(message) if isinstance(message, Request) else message for message in data.messages]
    before, after = bench.trials[0].served, RankLens(data.items, messages).replay().trials[0].served
    return len(np.unique(before.owners[before.keys != after.keys]))


def bare_items_gain(data: RankLens) -> tuple[Estimate, Estimate]:
    """The change from score order in places won by a tenth of the items, bare, and by the others."""
    bare = {item.item_id for item in data.items if key(item.item_id) % 10 == 0}
    bench = data.replay(bare)

    def places(served: Served, of_others: bool) -> Ratio:
        won = np.isin(served.keys, keys(list(bare)), invert=of_others)
        return Ratio.by_user(np.array(bench.offered.users)[served.owners], won, np.ones(len(won)))

    ours, plain = bench.trials[0].served, bench.score_order.served
    return tuple(places(ours, others).change_from(places(plain, others)) for others in (False, True))


def our_curve(data: RankLens, bench: Bench, method: str) -> list[Served]:
    """pyversity knows no users, so here neither side has a history or holds back what was seen."""
    logs = []
    for theta in OUR_THETAS:
        engine, served = data.engine(method=method, theta=theta), bench.new_log()
        for request in data.requests:
            served.add(picked(engine.handle(replace(request, user_id=None))))
        logs.append(served)
    return logs


def peer_curve(data: RankLens, bench: Bench, method: str) -> list[Served]:
    """pyversity takes vectors, so it gets those whose cosines are exactly our similarities."""
    import pyversity

    world, logs = data.engine().world, [bench.new_log() for _ in PEER_DIVERSITIES[method]]
    for request in data.requests:
        slate = gather(world.catalog, keys([candidate.item_id for candidate in request.candidates]))
        matrix = similarities(slate, 0, np.arange(len(slate.rows)), world.profiles[DEFAULT_PROFILE].blend)
        np.fill_diagonal(matrix, 1)
        values, vectors = np.linalg.eigh(matrix)
        embeddings = vectors * np.sqrt(np.maximum(values, 0))
        scores = np.array([candidate.score for candidate in request.candidates])
        for diversity, served in zip(PEER_DIVERSITIES[method], logs, strict=True):
            picks = pyversity.diversify(embeddings, scores, 10, strategy=method, diversity=diversity).indices
            served.add(Items(slate.rows[picks], slate.words))
    return logs


def lead_at_equal(measure: str, curve: list[Ratios], peer: Ratios) -> Estimate | None:
    """Our nDCG over the peer's, where our curve, taken as straight between points, is as diverse."""
    curve = sorted(curve, key=lambda point: point[measure].estimate().value)
    levels, wanted = [point[measure].estimate().value for point in curve], peer[measure].estimate().value
    if wanted > levels[-1]:
        return None
    shares = [np.interp(wanted, levels, corner) for corner in np.eye(len(curve))]
    counts = sum(share * point["ndcg"].counts for share, point in zip(shares, curve, strict=True))
    return Ratio(counts, peer["ndcg"].bases).change_from(peer["ndcg"])


def _text(change: Estimate | None) -> str:
    return f"{change.value:+.2%} ({change.low:+.2%} to {change.high:+.2%})" if change else "out of our reach"


def print_defaults(data: RankLens, bench: Bench) -> None:
    ours, plain = against_score_order(bench)
    print("| measure | score order | defaults | change (95%) |\n| --- | ---: | ---: | --- |")
    for name in ("ndcg", "categories", "distance", "repeats"):
        levels = " | ".join(f"{ratios[name].estimate().value:.3f}" for ratios in (plain, ours))
        print(f"| {name} | {levels} | {_text(ours[name].change_from(plain[name]))} |")
    for name, rescale in RESCALINGS.items():
        print(
            f"\nScores {name}: {feeds_changed(data, bench, rescale)} of {len(data.requests):,} feeds change."
        )
    bare, others = map(_text, bare_items_gain(data))
    print(f"\nPlaces won against score order: bare items {bare}, the others {others}.\n", flush=True)


def print_curves(data: RankLens, bench: Bench) -> None:
    judge = Judge(bench.offered)
    plain = judge.ratios(bench.score_order.served)
    print("| pyversity | its categories | its nDCG | our lead at equal categories | at equal distance |")
    print("| --- | ---: | ---: | --- | --- |")
    for method in METHODS:
        curve = [judge.ratios(served) for served in our_curve(data, bench, method)]
        for diversity, served in zip(PEER_DIVERSITIES[method], peer_curve(data, bench, method), strict=True):
            peer = judge.ratios(served)
            cells = [f"{peer[name].change_from(plain[name]).value:+.1%}" for name in ("categories", "ndcg")]
            cells += [_text(lead_at_equal(name, curve, peer)) for name in ("categories", "distance")]
            print(f"| {method} {diversity} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parts = {"defaults": print_defaults, "curves": print_curves}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only, folder = parser.parse_args().only, data_dir() / "ranklens"
    if not folder.is_dir():
        return print(f"Skipped: RankLens is not in {folder}; set FEEDLOOM_DATA.")
    data = RankLens.load(folder)
    bench = data.replay()
    for name in [only] if only else parts:
        parts[name](data, bench)


if __name__ == "__main__":
    main()
