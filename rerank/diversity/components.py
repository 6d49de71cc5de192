"""Five similarities between two items that both have the field. Each is positive semidefinite."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rerank.items import LEVELS, Words, embedding_start
from rerank.lanes import LANES, count_nonzero, lane, load_until, zeros
from rerank.loops import dot, inlined

TREE, TAGS, ATTRIBUTES, AUTHOR, EMBEDDING = range(5)
COMPONENTS = 5


@inlined
def shared_path(item: Any, other: Any) -> float:
    """1 for one category; otherwise each shared level closes half of the distance that is left."""
    distance, same = 1.0, True
    for level in range(LEVELS):
        same &= item["path"][level] == other["path"][level]
        distance -= same * 0.5 ** min(level + 1, LEVELS - 1)
    return 1 - distance


@inlined
def jaccard(words: Words, item: Any, other: Any) -> float:
    our_end, their_end = item["start"] + item["tags"], other["start"] + other["tags"]
    shared = 0
    for i in range(item["start"], our_end, LANES):
        ours = load_until(words, i, our_end)
        for j in range(other["start"], their_end, LANES):
            theirs, equal = load_until(words, j, their_end), zeros(words)
            for index in range(LANES):
                equal = equal + (ours == lane(theirs, index))
            # No token is 0, so this leaves out the lanes past the ends.
            shared += count_nonzero(equal * ours)
    return shared / (item["tags"] + other["tags"] - shared)  # type: ignore[no-any-return]


@inlined
def equal_attributes(words: Words, item: Any, other: Any) -> float:
    ours, theirs = words[item["start"] + item["tags"] :], words[other["start"] + other["tags"] :]
    equal = i = j = 0
    while i < item["attributes"] and j < other["attributes"]:
        name, their_name = ours[2 * i], theirs[2 * j]
        equal += (name == their_name) & (ours[2 * i + 1] == theirs[2 * j + 1])
        i += name <= their_name
        j += their_name <= name
    return equal / math.sqrt(item["attributes"] * other["attributes"])


@inlined
def compare(component: int, words: Words, floats: NDArray[np.float32], item: Any, other: Any) -> float:
    if component == TREE:
        return shared_path(item, other)
    if component == TAGS:
        return jaccard(words, item, other)
    if component == ATTRIBUTES:
        return equal_attributes(words, item, other)
    if component == AUTHOR:
        return 1.0 if item["author"] == other["author"] else 0.0
    ours, theirs = floats[embedding_start(item) :], floats[embedding_start(other) :]
    return (1 + dot(ours, theirs, item["dimensions"])) / 2
