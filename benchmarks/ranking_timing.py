"""What the model adds to a request, and what learning costs, on generated traffic of every field."""

import statistics
import time
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from benchmarks.commands import command
from rerank.inprocess import Engine
from rerank.learning.ranking import RECENT_CLICKS
from rerank.learning.ranking.network import Architecture
from rerank.learning.ranking.training import train
from schemas.messages import BareRequest, Candidate, Event, Item, Request
from schemas.settings import Settings
from streams import models
from streams.examples import read_examples
from streams.recordings import BadLines

START, ITEMS, LISTS, ROUNDS = 1_700_000_000_000, 20_000, 2_000, 300


def time_commands(folder: Path, lists: int) -> None:
    """Catalog, users and traffic all grow tenfold. A first, untimed run fills the cache of kernels."""
    print("| command | items | lists of 10 | CPU-seconds | peak MB |\n| --- | --- | --- | --- | --- |")
    for turn, size in enumerate((100, lists, 10 * lists)):
        rng, recording = np.random.default_rng(0), folder / "recording.jsonl"
        _write(recording, chain((_item(n, rng) for n in range(2 * size)), _traffic(size, 2 * size, rng)))
        for name in "embed", "train":
            _, seconds, peak = command(name, recording, "--out", folder / name)
            if turn:
                print(f"| `{name}` | {2 * size:,} | {size:,} | {seconds:.1f} | {peak:,.0f} |", flush=True)


def time_scoring(folder: Path) -> None:
    rng = np.random.default_rng(0)
    items = [_item(number, rng) for number in range(ITEMS)]
    catalog = _write(folder / "items.jsonl", items)
    recording = _write(folder / "traffic.jsonl", _traffic(LISTS, ITEMS, rng))
    examples = read_examples([recording], Settings(), BadLines(), vectors=catalog)
    models.save(train(examples, Architecture()).model, folder / "model.npz")

    engines = Engine(), Engine(model=models.load(folder / "model.npz"))
    clicks = [Event("0", str(number), "click", ts=START) for number in range(RECENT_CLICKS)]
    for engine in engines:
        engine.add_items(items)
        for click in clicks:
            engine.handle(click)
    print("| candidates | request, µs | with the model, µs | added, µs |\n| --- | --- | --- | --- |")
    for size in (20, 100, 1_000):
        spent: tuple[list[int], ...] = [], []
        for number in range(ROUNDS):
            request = _request(
                f"{size}-{number}", "0", START + 1, rng.choice(ITEMS, size, replace=False), rng
            )
            for engine, times in zip(engines, spent, strict=True):
                before = time.process_time_ns()
                engine.handle(request)
                times.append(time.process_time_ns() - before)
        without, with_model = (statistics.median(times) / 1_000 for times in spent)
        print(f"| {size:,} | {without:,.0f} | {with_model:,.0f} | {with_model - without:,.0f} |")


def _write(path: Path, messages: Iterable[Item | Request | Event]) -> Path:
    path.write_bytes(msgspec.json.Encoder().encode_lines(messages))
    return path


def _item(number: int, rng: np.random.Generator) -> Item:
    return Item(
        str(number),
        type=number % 3,
        category=[number % 10, number % 70, number % 490],
        tags=rng.integers(300, size=4).tolist(),
        author=number % 1_999,
        attributes={name: int(rng.integers(30)) for name in ("city", "price", "length")},
        embedding=rng.normal(size=64).round(3).tolist(),
        published_at=START - number * 60_000,
    )


def _request(name: str, user: str, now: int, items: NDArray[np.int64], rng: np.random.Generator) -> Request:
    chosen = zip(items.tolist(), rng.random(len(items)).tolist(), strict=True)
    context = {field: int(rng.integers(8)) for field in ("tab", "device", "network", "city")}
    context["followers"] = int(rng.lognormal(5, 2))
    candidates = [Candidate(str(number), score=score) for number, score in chosen]
    return BareRequest(name, candidates, user, now, context=msgspec.Raw(msgspec.json.encode(context)))


def _traffic(lists: int, items: int, rng: np.random.Generator) -> Iterator[Request | Event]:
    for number in range(lists):
        user, now = str(rng.integers(lists // 5)), START + number * 10_000
        yield (request := _request(str(number), user, now, rng.choice(items, 10, replace=False), rng))
        for candidate in request.candidates or ():
            luck = rng.random() / (candidate.score or 1)
            for name in ["click", "like"][: int(luck < 0.3) + int(luck < 0.03)]:
                yield Event(user, candidate.item_id, name, ts=now + 1_000, request_id=str(number))
