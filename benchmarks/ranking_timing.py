"""What the model adds to a request, on generated traffic that uses every kind of field."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from rerank.inprocess import Engine
from rerank.learning.ranking import RECENT_CLICKS
from rerank.learning.ranking.network import Architecture
from rerank.learning.ranking.training import train
from schemas.messages import BareRequest, Candidate, Event, Item, Request
from schemas.settings import Settings
from streams import models
from streams.examples import read_examples
from streams.recordings import BadLines

START, ITEMS, USERS, LISTS, ROUNDS = 1_700_000_000_000, 20_000, 2_000, 10_000, 300


def time_scoring(folder: Path) -> None:
    rng = np.random.default_rng(0)
    items = [_item(number, rng) for number in range(ITEMS)]
    catalog, recording = folder / "items.jsonl", folder / "traffic.jsonl"
    catalog.write_bytes(msgspec.json.Encoder().encode_lines(items))
    recording.write_bytes(msgspec.json.Encoder().encode_lines(_traffic(rng)))
    started = time.process_time()
    examples = read_examples([recording], Settings(), BadLines(), vectors=catalog)
    read = time.process_time()
    trained = train(examples, Architecture())
    models.save(trained.model, folder / "model.npz")
    print(f"{trained.fitted:,} examples: {read - started:.1f} CPU-s to read, ", end="")
    print(f"{time.process_time() - read:.1f} CPU-s to train for {trained.rounds} rounds.\n")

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
            request = _request(f"{size}-{number}", "0", START + 1, size, rng)
            for engine, times in zip(engines, spent, strict=True):
                before = time.process_time_ns()
                engine.handle(request)
                times.append(time.process_time_ns() - before)
        without, with_model = (statistics.median(times) / 1_000 for times in spent)
        print(f"| {size:,} | {without:,.0f} | {with_model:,.0f} | {with_model - without:,.0f} |")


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


def _request(name: str, user: str, now: int, size: int, rng: np.random.Generator) -> Request:
    chosen = zip(rng.choice(ITEMS, size, replace=False).tolist(), rng.random(size).tolist(), strict=True)
    context = {field: int(rng.integers(8)) for field in ("tab", "device", "network", "city")}
    candidates = [Candidate(str(number), score=score) for number, score in chosen]
    return BareRequest(name, candidates, user, now, context=msgspec.Raw(msgspec.json.encode(context)))


def _traffic(rng: np.random.Generator) -> Iterator[Request | Event]:
    for number in range(LISTS):
        user, now = str(rng.integers(USERS)), START + number * 10_000
        yield (request := _request(str(number), user, now, 10, rng))
        for candidate in request.candidates or ():
            luck = rng.random() / (candidate.score or 1)
            for name in ["click", "like"][: int(luck < 0.3) + int(luck < 0.03)]:
                yield Event(user, candidate.item_id, name, ts=now + 1_000, request_id=str(number))
