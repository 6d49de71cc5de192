"""Training examples from recordings."""

import marshal
import tempfile
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from rerank.days import event_time
from rerank.learning.ranking.examples import MAX_EXAMPLES, Examples, collect
from rerank.learning.ranking.survey import Message, Timeline
from schemas.decoding import decode_event, decode_request, decode_update
from schemas.errors import BadRecord
from schemas.settings import Settings
from streams import recordings
from streams.progress import track
from streams.recordings.feeds import decode_feed
from streams.vectors import read_with_vectors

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
    # Examples take two passes and a pipe gives one, so the first pass keeps the good records on disk.
    with tempfile.TemporaryFile() as spool:
        passes, kept = count(), 0

        def first_pass() -> Iterator[tuple[int, Message]]:
            nonlocal kept
            for entry in read_with_vectors(files, vectors, settings, bad_lines, "Finding what was shown"):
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
            return second_pass() if next(passes) else first_pass()

        return collect(read, settings, vectors=vectors is not None, limit=limit)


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
