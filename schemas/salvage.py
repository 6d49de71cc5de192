"""Saves what can be used of a record that does not decode whole."""

import math
import re
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.json import Decoder

from schemas.errors import BadRecord
from schemas.fields import Described, check_length, normalise
from schemas.messages import MAX_DIMENSIONS, Candidate, Item, Request

_UNCHECKED: Decoder[Any] = Decoder(
    msgspec.defstruct("Request", [("candidates", list[Raw] | None, None)], bases=(Request,)), strict=False
)
_LENIENT = {kind: Decoder(kind, strict=False) for kind in (Candidate, Item)}
raw_fields = Decoder(dict[str, Raw]).decode

# Real producers write two things that are not JSON: NaN or Infinity, and half of an emoji.
_CONSTANT = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|-?Infinity|NaN', re.DOTALL)
_SURROGATE = re.compile(rb"(\\ud[89ab]..\\ud[c-f]..|\\[^u])|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE)


def mended(value: bytes) -> bytes:
    value = _CONSTANT.sub(lambda found: found[1] or b"null", value)
    return _SURROGATE.sub(lambda found: found[1] or rb"\ufffd", value)


def salvage_request(value: bytes, problems: list[BadRecord], scores_required: bool) -> Request:
    unchecked = _UNCHECKED.decode(value)
    request, entries = Request(**msgspec.structs.asdict(unchecked)), unchecked.candidates
    if entries is None:
        return request
    request.candidates = []
    check_length(len(entries))
    found: list[BadRecord] = []
    for index, entry in enumerate(entries):
        where = f"candidates[{index}]"
        try:
            request.candidates.append(salvage_item(entry, Candidate, where, found, scores_required))
        except ValueError as error:
            found.append(_unusable(where, error))
    if entries and not request.candidates:
        raise BadRecord(found[-1].cause, f"no usable candidate; {found[-1].detail}")
    problems += found
    return request


def salvage_item(
    value: bytes, kind: type[Described], where: str, problems: list[BadRecord], scores_required: bool = False
) -> Described:
    decoder: Decoder[Any] = _LENIENT[kind]
    with suppress(msgspec.ValidationError):
        item: Described = normalise(decoder.decode(value), scores_required)
        if all(map(math.isfinite, item.embedding or ())):
            return item
    fields = raw_fields(value)
    embedding = bytes(fields.pop("embedding", b""))
    item = normalise(decoder.decode(msgspec.json.encode(fields)), scores_required)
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
