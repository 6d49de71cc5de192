"""Five similarities, of eight items to one. Each is positive semidefinite among items that have its field."""

from typing import Any

import numpy as np

from rerank.items import LEVELS, Rows, Words
from rerank.lanes import (
    Lanes,
    as_type,
    gather,
    largest,
    load_strips,
    repeat,
    sqrt,
    strip_totals,
    strip_width,
    where,
)
from rerank.loops import any_true, inlined

TREE, TAGS, ATTRIBUTES, AUTHOR, EMBEDDING = range(5)
COMPONENTS = 5

_CLOSED_BY_LEVEL = 0.5 ** np.minimum(np.arange(LEVELS) + 1, LEVELS - 1)


@inlined
def shared_path(items: Rows, rows: Lanes, other: Any) -> Lanes:
    """1 for one category; otherwise each shared level closes half of the distance that is left."""
    closed, same = repeat(0.0), repeat(True)
    for level in range(LEVELS):
        same = same & (gather(items["path"][:, level], rows) == other["path"][level])
        closed = where(same, closed + _CLOSED_BY_LEVEL[level], closed)
    return closed


@inlined
def jaccard(items: Rows, words: Words, rows: Lanes, other: Any) -> Lanes:
    starts, counts = gather(items["start"], rows), as_type(gather(items["tags"], rows), np.int64)
    matches = load_strips(words, starts, 0, 0)
    for at in range(0, largest(counts), strip_width(words)):
        ours = load_strips(words, starts, at, counts - at)
        for tag in words[other["start"] : other["start"] + other["tags"]]:
            matches = where(ours == tag, matches + 1, matches)  # No token is 0, so padding never matches.
    shared = as_type(strip_totals(matches), np.float64)
    return shared / (as_type(counts, np.float64) + other["tags"] - shared)


@inlined
def equal_attributes(items: Rows, words: Words, rows: Lanes, other: Any) -> Lanes:
    """Eight merges of (name, value) pairs that are sorted by name."""
    counts, equal = as_type(gather(items["attributes"], rows), np.int64), repeat(0.0)
    ours = gather(items["start"], rows) + as_type(gather(items["tags"], rows), np.int64)
    theirs = repeat(other["start"] + other["tags"])
    our_ends, their_ends = ours + 2 * counts, theirs + 2 * other["attributes"]
    while any_true((our_ends > ours) & (their_ends > theirs)):
        merging = (our_ends > ours) & (their_ends > theirs)
        i, j = where(merging, ours, 0), where(merging, theirs, 0)
        names, their_names = gather(words, i), gather(words, j)
        same = merging & (names == their_names) & (gather(words, i + 1) == gather(words, j + 1))
        equal = where(same, equal + 1, equal)
        ours = where(their_names >= names, ours + 2, ours)
        theirs = where(names >= their_names, theirs + 2, theirs)
    return equal / sqrt(as_type(counts, np.float64) * other["attributes"])


@inlined
def same_author(items: Rows, rows: Lanes, other: Any) -> Lanes:
    return where(gather(items["author"], rows) == other["author"], repeat(1.0), 0)
