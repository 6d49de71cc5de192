"""Items as arrays: the one form in which the catalog, a request and the kernels hold them."""

import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.hashing import extend_path, hash_groups, to_token
from rerank.jit import kernel

if TYPE_CHECKING:
    from schemas.messages import Item

LEVELS = 4
"""Category levels below these are ignored."""
WITHDRAWN = 1
CATALOGUED = 2

ROW = np.dtype(
    [
        ("key", np.uint64),
        ("published", np.int64),  # 0 when unknown
        ("start", np.int64),
        ("path", np.uint32, (LEVELS,)),  # the token of each prefix of the category, then zeros
        ("author", np.uint32),
        ("type", np.uint32),
        ("tags", np.uint16),
        ("attributes", np.uint16),
        ("dimensions", np.uint16),
        ("flags", np.uint16),
        ("kind", np.uint16),  # see `kind_code`
    ],
    align=True,
)
Rows = NDArray[Any]
Words = NDArray[np.uint32]


class Items(NamedTuple):
    """From a row's `start`, `words` holds its sorted distinct tags, its (name, value) pairs sorted by
    name, and its unit embedding as float32 bits."""

    rows: Rows
    words: Words


NO_ITEMS = Items(np.zeros(0, ROW), np.zeros(0, np.uint32))
_GROUPS = 6


def describe(items: Sequence["Item"], kind_depth: int = 1) -> Items:
    labels: list[Any] = []
    numbers: list[int] = []
    vectors = []
    for item in items:
        labels += item.item_id, item.type, item.author, item.category, item.tags, item.attributes
        embedding = item.embedding or ()
        numbers += item.published_at or 0, len(embedding), item.withdrawn or 0
        if embedding:
            vectors.append(struct.pack(f"{len(embedding)}d", *embedding))
    packed = struct.pack(f"{len(numbers)}q", *numbers)
    return Items(*_describe(*hash_groups(labels), packed, b"".join(vectors), kind_depth))


@kernel(inline="always")
def word_count(row: Any) -> int:
    return int(row["tags"]) + 2 * int(row["attributes"]) + int(row["dimensions"])


@kernel
def words_in(rows: Rows) -> int:
    count = 0
    for row in rows:
        count += word_count(row)
    return count


@kernel(inline="always")
def embedding_start(row: Any) -> int:
    return int(row["start"]) + int(row["tags"]) + 2 * int(row["attributes"])


@kernel
def kind_code(token: int) -> int:
    """16 bits of the token of an item's category prefix, else of its type; 0 when it has neither."""
    return int(1 + token % 65535) if token else 0


@kernel
def kind_of(row: Any, kind_depth: int) -> int:
    token = row["type"]
    for level in range(kind_depth):
        token = row["path"][level] or token
    return kind_code(token)


@kernel
def _describe(
    hashes: NDArray[np.uint64], starts: NDArray[np.int64], packed: bytes, embeddings: bytes, kind_depth: int
) -> tuple[Rows, Words]:
    numbers, values = np.frombuffer(packed, np.int64), np.frombuffer(embeddings, np.float64)
    rows = np.zeros(len(starts) // _GROUPS, ROW)
    words = np.empty(starts[-1] + len(values), np.uint32)
    floats = words.view(np.float32)
    at = read = 0
    for i in range(len(rows)):
        row, group = rows[i], i * _GROUPS
        row["key"] = hashes[starts[group]]
        row["type"] = to_token(hashes[starts[group + 1]])
        row["author"] = to_token(hashes[starts[group + 2]])
        prefix, depth = np.uint32(0), 0
        for j in range(starts[group + 3], starts[group + 4]):
            if hashes[j] and depth < LEVELS:
                prefix = extend_path(prefix, to_token(hashes[j]))
                row["path"][depth] = prefix
                depth += 1
        row["kind"] = kind_of(row, kind_depth)
        row["start"] = at
        row["tags"] = _write_sorted(hashes, starts[group + 4], starts[group + 5], 1, words, at)
        at += row["tags"]
        row["attributes"] = _write_sorted(hashes, starts[group + 5], starts[group + 6], 2, words, at)
        at += 2 * row["attributes"]
        row["published"], size = numbers[3 * i], numbers[3 * i + 1]
        row["flags"] = WITHDRAWN * numbers[3 * i + 2]
        row["dimensions"] = _write_unit(values[read : read + size], floats[at : at + size])
        at += row["dimensions"]
        read += size
    return rows, words[:at]


@kernel
def _write_sorted(hashes: NDArray[np.uint64], begin: int, end: int, width: int, words: Words, at: int) -> int:
    """Insert entries of `width` tokens by their first, leaving out repeats and absent values."""
    count = 0
    for j in range(begin, end - width + 1, width):
        first, last = to_token(hashes[j]), to_token(hashes[j + width - 1])
        place = count
        while place and words[at + (place - 1) * width] > first:
            place -= 1
        if not first or not last or (place and words[at + (place - 1) * width] == first):
            continue
        for word in range(at + count * width - 1, at + place * width - 1, -1):
            words[word + width] = words[word]
        words[at + place * width], words[at + place * width + width - 1] = first, last
        count += 1
    return count


@kernel(fastmath={"reassoc", "nnan"})
def _write_unit(vector: NDArray[np.float64], unit: NDArray[np.float32]) -> int:
    """Returns its length, or 0 for all zeros, which are a placeholder and no direction."""
    largest = 1e-300  # Dividing by it first keeps the squares from overflowing.
    for value in vector:
        largest = max(largest, abs(value))
    squares = 0.0
    for value in vector:
        squares += (value / largest) ** 2
    scale = 1 / np.sqrt(squares) if squares else 0.0
    for i in range(len(vector)):
        unit[i] = vector[i] / largest * scale
    return len(vector) if squares else 0
