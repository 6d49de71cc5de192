"""A record as a line of a recording: the envelope of `kcat -J`."""

import json
from typing import Any

import orjson

from schemas.messages import Record


def envelope_line(record: Record) -> bytes:
    envelope: dict[str, Any] = {
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "tstype": "logappend" if getattr(record, "timestamp_type", 0) else "create",
        "ts": record.timestamp,
    }
    if record.headers:
        envelope["headers"] = [part for name, value in record.headers for part in (name, _text(value))]
    envelope["key"] = _text(record.key)
    envelope["payload"] = _text(record.value)
    try:
        return orjson.dumps(envelope, option=orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError:
        # Bytes that are not UTF-8 become \udc80 to \udcff: the file stays text, and they can be restored.
        return json.dumps(envelope, separators=(",", ":")).encode() + b"\n"


def _text(value: bytes | None) -> str | None:
    return None if value is None else value.decode("utf-8", "surrogateescape")
