"""The messages that users send and receive. `schemas.decoding` checks and normalises them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

MAX_CANDIDATES = 10_000
MAX_DIMENSIONS = 4_096
MAX_ID_BYTES = 1_024
MAX_LABELS = 1_024

INTERACTIONS = frozenset({"like", "comment", "share", "follow", "bookmark"})
EVENT_TYPES = INTERACTIONS | {"impression", "click", "hide"}

if TYPE_CHECKING:  # What decoding leaves behind, and below it what the wire allows.
    Id = str
    Time = int
else:
    Id = str | int
    Time = int | float | str

Label = str | int
# The bounds keep out "nan" and "inf", which are numbers once strings are read as numbers.
Number = Annotated[float, Meta(ge=-1.7976931348623157e308, le=1.7976931348623157e308)]
Scalar = str | int | float | bool | None
# Bounded depth, because what just fits the stack when it is decoded may not when it is used.
Flat = Scalar | list[Scalar] | dict[str, Scalar]
Value = Scalar | list[Flat] | dict[str, Flat]
Count = Annotated[int, Meta(ge=0)]


class Record(Struct, gc=False):
    """One Kafka record, from a broker or from a recording."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]] = ()


class Item(Struct, gc=False, omit_defaults=True):
    """One catalog entry. `category` is a path from the root of the tree."""

    item_id: Id
    type: Label | None = None
    category: Label | list[Label | None] | None = None
    tags: Annotated[list[Label | None], Meta(max_length=MAX_LABELS)] | Label | None = None
    author: Label | None = None
    attributes: Annotated[dict[str, Value], Meta(max_length=MAX_LABELS)] | None = None
    embedding: Annotated[list[float], Meta(max_length=MAX_DIMENSIONS)] | None = None
    published_at: Time | None = None
    title: Value = None
    withdrawn: bool | None = None


class Candidate(Item):
    """One scored item. Any item field given here wins over the catalog, for this request only."""

    score: Number | None = None
    interaction: Number | None = None
    source: Label | None = None


class Request(Struct, gc=False, omit_defaults=True):
    """One scored candidate list."""

    request_id: Id
    candidates: list[Candidate] | None = None
    user_id: Id | None = None
    ts: Time | None = None
    k: Count | None = None
    profile: str | None = None
    context: Raw | UnsetType = UNSET
    explain: bool | None = None
    reply_topic: str | None = None
    reply_partition: Count | None = None
    deadline_ms: Annotated[float, Meta(ge=0)] | None = None


class BareRequest(Request):
    """A request whose candidates are known to carry no item fields, which saves looking for any."""


class Event(Struct, gc=False, omit_defaults=True):
    """One click or other feedback."""

    user_id: Id
    item_id: Id
    type: Label
    event_id: Id | None = None
    ts: Time | None = None
    request_id: Id | None = None
    domain: Label | None = None


class FeedItem(Struct, gc=False):
    item_id: str
    rank: int
    score: float | None
    """As it was sent, else the model's. Only a passthrough of a list with no scores leaves it null."""


class Feed(Struct, gc=False, omit_defaults=True):
    """The final feed for one candidate list, or with `error` the reason that there is none."""

    request_id: str
    user_id: str | None
    ts: int
    items: list[FeedItem]
    settings: str | None = None
    profile: str | None = None
    generation: int | None = None
    arm: int | None = None
    context: Raw | UnsetType = UNSET
    explanation: Raw | UnsetType = UNSET
    error: str | None = None
