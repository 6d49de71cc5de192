"""Kafka records as kcat, rpk and the console consumer print them. What they leave out is -1 or empty."""

import json
import re
from typing import Any

import msgspec

from schemas.errors import BadRecord
from schemas.fields import SECONDS_BELOW, to_millis
from schemas.messages import Record
from streams.recordings.fields import Fields

UNKNOWN = -1
_SECONDS_IN_2001 = 1_000_000_000

_CONSOLE = re.compile(
    rb"""(?: (?:CreateTime|LogAppendTime):(?P<timestamp>-?\d{1,18})\t | NO_TIMESTAMP\t )?
         (?: Partition:(?P<partition>\d{1,9})\t )?
         (?: Offset:(?P<offset>\d{1,18})\t )?
         (?: Delivery:\w+\t )? (?: Epoch:\w+\t )?
         (?: (?P<headers>NO_HEADERS|[^\t\0{]+:[^\t\0]*)\t (?=[^\t\0{]*\t) | NO_HEADERS\t )?
         (?: (?P<key>[^\t\0]*)\t )?
         (?P<value>[{\0].*|null)""",
    re.VERBOSE | re.DOTALL,
)
_TOOL_CHATTER = re.compile(rb"Processed a total of \d+ messages|% Reached end of topic .*")


def is_chatter(line: bytes) -> bool:
    """What the tools say on standard error, which `2>&1` mixes in."""
    return _TOOL_CHATTER.fullmatch(line) is not None


def from_console(line: bytes) -> Record | None:
    """A line of the console consumer, with any of its `print.*` columns, or None if this is not one."""
    found = _CONSOLE.fullmatch(line)
    if found is None or line == b"null":
        return None
    pairs = [pair.partition(b":") for pair in (found["headers"] or b"").split(b",")]
    return Record(
        topic="",
        partition=int(found["partition"] or 0),
        offset=int(found["offset"] or UNKNOWN),
        timestamp=int(found["timestamp"] or UNKNOWN),
        key=None if found["key"] == b"null" else found["key"],
        value=None if found["value"] == b"null" else found["value"],
        headers=tuple((name.decode(errors="replace"), value) for name, colon, value in pairs if colon),
    )


def from_json(fields: Fields) -> Record:
    """`kcat -J` says `payload` and `ts`; rpk says `value` and `timestamp`."""
    if fields.value_size is not None:
        raise BadRecord("invalid_envelope", "it has no value; record it without rpk's --meta-only")
    if fields.payload is fields.value is msgspec.UNSET and fields.timestamp is None:
        raise BadRecord("invalid_envelope", "it has no `payload`; a tombstone's is null")
    try:
        return Record(
            _name(fields.topic or ""),
            _number(fields.partition, "partition", 0),
            _number(fields.offset, "offset", UNKNOWN),
            _timestamp(fields.timestamp if fields.ts is None else fields.ts),
            _bytes(fields.key),
            _bytes(fields.value if fields.payload is msgspec.UNSET else fields.payload),
            _headers(fields.headers) if fields.headers else (),
        )
    except UnicodeError:
        raise BadRecord("invalid_utf8", "a string holds half of a surrogate pair") from None


def _bytes(value: Any) -> bytes | None:
    if type(value) is str:
        return value.encode("utf-8", "surrogateescape")
    # Anything else was unpacked, as by `jq '.payload |= fromjson'`.
    return None if value is None or value is msgspec.UNSET else json.dumps(value).encode()


def _name(value: Any) -> str:
    if type(value) is not str:
        raise BadRecord("invalid_envelope", f"the name of a topic or header is not a string: {value!r}")
    return value if value.isascii() else value.encode(errors="replace").decode()


def _number(value: Any, field: str, absent: int) -> int:
    if value is None:
        return absent
    try:
        number = value if type(value) is int else msgspec.convert(value, int, strict=False)
        if UNKNOWN <= number < 2**63:
            return number
    except msgspec.ValidationError:
        pass
    raise BadRecord("invalid_envelope", f"`{field}` is not a whole number in Kafka's range: {value!r}")


def _timestamp(value: Any) -> int:
    # Kafka's own are whole milliseconds. Other spellings come from other tools.
    if type(value) in (str, float) and value not in ("-1", -1):
        return to_millis(value, "timestamp")
    number = _number(value, "timestamp", UNKNOWN)
    return number * 1000 if _SECONDS_IN_2001 <= number < SECONDS_BELOW else number


def _headers(given: Any) -> tuple[tuple[str, bytes | None], ...]:
    pairs: Any
    if isinstance(given, dict):  # kcat's map form lists each name's values.
        pairs = [
            (name, one) for name, all_ in given.items() for one in (all_ if type(all_) is list else [all_])
        ]
    elif isinstance(given, list) and all(isinstance(header, dict) for header in given):
        pairs = [(header.get("key"), header.get("value")) for header in given]
    elif isinstance(given, list) and len(given) % 2 == 0:
        pairs = zip(given[::2], given[1::2], strict=True)
    else:
        raise BadRecord("invalid_envelope", "`headers` are not pairs of a name and a value")
    return tuple((_name(name), _bytes(value)) for name, value in pairs)
