"""Bytes to checked messages."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

import msgspec
from msgspec import UNSET, Meta, Raw
from msgspec.json import Decoder

from schemas.errors import BadRecord
from schemas.fields import ALWAYS_SHORT_ID, check_length, normalise, optional_id, optional_time, required_id
from schemas.messages import (
    BareRequest,
    Candidate,
    Event,
    Feed,
    Item,
    Label,
    Number,
    Request,
)
from schemas.salvage import mended, raw_fields, salvage_item, salvage_request

Decoded = TypeVar("Decoded")
Options = ParamSpec("Options")


def _bare_request(candidate: Any) -> Any:
    return msgspec.defstruct("BareRequest", [("candidates", list[candidate], [])], bases=(BareRequest,))


# Most lists hold only ids and scores. Types that admit nothing else prove so without a Python loop.
_INLINE = Item.__struct_fields__[1:]
_SHORT_TEXT = Annotated[str, Meta(min_length=1, max_length=ALWAYS_SHORT_ID)]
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
_DECODERS: dict[type, Decoder[Any]] = {kind: Decoder(kind, strict=False) for kind in (_Lean, _Bare, Event)}
# Read strictly, an embedding's numbers are all finite, which spares a check of each.
_DECODERS |= {kind: Decoder(kind) for kind in (Request, Item)}
_USER: Any = Decoder(msgspec.defstruct("User", [("user_id", Label)], gc=False)).decode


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
            return optional_id(_USER(text).user_id, "user_id")
        except (ValueError, RecursionError):
            continue
    return None


def decode_return_address(value: bytes | None) -> Request | None:
    """As much of a refused request as an error reply needs."""
    for optional in ("context", "user_id"), ("context",):  # The user's id may be what was refused.
        with suppress(BadRecord):
            return decode_request(_only(value, "request_id", "reply_topic", "reply_partition", *optional))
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
def _only(value: bytes, *names: str) -> bytes:
    return msgspec.json.encode(
        {name: raw for name, raw in raw_fields(mended(value)).items() if name in names}
    )


@_of_json
def decode_event(value: bytes) -> Event:
    try:
        event: Event = _DECODERS[Event].decode(value)
    except ValueError:
        event = _DECODERS[Event].decode(mended(value))
    event.user_id = required_id(event.user_id, "user_id")
    event.item_id = required_id(event.item_id, "item_id")
    event.event_id = optional_id(event.event_id, "event_id")
    event.request_id = optional_id(event.request_id, "request_id")
    event.ts = optional_time(event.ts, "ts")
    return event


@_of_json
def decode_item(value: bytes, problems: list[BadRecord] | None = None) -> Item:
    """An unusable embedding is left out, and described in `problems`."""
    try:
        item: Item = _DECODERS[Item].decode(value)
        return normalise(item)
    except ValueError:
        return salvage_item(mended(value), Item, "the item", [] if problems is None else problems)


def decode_update(
    key: bytes | None, value: bytes | None, problems: list[BadRecord] | None = None
) -> Item | str:
    """A record of `items`: its item, or the id that a tombstone forgets."""
    return key.decode(errors="replace") if value is None and key else decode_item(value, problems)


@_of_json
def decode_request(
    value: bytes, problems: list[BadRecord] | None = None, scores_required: bool = True
) -> Request:
    """Unusable candidates and embeddings are left out, and described in `problems`."""
    request = _sound_request(value, scores_required)
    if request is None:
        request = salvage_request(mended(value), [] if problems is None else problems, scores_required)
    request.request_id = required_id(request.request_id, "request_id")
    request.user_id = optional_id(request.user_id, "user_id")
    request.ts = optional_time(request.ts, "ts")
    if request.context:
        compact = msgspec.json.format(request.context, indent=-1)
        request.context = UNSET if compact == b"null" else Raw(compact)
    return request


def _sound_request(value: bytes, scores_required: bool) -> Request | None:
    for kind in (_Lean, _Bare, Request):
        try:
            request: Request = _DECODERS[kind].decode(value)
        except ValueError:
            continue
        candidates = request.candidates or ()
        if not candidates and kind is not Request:
            continue  # Only the plain type tells an empty list from a missing one.
        check_length(len(candidates))
        try:
            if kind is not _Lean:
                for candidate in candidates:
                    normalise(candidate, scores_required)
        except BadRecord:
            return None
        return request
    return None
