"""What the model is told about a request. Training and serving both come through `observe`."""

import math
import sys
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from rerank.hashing import hash_groups, mix
from rerank.items import LEVELS, Items, Rows, Words, embedding_start
from rerank.jit import kernel
from rerank.learning.ranking import RECENT_CLICKS
from rerank.loops import dot

Keys = NDArray[np.uint64]

HOUR = 3_600_000
IDENTITY = 3
"""A candidate's first fields, by which clicked items are known too: id, author and deepest category."""
ITEM_FIELDS = 7
"""Those, then top category, type, age, and the top category for this user. Tags and attributes follow."""
LIKENESS = 7
"""Is a click, recency, same item, same author, shared category levels, shared tags, cosine."""
_TAGS_COMPARED = 12  # Tags are sorted by hash, so the first few are a fair sample.
_FIRST_REQUEST_FIELD = 1_000


class Layout(msgspec.Struct, frozen=True, kw_only=True):
    """The fields that a recording turned out to have."""

    tags: Annotated[int, msgspec.Meta(ge=0)] = 0
    attributes: tuple[int, ...] = ()
    """Tokens of the attributes' names, ascending."""
    context: tuple[str, ...] = ()
    """The names in `context` whose values are labels."""
    amounts: tuple[str, ...] = ()
    """Those whose values are numbers with an order. A name can be both."""
    vectors: bool = False
    """Whether a candidate's vector is compared with those of the clicked items."""


class Observation(NamedTuple):
    """Every field's value is one key, which is 0 when the value is absent. Axes are as in `network`."""

    request: Keys  # [B, 1, F]
    candidate: Keys  # [B, C, F]
    amounts: NDArray[np.float64]  # [B, 1, A] NaN when absent
    upstream: NDArray[np.float64]  # [B, C, 2] score and interaction rate, NaN when absent
    clicked: Keys  # [B, H, IDENTITY] newest first
    likeness: NDArray[np.floating[Any]]  # [B, C, H, LIKENESS]


def observe(
    layout: Layout,
    candidates: Items,
    upstream: NDArray[np.float64],
    clicked: Items,
    user_id: str | None,
    now: int,
    context: Any = None,
    domain: str | None = None,
) -> Observation:
    """One request, as a batch of one. `clicked` is oldest first; `domain` names another business line."""
    given = context if isinstance(context, dict) else {}
    labels = [user_id, domain, now // HOUR % 24, *map(label_of, map(given.get, layout.context))]
    request = _request_keys(hash_groups(labels)[0][: len(labels)])
    names = np.array(layout.attributes, np.uint32)
    recent = clicked.rows[::-1][:RECENT_CLICKS].copy()
    # Unknown fields of clicked items and the padding both come out as key 0.
    identities = np.zeros((RECENT_CLICKS, IDENTITY), np.uint64)
    identities[: len(recent)] = _item_keys(recent, clicked.words, 0, names[:0], request, now)[:, :IDENTITY]
    return Observation(
        request[None, None],
        _item_keys(*candidates, layout.tags, names, request, now)[None],
        np.array([[[amount_of(given.get(name)) for name in layout.amounts]]], np.float64),
        upstream[None],
        identities[None],
        _likeness(*candidates, recent, clicked.words, layout.vectors)[None],
    )


def amount_of(value: Any) -> float | None:
    return value if type(value) in (int, float) and abs(value) <= sys.float_info.max else None


def label_of(value: Any) -> str | int | None:
    """Text, booleans and integers are labels; a fraction is labelled by its size; the rest is ignored."""
    if isinstance(value, (str, int)):
        return value
    if not isinstance(value, float) or not math.isfinite(value):
        return None
    if value.is_integer():  # JSON writers disagree on whether 3.0 is written as 3.
        return int(value)
    return f"{'-' if value < 0 else ''}2^{math.floor(math.log2(abs(value)))}"


@kernel
def _field_key(field: int, value: np.uint64) -> np.uint64:
    return mix(value ^ mix(np.uint64(field + 1))) if value else np.uint64(0)


@kernel
def _request_keys(hashes: Keys) -> Keys:
    keys = np.empty(len(hashes), np.uint64)
    for field in range(len(keys)):
        keys[field] = _field_key(_FIRST_REQUEST_FIELD + field, hashes[field])
    return keys


@kernel
def _item_keys(rows: Rows, words: Words, tags: int, names: Words, request: Keys, now: int) -> Keys:
    keys = np.zeros((len(rows), ITEM_FIELDS + tags + len(names)), np.uint64)
    for i in range(len(rows)):
        row, values = rows[i], keys[i]
        values[0], values[1], values[3], values[4] = row["key"], row["author"], row["path"][0], row["type"]
        for level in range(LEVELS):
            values[2] = row["path"][level] or values[2]
        if row["published"]:
            values[5] = 1 + int(math.log2(1 + max(now - row["published"], 0) / HOUR))
        if request[0] and values[3]:
            values[6] = request[0] ^ values[3]
        for tag in range(min(tags, row["tags"])):
            values[ITEM_FIELDS + tag] = words[row["start"] + tag]
        for pair in range(row["start"] + row["tags"], embedding_start(row), 2):
            for name in range(len(names)):
                if words[pair] == names[name]:
                    values[ITEM_FIELDS + tags + name] = words[pair + 1]
        for field in range(len(values)):
            is_tag = ITEM_FIELDS <= field < ITEM_FIELDS + tags  # A tag is the same in any place.
            values[field] = _field_key(ITEM_FIELDS if is_tag else field, values[field])
    return keys


@kernel
def _likeness(
    rows: Rows, words: Words, recent: Rows, their_words: Words, vectors: bool
) -> NDArray[np.float32]:
    likeness = np.zeros((len(rows), RECENT_CLICKS, LIKENESS), np.float32)
    floats, their_floats = words.view(np.float32), their_words.view(np.float32)
    their_tags = [_tag_bits(other, their_words) for other in recent]
    for i in range(len(rows)):
        tags = _tag_bits(rows[i], words)
        for age in range(len(recent)):
            row, other = rows[i], recent[age]
            likeness[i, age, 0] = 1
            likeness[i, age, 1] = 1 / (1 + age)
            likeness[i, age, 2] = row["key"] == other["key"]
            likeness[i, age, 3] = row["author"] != 0 and row["author"] == other["author"]
            for level in range(LEVELS):
                likeness[i, age, 4] += row["path"][level] != 0 and row["path"][level] == other["path"][level]
            if tags & their_tags[age]:
                likeness[i, age, 5] = _shared_tags(row, words, other, their_words)
            # Only the cosine is used, so a model outlives a new run of `embed`, which rotates the space.
            if vectors and row["dimensions"] == other["dimensions"]:
                ours, theirs = floats[embedding_start(row) :], their_floats[embedding_start(other) :]
                likeness[i, age, 6] = dot(ours, theirs, int(row["dimensions"]))
    return likeness


@kernel(inline="always")
def _tag_bits(row: Any, words: Words) -> int:
    """Items with no bit in common share no tag, which spares most pairs the comparison."""
    bits = 0
    for tag in range(min(int(row["tags"]), _TAGS_COMPARED)):
        bits |= 1 << int(words[row["start"] + tag] & 63)
    return bits


@kernel(inline="always")
def _shared_tags(row: Any, words: Words, other: Any, their_words: Words) -> float:
    count, their_count = min(int(row["tags"]), _TAGS_COMPARED), min(int(other["tags"]), _TAGS_COMPARED)
    at = their_at = shared = 0
    while at < count and their_at < their_count:
        tag, their_tag = words[row["start"] + at], their_words[other["start"] + their_at]
        shared += tag == their_tag
        at += tag <= their_tag
        their_at += tag >= their_tag
    return shared / max(count + their_count - shared, 1)
