"""Writes recordings."""

import json
import os
from pathlib import Path
from typing import Any, Self

import orjson
from xopen import xopen

from schemas.messages import Record
from streams.errors import UserError


class Writer:
    """Writes `kcat -J` envelopes, compressed as the file's extension says. `-` is standard output."""

    def __init__(self, path: str | Path) -> None:
        try:
            self._file = xopen(os.fspath(path), "wb", threads=0)
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror or error}") from error

    def write(self, record: Record) -> None:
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
            line = orjson.dumps(envelope, option=orjson.OPT_APPEND_NEWLINE)
        except orjson.JSONEncodeError:
            # Bytes that are not UTF-8 become \udc80 to \udcff: the file stays text, and they can be restored.
            line = json.dumps(envelope, separators=(",", ":")).encode() + b"\n"
        self._file.write(line)

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _text(value: bytes | None) -> str | None:
    return None if value is None else value.decode("utf-8", "surrogateescape")
