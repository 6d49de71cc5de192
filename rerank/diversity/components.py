"""Five similarities between two items that both have the field. Each is positive semidefinite."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rerank.items import LEVELS, Words, embedding_start
from rerank.loops import dot, inlined

TREE, TAGS, ATTRIBUTES, AUTHOR, EMBEDDING = range(5)
COMPONENTS = 5


@inlined
def shared_path(item: Any, other: Any) -> float:
    """1 for one category; otherwise each shared level closes half of the distance that is left."""
    shared = 0
    for level in range(LEVELS):
        shared += item["path"][level] == other["path"][level]
        # Prefix tokens never agree again once they differ, but the zeros past their ends do.
        if shared <= level:
            return 1 - 1 / (1 << shared)
    return 1.0


@inlined
def jaccard(words: Words, item: Any, other: Any) -> float:
    ours, theirs = words[item["start"] :], words[other["start"] :]
    shared = 0
    for i in range(item["tags"]):
        for j in range(other["tags"]):
            shared += ours[i] == theirs[j]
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
