"""What an item is made of: its id, and the attributes that it shares with others."""

from array import array
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from schemas.messages import Item

MOST_VALUES = 32
"""Values of one field past these are left out: each costs time at every step of training."""


class Features(NamedTuple):
    """Item i has `numbers[starts[i]:starts[i + 1]]`. The first of them stands for its id."""

    starts: NDArray[np.int64]
    numbers: NDArray[np.int32]
    logits: NDArray[np.float32]
    """Where the weighting starts: the values of one field share the weight of one feature."""


def features_of(items: Iterable[Item], ignored: Collection[str] = ()) -> Features:
    known: dict[tuple[str, str], int] = {}
    starts, numbers, sharing = array("q", [0]), array("i"), array("f")
    for item in items:
        for field, values in [("item_id", [item.item_id]), *_fields(item)]:
            if field not in ignored:
                numbers.extend([known.setdefault((field, value), len(known)) for value in values])
                sharing.extend([len(values)] * len(values))
        starts.append(len(numbers))
    return Features(np.array(starts), np.array(numbers), -np.log(np.array(sharing, np.float32)))


def _fields(item: Item) -> Iterator[tuple[str, list[str]]]:
    path = _texts(item.category)
    for depth in range(1, len(path) + 1):
        yield "category", [repr(path[:depth])]
    named = [(f"attributes.{name}", value) for name, value in (item.attributes or {}).items()]
    for field, value in [("type", item.type), ("author", item.author), ("tags", item.tags), *named]:
        if value is not None:
            yield field, list(dict.fromkeys(_texts(value)))


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [str(entry) for entry in values[:MOST_VALUES] if entry not in (None, "")]
