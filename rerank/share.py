"""Holds the share of value content at a target.

One common boost for all value items is the cheapest way in relevance to reach a share: it is the
Lagrange multiplier of that constraint. Each process integrates the error of its own feeds, so the
total is on target however many there are, and they need share nothing.
"""

import numpy as np
from numpy.typing import NDArray

from rerank.items import Items
from rerank.rules.book import compile_selectors
from rerank.rules.selectors import matches
from schemas.settings.ranking import ValueShare


class ShareController:
    def __init__(self, target: float, settings: ValueShare) -> None:
        self.boost = 0.0
        """In standard deviations of the click score."""
        self._target = target
        self._selector = compile_selectors(settings)
        self._gain = settings.gain
        self._bounds = (0.0 if settings.at_least else -settings.max_boost, settings.max_boost)

    def matches(self, slate: Items, history: int) -> NDArray[np.bool_]:
        return matches(self._selector, slate, history)

    def learn(self, value_items: int, items: int) -> None:
        wanted = self.boost + self._gain * (self._target * items - value_items)
        self.boost = min(max(wanted, self._bounds[0]), self._bounds[1])
