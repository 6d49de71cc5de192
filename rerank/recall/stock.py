"""The part of the catalog that a profile may recall, and its indexes."""

from typing import TYPE_CHECKING

import numpy as np

from rerank.catalog import RowNumbers
from rerank.hashing import token
from rerank.items import CATALOGUED, WITHDRAWN, Items
from rerank.recall.plan import Scope
from rerank.recall.shelves import Shelves
from rerank.rules.book import Rulebook
from rerank.scoring import INELIGIBLE, UNSEEN
from schemas.settings.rules import Rules

if TYPE_CHECKING:
    from rerank.recall.neighbours import Neighbours


class Stock:
    """Holds nothing outside its scope, so a path finds rare items as quickly as common ones."""

    def __init__(self, scope: Scope, with_neighbours: bool) -> None:
        self.scope = scope
        self.blocks = Rulebook(Rules(block=scope.blocks))
        self.shelves = Shelves()
        self.neighbours: Neighbours | None = None
        if with_neighbours:
            from rerank.recall import neighbours

            self.neighbours = neighbours.Neighbours()
        self._types = np.array([token(name) for name in scope.types], np.uint32)

    def update(self, items: Items, numbers: RowNumbers) -> None:
        """These distinct rows have changed."""
        rows = items.rows[numbers]
        tiers = np.full(len(rows), UNSEEN, np.int8)
        self.blocks.block(Items(rows, items.words), tiers)
        wanted = (rows["flags"] & (CATALOGUED | WITHDRAWN) == CATALOGUED) & (tiers != INELIGIBLE)
        if len(self._types):
            wanted &= np.isin(rows["type"], self._types)
        self.shelves.update(items, numbers, wanted)
        if self.neighbours:
            self.neighbours.update(items, numbers, wanted)
