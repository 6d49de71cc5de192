"""Dead letters back to the topics that they came from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from schemas.messages import Record
from schemas.settings import Settings, TopicKind
from streams.kafka.follower import following
from streams.outputs import trace_headers
from streams.recordings import BadLines, Entry
from streams.recordings.publishing import publish_entries

_INPUTS: tuple[TopicKind, ...] = ("candidates", "events", "items")


async def resend_letters(
    settings: Settings, letters: Iterable[Entry], causes: Sequence[str], bad_lines: BadLines
) -> tuple[int, Counter[str]]:
    """How many were sent, and how many were skipped for each reason."""
    skipped, items = Counter[str](), list[Entry]()

    def all_but_items() -> Iterator[Entry]:
        for entry in _originals(letters, settings, causes, skipped):
            if entry.kind == "items":
                items.append(entry)
            else:
                yield entry

    sent = await publish_entries(settings, all_but_items(), bad_lines)
    if not items:
        return sent, skipped
    current = await _still_newest(settings, items)
    for entry in current:
        entry.record.timestamp += 1  # To beat the original, should it land in another partition.
    skipped["the item has a newer record"] = len(items) - len(current)
    return sent + await publish_entries(settings, current, bad_lines), +skipped


def _originals(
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
            for name in "partition", "offset", "timestamp":  # The last stands in for a missing `ts`.
                if headers.get(name, b"").isdigit():
                    setattr(record, name, int(headers[name]))
            yield replace(entry, kind=kind, record=record)


async def _still_newest(settings: Settings, items: list[Entry]) -> list[Entry]:
    """A record replaces its item's whole entry, so an old one would undo a later one, even a withdrawal."""
    keys = {entry.record.key for entry in items}
    newest: defaultdict[bytes | None, dict[int, Record]] = defaultdict(dict)
    async with following(settings, [settings.topic("items")]) as follower:
        async for records in follower.catch_up():
            for record in records:
                if record.key and record.key in keys:
                    newest[record.key][record.partition] = record
    return [
        entry
        for entry in items
        if not any(_follows(record, entry.record) for record in newest[entry.record.key].values())
    ]


def _follows(one: Record, other: Record) -> bool:
    return one.offset > other.offset if one.partition == other.partition else one.timestamp > other.timestamp
