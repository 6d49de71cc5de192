"""Five similarities, of eight items to one. Each is positive semidefinite among items that have its field."""

from typing import Any

import numpy as np

from rerank.items import LEVELS, Rows, Words
from rerank.lanes import Lanes, as_type, gather, largest, repeat, sqrt, where
from rerank.loops import inlined

TREE, TAGS, ATTRIBUTES, AUTHOR, EMBEDDING = range(5)
COMPONENTS = 5


@inlined
def shared_path(items: Rows, rows: Lanes, other: Any) -> Lanes:
    """1 for one category; otherwise each shared level closes half of the distance that is left."""
    closed, same = repeat(0.0), repeat(True)
    for level in range(LEVELS):
        same = same & (gather(items["path"][:, level], rows) == other["path"][level])
        closed = where(same, closed + 0.5 ** min(level + 1, LEVELS - 1), closed)
    return closed


@inlined
def jaccard(items: Rows, words: Words, rows: Lanes, other: Any) -> Lanes:
    counts = gather(items["tags"], rows)
    shared = _shared_entries(words, gather(items["start"], rows), counts, other["start"], other["tags"], 1)
    return shared / (as_type(counts, np.float64) + other["tags"] - shared)


@inlined
def equal_attributes(items: Rows, words: Words, rows: Lanes, other: Any) -> Lanes:
    starts = gather(items["start"], rows) + as_type(gather(items["tags"], rows), np.int64)
    counts = gather(items["attributes"], rows)
    equal = _shared_entries(words, starts, counts, other["start"] + other["tags"], other["attributes"], 2)
    return equal / sqrt(as_type(counts, np.float64) * other["attributes"])


@inlined
def same_author(items: Rows, rows: Lanes, other: Any) -> Lanes:
    return where(gather(items["author"], rows) == other["author"], repeat(1.0), 0)


@inlined
def _shared_entries(words: Words, starts: Lanes, counts: Lanes, start: int, count: int, width: int) -> Lanes:
    """How many entries, of one or two words, each of eight sets has in common with another."""
    shared = repeat(0.0)
    for entry in range(largest(counts)):
        present, found = counts > entry, repeat(False)
        at = where(present, starts + entry * width, 0)
        firsts, lasts = gather(words, at), gather(words, at + (width - 1))
        for theirs in range(start, start + count * width, width):
            found = found | (firsts == words[np.uint64(theirs)]) & (
                lasts == words[np.uint64(theirs + width - 1)]
            )
        shared = where(found & present, shared + 1, shared)
    return shared
