"""Dead letters back to the topics that they came from."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from schemas.settings import Settings, TopicKind
from streams.outputs import trace_headers
from streams.recordings import Entry

_INPUTS: tuple[TopicKind, ...] = ("candidates", "events", "items")


def originals(
    entries: Iterable[Entry], settings: Settings, causes: Sequence[str], skipped: Counter[str]
) -> Iterator[Entry]:
    """Each recorded dead letter as the input that it was, once. `skipped` counts the others by reason."""
    kinds = {settings.topic(kind).encode(): kind for kind in _INPUTS}
    sent = set()
    for entry in entries:
        headers = {name: value or b"" for name, value in entry.record.headers}
        kind = kinds.get(headers.get("topic", b""))
        origin = tuple(headers.get(name) for name in ("topic", "partition", "offset", "timestamp"))
        if entry.kind != "dead-letters" or kind is None:
            skipped["not a dead letter of this namespace's inputs"] += 1
        elif causes and headers.get("cause", b"").decode(errors="replace") not in causes:
            skipped["another cause"] += 1
        elif "truncated" in headers:
            skipped["cut short; the headers say where the whole record is"] += 1
        elif "served" in headers and kind == "candidates":
            skipped["already served without its unusable part"] += 1
        elif origin in sent:
            skipped["a repeat of another dead letter"] += 1
        else:
            sent.add(origin)
            record = replace(entry.record, headers=trace_headers(entry.record))
            if headers.get("timestamp", b"").isdigit():  # It stands in for a missing `ts`.
                record.timestamp = int(headers["timestamp"])
            yield replace(entry, kind=kind, record=record)
