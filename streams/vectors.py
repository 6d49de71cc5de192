"""`--vectors`: recordings read with other embeddings in place of their own."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from schemas.decoding import decode_fields, decode_item
from schemas.errors import BadRecord
from schemas.settings import Settings
from streams.errors import UserError
from streams.recordings import BadLines, Entry, read

_FIELD = b'"embedding"'


def read_with_vectors(
    files: Sequence[str | Path], vectors: str | Path | None, settings: Settings, bad: BadLines, doing: str
) -> Iterator[Entry]:
    """The items of `vectors` come first, and their embeddings outlast all that `files` say."""
    entries = read(files, settings, bad, doing)
    if vectors is None:
        yield from _mentioning_lost_vectors(entries)
        return
    embedded = _embedded_items(vectors, settings, bad)
    yield from embedded.values()
    for entry in entries:
        with suppress(BadRecord):  # Whoever decodes the entry names it.
            if entry.kind == "items":
                entry.record.value = _item_with(embedded, entry.record.value)
            elif entry.kind == "candidates" and _FIELD in (entry.record.value or b""):
                entry.record.value = _without_inline_vectors(entry.record.value)
        yield entry


def _embedded_items(file: str | Path, settings: Settings, bad: BadLines) -> dict[str, Entry]:
    embedded = {}
    for entry in read([file], settings, bad):
        if entry.kind == "items" and entry.record.value is not None:
            problems: list[BadRecord] = []
            try:
                if (item := decode_item(entry.record.value, problems)).embedding:
                    # As the oldest record there can be, it gives way to any that was recorded.
                    opening = replace(entry.record, timestamp=0, partition=0)
                    embedded[item.item_id] = replace(entry, record=opening)
            except BadRecord as problem:
                problems.append(problem)
            for found in problems:
                bad.refuse(entry, found)
    if not embedded:
        raise UserError(f"no item in {file} has an `embedding`; `feedloom embed` writes such items")
    return embedded


def _item_with(embedded: dict[str, Entry], value: bytes | None) -> bytes:
    """An item with no new vector loses its old one, which is of another space."""
    known = embedded.get(decode_item(value).item_id)
    embedding = decode_item(known.record.value).embedding if known else None
    return json.dumps(decode_fields(value) | {"embedding": embedding}).encode()


def _without_inline_vectors(value: bytes | None) -> bytes:
    fields = decode_fields(value)
    if isinstance(fields, dict) and isinstance(candidates := fields.get("candidates"), list):
        for candidate in candidates:
            if isinstance(candidate, dict):
                candidate.pop("embedding", None)
    return json.dumps(fields).encode()


def _mentioning_lost_vectors(entries: Iterable[Entry]) -> Iterator[Entry]:
    sources: dict[bytes | None, str] = {}
    lost, last = 0, ""
    for entry in entries:
        if entry.kind == "items":
            key, value = entry.record.key, entry.record.value
            if (source := sources.pop(key, entry.file)) != entry.file and value:
                lost, last = lost + 1, source
            if entry.opening and _FIELD in (value or b""):
                sources[key] = entry.file
        yield entry
    if lost:
        print(
            f"Recorded items replaced {lost:,} that have an embedding and no time. "
            f"To keep their embeddings, pass --vectors {last}.",
            file=sys.stderr,
        )
