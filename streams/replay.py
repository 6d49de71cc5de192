"""Recorded topics through the engine, with no server."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from rerank.inprocess import Engine, Result
from schemas.errors import BadRecord
from schemas.settings import Settings
from streams.recordings import BadLines, Entry

if TYPE_CHECKING:
    from rerank.learning.ranking.model import RankingModel

_CHUNK = 4096


def model_for(settings: Settings) -> "RankingModel | None":
    if settings.model.path is None:
        return None
    from streams.models import load

    return load(settings.model.path)


def engine_for(settings: Settings) -> Engine:
    return Engine(settings, model_for(settings))


def results(engine: Engine, entries: Iterable[Entry], bad: BadLines) -> Iterator[tuple[Entry, Result]]:
    """What became of each list and event. Recorded outputs are passed over."""
    items: list[Entry] = []
    for entry in entries:
        if items and (entry.kind != "items" or len(items) == _CHUNK):
            _apply(engine, items, bad)
            items = []
        if entry.kind == "items":
            items.append(entry)
        elif entry.kind == "params":
            _apply(engine, [entry], bad)
        elif entry.kind in ("candidates", "events"):
            try:
                result = engine.process(entry.kind, entry.record)
            except BadRecord as problem:
                bad.refuse(entry, problem)
                continue
            if result.problem:
                bad.refuse(entry, result.problem)
            yield entry, result
    if items:
        _apply(engine, items, bad)


def _apply(engine: Engine, entries: list[Entry], bad: BadLines) -> None:
    for record, problem in engine.world.apply(entries[0].kind, [entry.record for entry in entries]):
        bad.refuse(next(entry for entry in entries if entry.record is record), problem)
