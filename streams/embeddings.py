"""What `feedloom embed` reads from recordings, and the `items` messages that it writes."""

import json
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np
import orjson
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from rerank.days import event_time
from rerank.learning.eges.graph import Behaviour
from schemas.decoding import decode_event, decode_fields, decode_item, decode_request, decode_update
from schemas.errors import BadRecord
from schemas.messages import EVENT_TYPES, INTERACTIONS, BareRequest, Item, Record
from schemas.settings.ranking import Events
from streams.recordings import BadLines, Entry
from streams.recordings.fields import glance

# The standard encoder keeps what others refuse or round: integers of any size, and NaN.
_encode_fields = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Corpus:
    """The latest catalog and all signs of interest. Items are numbered as they first appear."""

    def __init__(self, events: Events, uncatalogued: bool) -> None:
        self.numbers: dict[str, int] = {}
        self.catalog: dict[str, bytes | None] = {}
        """Each item's message without its embedding; None after a tombstone."""
        self.unknown_types: Counter[str] = Counter()
        self._events, self._uncatalogued = events, uncatalogued
        self._inline: dict[str, bytes] = {}
        self._users: dict[str, int] = {}
        self._signs = array("q")  # User, item, time, and the event's identity.

    def read(self, entries: Iterable[Entry], bad_lines: BadLines) -> None:
        for entry in entries:
            try:
                if entry.kind == "events":
                    self._add_event(entry.record)
                elif entry.kind == "items":
                    self._add_item(entry.record)
                elif entry.kind == "candidates" and self._uncatalogued:
                    self._add_candidates(entry.record)
            except BadRecord as error:
                bad_lines.refuse(entry, error)

    def behaviour(self) -> Behaviour:
        signs = np.frombuffer(self._signs, np.int64).reshape(-1, 4)
        firsts = np.sort(np.unique(signs[:, 3], return_index=True)[1])
        return Behaviour(signs[firsts, 0], signs[firsts, 1], signs[firsts, 2])

    def items(self) -> Iterator[Item]:
        for item_id in self.numbers:
            message = self._message(item_id)
            yield decode_item(message) if message else Item(item_id)

    def lines(self, vectors: NDArray[np.float32]) -> Iterator[bytes]:
        """A message for each item. One with no vector loses its old embedding, which is of another space."""
        for item_id, vector, has_vector in zip(
            self.numbers, vectors.round(5), np.count_nonzero(vectors, axis=1), strict=True
        ):
            message = self._message(item_id)
            if message and has_vector:
                embedding = orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY)
                message = b'%b,"embedding":%b}' % (message[:-1], embedding)
            if (
                message and glance(message).kind() != "items"
            ):  # An uploader's `user_id` makes it look an event.
                message = orjson.dumps({"topic": "items", "key": item_id, "payload": message.decode()})
            if message:
                yield message + b"\n"

    def summary(self, vectors: NDArray[np.float32], walks: NDArray[np.int32]) -> str:
        written = np.array([bool(self._message(item_id)) for item_id in self.numbers])
        warm, described = np.bincount(walks.ravel(), minlength=len(written)) > 0, vectors.any(axis=1)
        text = (
            f"Wrote {written.sum():,} items: {(written & warm).sum():,} learnt from behaviour, "
            f"{(written & described & ~warm).sum():,} from attributes alone, "
            f"{(written & ~described).sum():,} with neither and so no embedding."
        )
        if others := len(self.numbers.keys() - self.catalog.keys()) * (not self._uncatalogued):
            text += f" Left out {others:,} that are not in the catalog (--uncatalogued)."
        return text

    def _message(self, item_id: str) -> bytes | None:
        if item_id in self.catalog or not self._uncatalogued:
            return self.catalog.get(item_id)
        return self._inline.get(item_id) or orjson.dumps({"item_id": item_id})

    def _number(self, item_id: str) -> int:
        return self.numbers.setdefault(item_id, len(self.numbers))

    def _add_event(self, record: Record) -> None:
        event = decode_event(record.value)
        meaning = self._events.meaning(event.type)
        if meaning == "click" or meaning in INTERACTIONS:
            user, item = self._users.setdefault(event.user_id, len(self._users)), self._number(event.item_id)
            time = event_time(event.ts, record.timestamp)
            named = orjson.dumps((user, item, meaning, event.event_id or len(self._signs)))
            self._signs.extend((user, item, time, xxh3_64_intdigest(named) >> 1))
        elif meaning not in EVENT_TYPES:
            self.unknown_types[meaning] += 1

    def _add_item(self, record: Record) -> None:
        item = decode_update(record.key, record.value)
        if isinstance(item, str):
            self.catalog[item] = None
            return
        fields = decode_fields(record.value)
        fields.pop("embedding", None)
        self._number(item.item_id)
        self.catalog[item.item_id] = _encode_fields(fields).encode(errors="backslashreplace")

    def _add_candidates(self, record: Record) -> None:
        request = decode_request(record.value, scores_required=False)
        if isinstance(request, BareRequest):
            return
        for candidate in request.candidates or ():
            bare = msgspec.structs.replace(
                candidate, embedding=None, score=None, interaction=None, source=None, withdrawn=None
            )
            fields = {
                name: value for name, value in msgspec.structs.asdict(bare).items() if value is not None
            }
            if len(fields) > 1:
                self._number(candidate.item_id)
                self._inline[candidate.item_id] = msgspec.json.encode(fields)
