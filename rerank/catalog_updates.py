"""Records of `items` into the catalog, with the same result in whatever order partitions are read.

An item's records are in several partitions once partitions are added, or when producers disagree.
Within a partition the later offset wins, and between partitions the later Kafka timestamp.
"""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from rerank.catalog import Catalog
from rerank.hashing import keys
from schemas.messages import Item, Record

_TOMBSTONES_KEPT = 100_000

Update = tuple[Record, Item | str]
"""With the item, or the id that a tombstone forgets."""


class Keeper:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._stamps = np.zeros((0, 2), np.int64)
        """For each row, the timestamp and partition of the record that wrote it."""
        self._tombstones: OrderedDict[str, tuple[int, int]] = OrderedDict()

    def apply(self, updates: Sequence[Update]) -> None:
        for _, run in groupby(updates, lambda update: update[0].partition):
            self._apply_partition(list(run))

    def _apply_partition(self, updates: list[Update]) -> None:
        catalog, partition = self._catalog, updates[0][0].partition
        last = {one if isinstance(one, str) else one.item_id: (record, one) for record, one in updates}
        item_keys = keys(list(last))
        rows = catalog.find(item_keys)
        self._fit()
        items, places, times = [], [], []
        for place, ((item_id, (record, one)), row, stamp) in enumerate(
            zip(last.items(), rows.tolist(), self._stamps[rows].tolist(), strict=True)
        ):
            before = stamp if row >= 0 else self._tombstones.get(item_id)
            if before and before[1] != partition and tuple(before) > (record.timestamp, partition):
                continue
            if isinstance(one, str):
                self._forget(item_id, (record.timestamp, partition))
            else:
                items.append(one)
                places.append(place)
                times.append(record.timestamp)
        catalog.put(items)
        self._fit()
        written = catalog.find(item_keys[places])
        self._stamps[written, 0], self._stamps[written, 1] = times, partition

    def _forget(self, item_id: str, stamp: tuple[int, int]) -> None:
        self._catalog.forget(item_id)
        self._tombstones[item_id] = stamp
        if len(self._tombstones) > _TOMBSTONES_KEPT:
            self._tombstones.popitem(last=False)

    def _fit(self) -> None:
        if len(self._stamps) <= len(self._catalog.ids):
            self._stamps = np.pad(self._stamps, ((0, len(self._catalog.ids) + 1), (0, 0)))
