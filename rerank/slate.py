"""The slate of one request: the items last shown to the user, then the candidates, as one `Items`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rerank.catalog import Catalog, Slots, find_rows
from rerank.exposure import SHOWN, copy_outline, has_outline
from rerank.items import LEVELS, ROW, Items, Rows, Words, embedding_start, word_count, words_in
from rerank.jit import kernel

Keys = NDArray[np.uint64]


def gather(catalog: Catalog, keys: Keys, shown: bytes = b"", inline: Items | None = None) -> Items:
    """Describe `shown` and then `keys` from the catalog. Fields of `inline`, a row for each key, win."""
    known, words = catalog.items
    # The rows point into the catalog's words, which are never overwritten: most are not even read.
    rows = _rows_of(catalog.slots, known, keys, shown)
    return Items(rows, words if inline is None else _merge(rows, words, *inline))


@kernel
def _rows_of(slots: Slots, known: Rows, keys: Keys, window: bytes) -> Rows:
    shown = np.frombuffer(window, SHOWN)
    history, count = len(shown), len(shown) + len(keys)
    wanted = np.empty(count, np.uint64)
    for i in range(count):
        wanted[i] = shown[i]["key"] if i < history else keys[i - history]
    numbers = find_rows(slots, known, wanted)
    rows = np.zeros(count, ROW)
    for i in range(count):
        if numbers[i] >= 0:
            rows[i] = known[numbers[i]]
        rows[i]["key"] = wanted[i]
        if i < history and has_outline(shown[i]):
            copy_outline(shown[i], rows[i])
    return rows


@kernel
def _merge(rows: Rows, known_words: Words, inline: Rows, inline_words: Words) -> Words:
    """Lay `inline` over the last rows, and point all rows into the words that are returned."""
    history = len(rows) - len(inline)
    words = np.empty(words_in(rows) + len(inline_words), np.uint32)
    at = 0
    for i in range(len(rows)):
        row, start = rows[i], at
        if i < history:
            at = _copy(known_words, row["start"], word_count(row), words, at)
        else:
            at = _overlay(row, known_words, inline[i - history], inline_words, words, at)
        row["start"] = start
    return words[:at]


@kernel
def _overlay(row: Any, row_words: Words, given: Any, given_words: Words, words: Words, at: int) -> int:
    source, pool = (given, given_words) if given["tags"] else (row, row_words)
    tags, at = source["tags"], _copy(pool, source["start"], int(source["tags"]), words, at)
    source, pool = (given, given_words) if given["attributes"] else (row, row_words)
    attributes = source["attributes"]
    at = _copy(pool, source["start"] + source["tags"], 2 * attributes, words, at)
    source, pool = (given, given_words) if given["dimensions"] else (row, row_words)
    at = _copy(pool, embedding_start(source), int(source["dimensions"]), words, at)
    row["tags"], row["attributes"], row["dimensions"] = tags, attributes, source["dimensions"]
    if given["path"][0] or (given["type"] and not row["path"][0]):
        row["kind"] = given["kind"]
        for level in range(LEVELS):
            row["path"][level] = given["path"][level]
    row["author"] = given["author"] or row["author"]
    row["type"] = given["type"] or row["type"]
    row["published"] = given["published"] or row["published"]
    row["flags"] |= given["flags"]  # A withdrawal in the catalog cannot be undone inline.
    return at


@kernel(inline="always")
def _copy(source: Words, start: int, count: int, target: Words, at: int) -> int:
    # Unsigned indices spare the check for negative ones, which would keep the loop from vectorising.
    for i in range(count):
        target[np.uint64(at + i)] = source[np.uint64(start + i)]
    return at + count
