"""Bytes to checked messages: ids become strings and times become epoch milliseconds."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import wraps
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

import msgspec
from msgspec import UNSET, Meta, Raw
from msgspec.json import Decoder

from schemas.messages import (
    MAX_CANDIDATES,
    MAX_DIMENSIONS,
    MAX_ID_BYTES,
    BareRequest,
    Candidate,
    Event,
    Feed,
    Item,
    Label,
    Number,
    Request,
)

Decoded = TypeVar("Decoded")
Options = ParamSpec("Options")

# As seconds this is the year 5138 and as milliseconds 1973, so real times fall clearly on one side.
SECONDS_BELOW = 100_000_000_000
_YEAR_10000 = 253_402_300_800_000
_ALWAYS_SHORT_ID = MAX_ID_BYTES // 4


class BadRecord(ValueError):
    """`cause` is one of a few fixed words, fit for a metric's label; `detail` is for people."""

    def __init__(self, cause: str, detail: str, served: bool = False) -> None:
        self.cause = cause
        self.detail = detail[:500].encode(errors="replace").decode()
        self.served = served  # Only a part was unusable, and the rest of the record took effect.
        super().__init__(f"{cause}: {self.detail}")

    @classmethod
    def of_parts(cls, parts: list["BadRecord"]) -> "BadRecord":
        """One report for all the unusable parts of a record."""
        more = f" (and {len(parts) - 1} more)" if len(parts) > 1 else ""
        return cls(parts[0].cause, f"left out {parts[0].detail}{more}", served=True)


def _bare_request(candidate: Any) -> Any:
    return msgspec.defstruct("BareRequest", [("candidates", list[candidate], [])], bases=(BareRequest,))


# Most lists hold only ids and scores. Types that admit nothing else prove so without a Python loop.
_INLINE = Item.__struct_fields__[1:]
_SHORT_TEXT = Annotated[str, Meta(min_length=1, max_length=_ALWAYS_SHORT_ID)]
_OWN: Any = [("score", Number), ("interaction", Number | None, None), ("source", Label | None, None)]
_Lean = _bare_request(
    msgspec.defstruct(
        "Candidate",
        [("item_id", _SHORT_TEXT), *_OWN],
        namespace=dict.fromkeys(_INLINE),
        forbid_unknown_fields=True,
        gc=False,
    )
)
_Bare = _bare_request(
    msgspec.defstruct("Candidate", [(name, None, None) for name in _INLINE], bases=(Candidate,))
)
_Unchecked: Any = msgspec.defstruct("Request", [("candidates", list[Raw] | None, None)], bases=(Request,))
_DECODERS: dict[type, Decoder[Any]] = {
    kind: Decoder(kind, strict=False) for kind in (_Lean, _Bare, _Unchecked, Event)
}
# Read strictly, an embedding's numbers are all finite, which spares a check of each.
_DECODERS |= {kind: Decoder(kind) for kind in (Request, Item)}
_LENIENT = {kind: Decoder(kind, strict=False) for kind in (Candidate, Item)}
_USER: Any = Decoder(msgspec.defstruct("User", [("user_id", Label)], gc=False)).decode
_FIELDS = Decoder(dict[str, Raw])

# Real producers write two things that are not JSON: NaN or Infinity, and half of an emoji.
_CONSTANT = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|-?Infinity|NaN', re.DOTALL)
_SURROGATE = re.compile(rb"(\\ud[89ab]..\\ud[c-f]..|\\[^u])|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE)


def decode_context(request: Request | Feed) -> Any:
    """None where Python cannot hold it, as with the number 1e999."""
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(request.context) if request.context else None
    return None


def peek_user(value: bytes | None) -> str | None:
    """The `user_id` of a plainly written request, without the cost of building its candidates."""
    value = unframed(value or b"")
    # What precedes the candidates can be closed into an object only if they are a top-level field.
    for text in value[: max(value.find(b'"candidates"'), 0)] + b'"":0}', value:
        try:
            return _optional_id(_USER(text).user_id, "user_id")
        except (ValueError, RecursionError):
            continue
    return None


def decode_return_address(value: bytes | None) -> Request | None:
    """As much of a refused request as an error reply needs."""
    with suppress(BadRecord):
        if isinstance(fields := decode_fields(value), dict):
            address = {name: fields.get(name) for name in ("request_id", "reply_topic", "reply_partition")}
            return decode_request(json.dumps(address).encode())
    return None


def unframed(value: bytes) -> bytes:
    """Confluent Schema Registry puts a zero and a four-byte schema id in front."""
    return value[5:] if value.startswith(b"\0") else value


def _of_json(
    decode: Callable[Concatenate[bytes, Options], Decoded],
) -> Callable[Concatenate[bytes | None, Options], Decoded]:
    """Unwrap the value, and turn every way that parsing fails into a `BadRecord`."""

    @wraps(decode)
    def checked(value: bytes | None, /, *args: Options.args, **kwargs: Options.kwargs) -> Decoded:
        if not value:
            raise BadRecord("empty", "the record has no value")
        value = unframed(value)
        try:
            if not value.isascii():
                value = value.decode("utf-8-sig").encode()
            return decode(value, *args, **kwargs)
        except BadRecord:
            raise
        except UnicodeError as error:
            raise BadRecord("invalid_utf8", f"not valid UTF-8: {error}") from None
        except RecursionError:
            raise BadRecord("invalid_json", "JSON is nested too deeply") from None
        except msgspec.ValidationError as error:
            raise BadRecord("invalid_field", str(error)) from None
        except (ValueError, OverflowError) as error:
            raise BadRecord("invalid_json", f"not valid JSON: {error}") from None

    return checked


@_of_json
def decode_fields(value: bytes) -> Any:
    """The message as it was written, with the fields that we do not know."""
    return json.loads(value)


@_of_json
def decode_event(value: bytes) -> Event:
    try:
        event: Event = _DECODERS[Event].decode(value)
    except ValueError:
        event = _DECODERS[Event].decode(_mended(value))
    event.user_id = _id(event.user_id, "user_id")
    event.item_id = _id(event.item_id, "item_id")
    event.event_id = _optional_id(event.event_id, "event_id")
    event.request_id = _optional_id(event.request_id, "request_id")
    event.ts = _optional_time(event.ts, "ts")
    return event


@_of_json
def decode_item(value: bytes, problems: list[BadRecord] | None = None) -> Item:
    """An unusable embedding is left out, and described in `problems`."""
    try:
        item: Item = _DECODERS[Item].decode(value)
        return _normalise(item)
    except ValueError:
        return _salvage_item(_mended(value), Item, "the item", [] if problems is None else problems)


@_of_json
def decode_request(
    value: bytes, problems: list[BadRecord] | None = None, scores_required: bool = True
) -> Request:
    """Unusable candidates and embeddings are left out, and described in `problems`."""
    request = _sound_request(value, scores_required)
    if request is None:
        request = _salvage_request(_mended(value), [] if problems is None else problems, scores_required)
    request.request_id = _id(request.request_id, "request_id")
    request.user_id = _optional_id(request.user_id, "user_id")
    request.ts = _optional_time(request.ts, "ts")
    if request.context:
        compact = msgspec.json.format(request.context, indent=-1)
        request.context = UNSET if compact == b"null" else Raw(compact)
    return request


def to_millis(time: int | float | str, field: str) -> int:
    if isinstance(time, str):
        try:
            time = float(time)
        except ValueError:
            try:
                moment = msgspec.convert(time, Annotated[datetime, Meta(tz=True)])
            except msgspec.ValidationError:
                detail = f"`{field}` is neither an epoch time nor RFC 3339 with an offset: {time!r}"
                raise BadRecord("invalid_field", detail) from None
            return max(0, round(moment.timestamp() * 1000))
    if not 0 <= time < _YEAR_10000:
        raise BadRecord("invalid_field", f"`{field}` is out of range for epoch seconds or milliseconds")
    return round(time * 1000 if time < SECONDS_BELOW else time)


def _sound_request(value: bytes, scores_required: bool) -> Request | None:
    for kind in (_Lean, _Bare, Request):
        try:
            request: Request = _DECODERS[kind].decode(value)
        except ValueError:
            continue
        candidates = request.candidates or ()
        if not candidates and kind is not Request:
            continue  # Only the plain type tells an empty list from a missing one.
        _check_length(len(candidates))
        try:
            if kind is not _Lean:
                for candidate in candidates:
                    _normalise(candidate, scores_required)
        except BadRecord:
            return None
        return request
    return None


def _mended(value: bytes) -> bytes:
    value = _CONSTANT.sub(lambda found: found[1] or b"null", value)
    return _SURROGATE.sub(lambda found: found[1] or rb"\ufffd", value)


def _salvage_request(value: bytes, problems: list[BadRecord], scores_required: bool) -> Request:
    unchecked = _DECODERS[_Unchecked].decode(value)
    request, entries = Request(**msgspec.structs.asdict(unchecked)), unchecked.candidates
    if entries is None:
        return request
    request.candidates = []
    _check_length(len(entries))
    found: list[BadRecord] = []
    for index, entry in enumerate(entries):
        where = f"candidates[{index}]"
        try:
            request.candidates.append(_salvage_item(entry, Candidate, where, found, scores_required))
        except ValueError as error:
            found.append(_unusable(where, error))
    if entries and not request.candidates:
        raise BadRecord(found[-1].cause, f"no usable candidate; {found[-1].detail}")
    problems += found
    return request


Described = TypeVar("Described", bound=Item)


def _salvage_item(
    value: bytes, kind: type[Described], where: str, problems: list[BadRecord], scores_required: bool = False
) -> Described:
    decoder: Decoder[Any] = _LENIENT[kind]
    with suppress(msgspec.ValidationError):
        item: Described = _normalise(decoder.decode(value), scores_required)
        if all(map(math.isfinite, item.embedding or ())):
            return item
    fields = _FIELDS.decode(value)
    embedding = bytes(fields.pop("embedding", b""))
    item = _normalise(decoder.decode(msgspec.json.encode(fields)), scores_required)
    if embedding.count(b",") >= MAX_DIMENSIONS:
        error = BadRecord("limit", f"it is past the limit of {MAX_DIMENSIONS:,} dimensions")
    else:
        error = BadRecord("invalid_field", "it is not a list of finite numbers")
    problems.append(_unusable(f"the embedding of {where}", error))
    return item


def _unusable(where: str, error: Exception) -> BadRecord:
    if isinstance(error, BadRecord):
        return BadRecord(error.cause, f"{where}: {error.detail}", served=True)
    return BadRecord("invalid_field", f"{where}: {error}", served=True)


def _normalise(item: Described, scores_required: bool = False) -> Described:
    if type(item.item_id) is not str or not 0 < len(item.item_id) <= _ALWAYS_SHORT_ID:
        item.item_id = _id(item.item_id, "item_id")
    if item.published_at is not None:
        item.published_at = _optional_time(item.published_at, "published_at")
    if scores_required and isinstance(item, Candidate) and item.score is None:
        raise BadRecord("invalid_field", "`score` is missing or not a finite number")
    return item


def _check_length(count: int) -> None:
    if count > MAX_CANDIDATES:
        raise BadRecord("limit", f"{count:,} candidates is past the limit of {MAX_CANDIDATES:,} a list")


def _id(value: str | int, field: str) -> str:
    text = str(value)
    if not text:
        raise BadRecord("invalid_field", f"`{field}` is empty")
    if "\ufffd" in text and field != "item_id":  # Damaged ids could make one user, or request, of two.
        raise BadRecord("invalid_utf8", f"`{field}` holds a broken character")
    if len(text) > _ALWAYS_SHORT_ID and len(text.encode()) > MAX_ID_BYTES:
        raise BadRecord("limit", f"`{field}` is past the limit of {MAX_ID_BYTES:,} bytes an id")
    return text


def _optional_id(value: str | int | None, field: str) -> str | None:
    # An empty id would make one shared user, or one shared event, of everything that lacks it.
    return None if value is None or value == "" else _id(value, field)


def _optional_time(value: int | float | str | None, field: str) -> int | None:
    # Zero is what typed producers write for a time that was never set.
    return None if value is None else to_millis(value, field) or None
