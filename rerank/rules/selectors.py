"""Which rows a selector matches."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.items import LEVELS, Items, Rows, Words
from rerank.jit import kernel
from rerank.loops import inlined, inner

ITEM, TYPE, CATEGORY, AUTHOR, TAG, ATTRIBUTE = range(6)

CLAUSE = np.dtype([("selector", np.int64), ("field", np.int64), ("begin", np.int64), ("end", np.int64)])


class Selectors(NamedTuple):
    """A selector matches when all its clauses do, and a clause when the item has any of its values."""

    clauses: NDArray[Any]
    values: NDArray[
        np.uint64
    ]  # sorted within each clause; an attribute is its name's token, then its value's


def matches(selector: Selectors, slate: Items, history: int = 0) -> NDArray[np.bool_]:
    """Which of the slate's rows, from `history` on, a selector compiled alone matches."""
    return matches_of(slate.rows[history:], slate.words, 0, *selector)


@kernel
def matches_of(
    rows: Rows, words: Words, selector: int, clauses: NDArray[Any], values: NDArray[np.uint64]
) -> NDArray[np.bool_]:
    matched = np.empty(len(rows), np.bool_)
    match(Selectors(clauses, values), selector, rows, words, matched)
    return matched


@inner
def match(selectors: Selectors, selector: int, rows: Rows, words: Words, matched: NDArray[np.bool_]) -> None:
    for row in range(len(rows)):
        matched[row] = True
    for clause in selectors.clauses:
        if clause["selector"] == selector:
            values = selectors.values[clause["begin"] : clause["end"]]
            for row in range(len(rows)):
                matched[row] &= _has_any(rows[row], words, clause["field"], values)


@inlined
def _has_any(item: Any, words: Words, field: int, values: NDArray[np.uint64]) -> bool:
    found = False
    if field == CATEGORY:
        for level in range(LEVELS):
            found |= _among(values, np.uint64(item["path"][level]))
    elif field == TAG:
        tags = words[item["start"] :]
        for tag in range(item["tags"]):
            found |= _among(values, np.uint64(tags[tag]))
    elif field == ATTRIBUTE:
        pairs = words[item["start"] + item["tags"] :]
        for pair in range(item["attributes"]):
            found |= _among(values, np.uint64(pairs[2 * pair]) << np.uint64(32) | pairs[2 * pair + 1])
    else:
        token = item["type"] if field == TYPE else item["author"]
        found = _among(values, item["key"] if field == ITEM else np.uint64(token))
    return found


@inlined
def _among(values: NDArray[np.uint64], value: np.uint64) -> bool:
    low, size = 0, len(values)
    while size > 1:
        half = size >> 1
        low += half * (values[low + half] <= value)
        size -= half
    return size > 0 and values[low] == value
