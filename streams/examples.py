"""Training examples from recordings."""

import marshal
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from pathlib import Path

from rerank.days import event_time
from rerank.learning.ranking.examples import MAX_EXAMPLES, Examples, collect
from rerank.learning.ranking.survey import Message, Timeline
from schemas.decoding import decode_event, decode_request, decode_update
from schemas.errors import BadRecord
from schemas.messages import Item
from schemas.settings import Settings
from streams import recordings
from streams.errors import UserError
from streams.progress import track
from streams.recordings.feeds import decode_feed

_KINDS = ("items", "candidates", "events", "feeds")


def read_examples(
    files: Sequence[str | Path],
    settings: Settings,
    bad_lines: recordings.BadLines,
    *,
    vectors: str | Path | None = None,
    limit: int = MAX_EXAMPLES,
) -> Examples:
    """`vectors` names a recording whose items' embeddings replace those in `files`."""
    embedded = _embedded_items(vectors, settings, bad_lines) if vectors else {}
    # Examples take two passes and a pipe gives one, so the first pass keeps the good records on disk.
    with tempfile.TemporaryFile() as spool:
        passes, kept = count(), 0

        def first_pass() -> Iterator[tuple[int, Message]]:
            nonlocal kept
            for entry in recordings.read(files, settings, bad_lines, "Finding what was shown"):
                record = entry.record
                if entry.kind in _KINDS and (timed := _decode_entry(entry, bad_lines)):
                    marshal.dump((entry.kind, record.timestamp, record.key, record.value), spool)
                    kept += 1
                    yield timed

        def second_pass() -> Iterator[tuple[int, Message]]:
            spool.seek(0)
            for _ in track(range(kept), "Making examples", kept, "records"):
                kind, timestamp, key, value = marshal.load(spool)
                yield _decode(kind, timestamp, key, value, [])

        def read() -> Timeline:
            return _with_vectors(second_pass() if next(passes) else first_pass(), embedded)

        return collect(read, settings, vectors=bool(embedded), limit=limit)


def _decode_entry(entry: recordings.Entry, bad_lines: recordings.BadLines) -> tuple[int, Message] | None:
    record, problems = entry.record, list[BadRecord]()
    try:
        return _decode(entry.kind, record.timestamp, record.key, record.value, problems)
    except BadRecord as error:
        problems.append(error)
        return None
    finally:
        for problem in problems:
            bad_lines.refuse(entry, problem)


def _decode(
    kind: str, timestamp: int, key: bytes | None, value: bytes | None, problems: list[BadRecord]
) -> tuple[int, Message]:
    if kind == "items":
        return timestamp, decode_update(key, value, problems)
    if kind == "feeds":
        feed = decode_feed(value, timestamp)
        return feed.ts, feed
    message = (
        decode_event(value) if kind == "events" else decode_request(value, problems, scores_required=False)
    )
    return event_time(message.ts, timestamp), message


def _embedded_items(file: str | Path, settings: Settings, bad_lines: recordings.BadLines) -> dict[str, Item]:
    entries = (entry for entry in recordings.read([file], settings, bad_lines) if entry.kind == "items")
    decoded = (timed[1] for entry in entries if (timed := _decode_entry(entry, bad_lines)))
    items = {item.item_id: item for item in decoded if isinstance(item, Item) and item.embedding}
    if not items:
        raise UserError(f"no item in {file} has an `embedding`; `feedloom embed` writes such items")
    return items


def _with_vectors(timeline: Iterable[tuple[int, Message]], embedded: dict[str, Item]) -> Timeline:
    for time, message in chain(((0, item) for item in embedded.values()), timeline):
        if embedded and isinstance(message, Item):
            known = embedded.get(message.item_id)
            message.embedding = known.embedding if known else None
        yield time, message
