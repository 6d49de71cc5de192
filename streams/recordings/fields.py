"""A glance at a line's top-level fields: enough to tell its kind, key and time, and no more."""

import json
from typing import Any

import msgspec
from msgspec import Raw, Struct

from schemas.decoding import unframed
from schemas.errors import BadRecord
from schemas.fields import to_millis
from schemas.messages import EVENT_TYPES
from schemas.settings import TopicKind

_NULL = Raw(b"null")


class Fields(Struct, gc=False):
    """`Raw` fields are skipped over rather than decoded: only their presence matters."""

    ts: Any = None
    request_id: Any = None
    user_id: Any = None
    item_id: Any = None
    event_id: Any = None
    type: Any = None
    format: Any = None
    day: Any = None
    candidates: Raw = _NULL
    items: Raw = _NULL
    # Of an envelope:
    topic: Any = None
    partition: Any = None
    offset: Any = None
    timestamp: Any = None
    key: Any = None
    headers: Any = None
    payload: Any = msgspec.UNSET
    value: Any = msgspec.UNSET
    value_size: Any = None

    def is_envelope(self) -> bool:
        if self.item_id is not None or self.request_id is not None:
            return False
        if self.payload is not msgspec.UNSET or self.value is not msgspec.UNSET:
            return True
        return self.topic is not None and self.offset is not None  # rpk leaves out a tombstone's value.

    def kind(self) -> TopicKind | None:
        """A message that lacks a required field still gets its kind, so that decoding names the lack."""
        if self.candidates != _NULL:
            return "candidates"
        if self.item_id is not None:
            return "events" if self._is_feedback() else "items"
        if self.request_id is not None and self.items != _NULL:
            return "feeds"
        if self.format is not None and self.type in ("generation", "passthrough"):
            return "params"
        if self.format is not None and self.day is not None:
            return "rewards"
        if self.event_id is not None or (self.user_id is not None and self.type is not None):
            return "events"
        return None if self.request_id is None else "candidates"

    def time(self) -> int | None:
        """None for an unusable `ts` too. Decoding the message reports it."""
        if type(self.ts) in (int, float, str):
            try:
                return to_millis(self.ts, "ts") or None
            except BadRecord:
                pass
        return None

    def _is_feedback(self) -> bool:
        if self.user_id is not None or self.event_id is not None or self.request_id is not None:
            return True
        # A click that lost its user must not overwrite the clicked item's catalog entry.
        return self.ts is not None and isinstance(self.type, str) and self.type.lower() in EVENT_TYPES


_decode = msgspec.json.Decoder(Fields).decode


def glance(text: bytes) -> Fields:
    """The fields of a JSON object, which may be inside Schema Registry's frame."""
    text = unframed(text)
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return _glance_leniently(text)


def _glance_leniently(text: bytes) -> Fields:
    """The standard parser also reads NaN, and the raw bytes that kcat leaves in strings."""
    try:
        found = json.loads(text.decode("utf-8-sig", "surrogateescape"))
    except RecursionError:
        raise BadRecord("invalid_json", "JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise BadRecord("invalid_json", f"not valid JSON ({error.msg}): {_excerpt(error)}") from None
    except ValueError as error:
        raise BadRecord("invalid_json", f"not valid JSON: {error}") from None
    if not isinstance(found, dict):
        raise BadRecord("invalid_json", "not a JSON object")
    wanted = {name: found[name] for name in Fields.__struct_fields__ if name in found}
    for name in ("candidates", "items"):
        wanted[name] = _NULL if found.get(name) is None else Raw(b"[]")
    return Fields(**wanted)


def _excerpt(error: json.JSONDecodeError) -> str:
    return f"at character {error.pos + 1}, near {error.doc[max(0, error.pos - 20) : error.pos + 20]!r}"
