"""The ranking model beside LightGBM on KuaiRand, and the time that it takes to score a list.

Both learn from everything before the last day and are judged on that day. Ours goes the product's way:
a recording, `train`'s code, a model file, and the forward pass that a worker runs.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import ranking_data, ranking_peer
from benchmarks.ranking_data import DAY, LAST_DAY
from benchmarks.ranking_timing import time_commands, time_scoring
from rerank.learning.ranking.examples import NEVER, Examples
from rerank.learning.ranking.model import Floats
from rerank.learning.ranking.network import Architecture
from rerank.learning.ranking.quality import auc, measure
from rerank.learning.ranking.training import train
from schemas.settings import Settings
from streams import models
from streams.cli.embed import embed
from streams.examples import read_examples
from streams.recordings import BadLines

HEADS = {
    "ESMM (default)": Architecture(head="esmm"),
    "MMoE": Architecture(head="mmoe"),
    "shared bottom": Architecture(head="shared-bottom"),
}
ABLATIONS = {
    "default, no DeepFM crossing": Architecture(crossing=False),
    "default, mean of clicks for DIN": Architecture(clicks="mean"),
    "default, no recent clicks": Architecture(clicks="none"),
}
RESAMPLES = 200

Span = tuple[int, int]


def our_chances(examples: Examples, parts: Architecture, span: Span, seed: int, folder: Path) -> Floats:
    """For the examples that follow `span`, by a model that knows only that span."""
    first, known = examples.times.searchsorted(span).tolist()
    rows = slice(first, known)
    past = examples._replace(
        seen=examples.seen_at(rows),
        times=examples.times[rows],
        shown=examples.shown[rows],
        foreign=examples.foreign[rows],
        outcomes=np.where(examples.outcomes < span[1], examples.outcomes, NEVER)[rows],
    )
    models.save(train(past, parts, seed).model, folder / "model.npz")
    model = models.load(folder / "model.npz")
    starts = range(known, len(examples.times), 1_000)
    return np.concatenate([model.chances(examples.seen_at(slice(at, at + 1_000)))[:, 0] for at in starts])


def embedded(log: pd.DataFrame, folder: Path) -> Path:
    """The log holds a few impressions a user a day, so a session has to be a long one."""
    recording, out = ranking_data.write_recording(log, folder / "past.jsonl"), folder / "vectors.jsonl"
    embed([str(recording)], out, session_minutes=24 * 60, threads=1)
    return out


def report(name: str, chances: Floats, peer: Floats, later: pd.DataFrame) -> None:
    """Intervals come from resampling users, the same ones for both models."""
    by_user = list(later.reset_index().groupby("user_id").indices.values())
    rng, cells = np.random.default_rng(0), [name]
    samples = [
        np.concatenate([by_user[user] for user in rng.integers(len(by_user), size=len(by_user))])
        for _ in range(RESAMPLES if chances is not peer else 0)
    ]
    for ours, theirs, happened in zip(chances.T, peer.T, later[ranking_peer.TASKS].to_numpy().T, strict=True):
        found = measure(ours, happened)
        leads = [auc(ours[rows], happened[rows]) - auc(theirs[rows], happened[rows]) for rows in samples]
        cells += [
            f"{found.auc:.4f}",
            f"{found.auc - auc(theirs, happened):+.4f} ± {1.96 * np.std(leads):.4f}" if leads else "",
            f"{found.predicted_rate / happened.mean():.2f}",
            f"{found.calibration_error:.4f}",
        ]
    print(f"| {' | '.join(cells)} |", flush=True)


def compare(folder: Path, cut: int, seed: int, ablations: bool) -> None:
    log = ranking_data.impressions()
    log = log[log.time_ms < cut + DAY]
    past, later = log[log.time_ms < cut], log[log.time_ms >= cut]
    recording = ranking_data.write_recording(log, folder / "recording.jsonl")

    def examples_with(vectors: Path | None) -> Examples:
        examples = read_examples([recording], Settings(), BadLines(), vectors=vectors)
        if not np.array_equal(examples.labels, log[ranking_peer.TASKS]):
            raise RuntimeError("the examples are not the rows of the log")
        return examples

    examples, peer = examples_with(None), ranking_peer.predict(log, len(past), seed)
    print(f"{len(past):,} impressions to learn from; {len(later):,} to predict, ", end="")
    print(f"with {later.click.sum():,} clicks and {later.interaction.sum():,} interactions.\n")
    columns = "AUC | lead, 95% | predicted / observed | calibration error"
    print(f"| model | click {columns} | interaction {columns} |\n|{' --- |' * 9}")
    report("LightGBM", peer, peer, later)
    for name, parts in (HEADS | ABLATIONS if ablations else HEADS).items():
        report(name, our_chances(examples, parts, (0, cut), seed, folder), peer, later)
    if ablations:
        # Vectors made from the clicks that the model is fitted to give those clicks away.
        middle = LAST_DAY - 3 * DAY
        for name, start, events in (
            ("default, from 27 April", middle, None),
            ("the same, with EGES from before", middle, past[past.time_ms < middle]),
            ("default, with EGES from its own training days", 0, past),
        ):
            given = examples if events is None else examples_with(embedded(events, folder))
            report(name, our_chances(given, Architecture(), (start, cut), seed, folder), peer, later)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ablations", action="store_true", help="also leave out each part, and add EGES")
    parser.add_argument("--days-back", type=int, choices=range(4), default=0, help="judge on an earlier day")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timing", action="store_true", help="time scoring instead")
    parser.add_argument(
        "--commands",
        type=int,
        nargs="?",
        const=5_000,
        metavar="LISTS",
        help="time `embed` and `train` instead",
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.timing:
            time_scoring(Path(folder))
        elif options.commands:
            time_commands(Path(folder), options.commands)
        else:
            compare(Path(folder), LAST_DAY - options.days_back * DAY, options.seed, options.ablations)


if __name__ == "__main__":
    main()
