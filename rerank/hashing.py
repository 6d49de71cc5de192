"""Text to stable hashes, in bulk. Stored values hold these hashes, so they must never change.

Values go through the JSON encoder first: it flattens any list in one C call, and makes 42 and "42" alike.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from rerank.jit import kernel

_SEED = np.uint64(0xCBF29CE484222325)
_PRIME = np.uint64(0x100000001B3)
_QUOTE, _BACKSLASH, _COMMA, _COLON, _LIST, _LIST_END, _MAP, _MAP_END, _NULL = b'"\\,:[]{}n'
_POINT, _ZERO = b".0"

_encode = msgspec.json.Encoder().encode


def keys(texts: Sequence[str]) -> NDArray[np.uint64]:
    """The 64-bit hash of each id."""
    return _hash_texts(_encode(texts), len(texts))


def key(text: str) -> int:
    return int(_hash_bytes(_encode(text)))


def token(text: Any) -> int:
    """The 32-bit hash of a tag, author, type, or an attribute's name or value; 0 for nothing."""
    return int(to_token(np.uint64(_hash_bytes(_encode(text)))))


def path_token(levels: Sequence[Any]) -> int:
    """The token of a category prefix, as found in an item's `path[len(levels) - 1]`."""
    prefix = 0
    for level in levels:
        prefix = int(extend_path(np.uint32(prefix), np.uint32(token(level))))
    return prefix


def hash_groups(values: Sequence[Any]) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """Hash each scalar, list of entries, or table of names and values; `starts` bounds the groups."""
    return _hash_groups(_encode(values), len(values))


@kernel
def mix(value: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64: every input bit reaches every output bit, and 0 stays 0."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def to_token(hashed: np.uint64) -> np.uint32:
    return np.uint32(max(hashed >> np.uint64(32), np.uint64(hashed != 0)))


@kernel
def extend_path(prefix: np.uint32, level: np.uint32) -> np.uint32:
    return to_token(mix(np.uint64(prefix) << np.uint64(32) | np.uint64(level))) if prefix else level


@kernel(inline="always")
def _hash_value(text: bytes, at: int) -> tuple[np.uint64, int]:
    """FNV-1a of the JSON value at `at`, without its quotes, and where it ends. Null and "" are 0."""
    hashed, begin = _SEED, at
    if text[at] == _QUOTE:
        at += 1
        while text[at] != _QUOTE:
            if text[at] == _BACKSLASH:
                hashed = (hashed ^ np.uint64(_BACKSLASH)) * _PRIME
                at += 1
            hashed = (hashed ^ np.uint64(text[at])) * _PRIME
            at += 1
        return (mix(hashed) if at > begin + 1 else np.uint64(0)), at + 1
    depth, quoted, escaped, whole = 0, False, False, hashed
    while at < len(text):
        byte = text[at]
        if quoted:
            quoted, escaped = escaped or byte != _QUOTE, byte == _BACKSLASH and not escaped
        elif depth == 0 and (byte == _COMMA or byte == _LIST_END or byte == _MAP_END):  # noqa: SIM109
            break
        else:
            quoted = byte == _QUOTE
            depth += (byte == _LIST) + (byte == _MAP) - (byte == _LIST_END) - (byte == _MAP_END)
        whole = hashed if byte == _POINT else whole
        hashed = (hashed ^ np.uint64(byte)) * _PRIME
        at += 1
    if at - begin > 2 and text[at - 2] == _POINT and text[at - 1] == _ZERO:
        hashed = whole  # JSON writers disagree on whether 3.0 is written as 3.
    return (np.uint64(0) if text[begin] == _NULL else mix(hashed)), at


@kernel
def _hash_bytes(text: bytes) -> np.uint64:
    return _hash_value(text, 0)[0]


@kernel
def _hash_texts(text: bytes, count: int) -> NDArray[np.uint64]:
    hashes = np.empty(count, np.uint64)
    at = 0
    for i in range(count):
        hashes[i], at = _hash_value(text, at + 1)
    return hashes


@kernel
def _hash_groups(text: bytes, count: int) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    hashes = np.empty(len(text) // 2, np.uint64)
    starts = np.empty(count + 1, np.int64)
    found, at = 0, 1
    for group in range(count):
        starts[group] = found
        nested = text[at] == _LIST or text[at] == _MAP
        if nested and (text[at + 1] == _LIST_END or text[at + 1] == _MAP_END):
            at += 3
            continue
        at += nested
        while True:
            hashes[found], at = _hash_value(text, at)
            found += 1
            more = nested and (text[at] == _COMMA or text[at] == _COLON)
            at += 1
            if not more:
                break
        at += nested
    starts[count] = found
    return hashes, starts
