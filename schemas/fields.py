"""The checks of single fields: ids become strings and times become epoch milliseconds."""

from datetime import datetime
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from schemas.errors import BadRecord
from schemas.messages import MAX_CANDIDATES, MAX_ID_BYTES, Candidate, Item

Described = TypeVar("Described", bound=Item)

# As seconds this is the year 5138 and as milliseconds 1973, so real times fall clearly on one side.
SECONDS_BELOW = 100_000_000_000
_YEAR_10000 = 253_402_300_800_000
ALWAYS_SHORT_ID = MAX_ID_BYTES // 4


def normalise(item: Described, scores_required: bool = False) -> Described:
    if type(item.item_id) is not str or not 0 < len(item.item_id) <= ALWAYS_SHORT_ID:
        item.item_id = required_id(item.item_id, "item_id")
    if item.published_at is not None:
        item.published_at = optional_time(item.published_at, "published_at")
    if scores_required and isinstance(item, Candidate) and item.score is None:
        raise BadRecord("invalid_field", "`score` is missing or not a finite number")
    return item


def check_length(count: int) -> None:
    if count > MAX_CANDIDATES:
        raise BadRecord("limit", f"{count:,} candidates is past the limit of {MAX_CANDIDATES:,} a list")


def required_id(value: str | int, field: str) -> str:
    text = str(value)
    if not text:
        raise BadRecord("invalid_field", f"`{field}` is empty")
    if "\ufffd" in text and field != "item_id":  # Damaged ids could make one user, or request, of two.
        raise BadRecord("invalid_utf8", f"`{field}` holds a broken character")
    if len(text) > ALWAYS_SHORT_ID and len(text.encode()) > MAX_ID_BYTES:
        raise BadRecord("limit", f"`{field}` is past the limit of {MAX_ID_BYTES:,} bytes an id")
    return text


def optional_id(value: str | int | None, field: str) -> str | None:
    # An empty id would make one shared user, or one shared event, of everything that lacks it.
    return None if value is None or value == "" else required_id(value, field)


def optional_time(value: int | float | str | None, field: str) -> int | None:
    # Zero and "" are what typed producers write for a time that was never set.
    return None if not value else to_millis(value, field) or None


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
