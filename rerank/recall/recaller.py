"""The recall layer as the engine sees it."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from rerank.catalog import Catalog, RowNumbers
from rerank.hashing import keys
from rerank.items import WITHDRAWN, describe
from rerank.recall.paths import PATHS, Order, pick
from rerank.recall.plan import Plan
from rerank.recall.shelves import published_within
from rerank.recall.stock import Stock
from rerank.scoring import ALREADY_SEEN, DUPLICATE, UNSEEN, Floats, Tiers, screen
from rerank.slate import gather
from rerank.state import DAY, HOUR, User
from schemas.messages import MAX_CANDIDATES, Candidate
from schemas.settings.recall import Recall

_ROWS_A_TURN = 8192
_NO_ROWS: RowNumbers = np.zeros(0, np.int64)


class Recaller:
    """Indexes of one catalog, for the profiles that have recall on. It follows the catalog by itself."""

    def __init__(self, catalog: Catalog, plans: Sequence[Plan]) -> None:
        self._catalog = catalog
        self._stocks: list[Stock] = []
        for scope in (plan.scope for plan in plans):
            if not any(stock.scope == scope for stock in self._stocks):
                with_neighbours = any(plan.settings.neighbours for plan in plans if plan.scope == scope)
                self._stocks.append(Stock(scope, with_neighbours))
        self._changed: set[int] = set()
        catalog.listeners.append(self._note)
        self._note(np.arange(len(catalog.ids)))

    def recall(
        self,
        plan: Plan,
        candidates: list[Candidate],
        user: User,
        k: int,
        seed: int,
        now: int,
        scored: bool = True,
    ) -> list[Candidate]:
        """The candidates that their quotas keep, in their order, and then those of our own paths.

        Added candidates name their path in `source`, and have a score unless `scored` is false.
        """
        self._catch_up()
        catalog, settings, scope = self._catalog, plan.settings, plan.scope
        stock = next(stock for stock in self._stocks if stock.scope == scope)
        sent = keys([candidate.item_id for candidate in candidates])
        scores = np.array([candidate.score for candidate in candidates], np.float64)
        slate = gather(catalog, sent, inline=describe(candidates) if scope.blocks else None)
        if withdrawn := [i for i, candidate in enumerate(candidates) if candidate.withdrawn]:
            slate.rows["flags"][withdrawn] |= WITHDRAWN
        tiers, reasons, _, _ = screen(slate.rows, scores, user.seen, user.hidden)
        stock.blocks.block(slate, tiers)
        k = min(k, MAX_CANDIDATES)
        if settings.quotas:
            kept = _within_quotas(settings.quotas, candidates, scores, tiers) & (reasons != DUPLICATE)
            candidates = [candidates[i] for i in np.flatnonzero(kept).tolist()]
            scores, tiers = scores[kept], tiers[kept]

        clicked = catalog.find(np.frombuffer(user.clicks, np.uint64).copy())
        clicked, seed, near = clicked[clicked >= 0], seed % 2**63, _NO_ROWS
        standings = tiers.tolist()
        unseen = standings.count(UNSEEN)
        order = Order(
            quotas=np.array([getattr(settings, path) for path in PATHS]),
            unseen_wanted=max(k - unseen, 0),
            any_wanted=k - unseen - standings.count(ALREADY_SEEN),
            oldest=max(now - round(settings.max_age_days * DAY), 1) if settings.max_age_days else 0,
            fresh_since=now - round(settings.fresh_hours * HOUR),
            # A request with no time cannot tell which items are still to be published.
            now=now or 2**62,
        )
        racks, items = stock.shelves.racks, catalog.items
        if stock.neighbours and settings.neighbours:
            period = published_within(racks, items.rows, order.oldest, order.now) if order.oldest else None
            near = stock.neighbours.near(items, clicked, 2 * settings.neighbours + 24, seed, period)
        numbers, ends = pick(racks, *items, order, sent, clicked, near, user.seen, user.hidden, seed)
        scale = np.sort(scores[(tiers >= 0) & np.isfinite(scores)]).tolist()
        return candidates + self._candidates(
            settings, numbers.tolist(), ends.tolist(), scale if scored else None
        )

    def _candidates(
        self, settings: Recall, numbers: list[int], ends: list[int], scale: list[float] | None
    ) -> list[Candidate]:
        added, ids = [], self._catalog.ids
        for path, begin, end in zip(PATHS, ends, ends[1:], strict=False):
            quantiles = _quantiles(getattr(settings.standing, path), end - begin)
            scores: Sequence[float | None] = quantiles
            if scale is None:
                scores = [None] * len(quantiles)
            elif scale:
                last = len(scale) - 1
                scores = [scale[int(quantile * last)] for quantile in quantiles]
            found = zip(numbers[begin:end], scores, strict=True)
            added += [Candidate(ids[number], score=score, source=path) for number, score in found]
        return added

    def _note(self, numbers: RowNumbers) -> None:
        """Changes wait for the next request, or until there are enough to be worth a turn."""
        self._changed.update(numbers.tolist())
        if len(self._changed) >= _ROWS_A_TURN:
            self._catch_up()

    def _catch_up(self) -> None:
        if not self._changed:
            return
        items, numbers = self._catalog.items, np.array(sorted(self._changed))
        self._changed.clear()
        for stock in self._stocks:
            stock.update(items, numbers)


@lru_cache(256)
def _quantiles(first: float, count: int) -> list[float]:
    return [round(quantile, 4) for quantile in np.linspace(first, first / 2, count).tolist()]


def _within_quotas(
    quotas: dict[str, int], candidates: list[Candidate], scores: Floats, tiers: Tiers
) -> NDArray[np.bool_]:
    """Each source keeps its best, unseen ones first. Those that are not eligible use up no quota."""
    kept, left = np.ones(len(candidates), np.bool_), dict(quotas)
    for i in np.lexsort((-scores, tiers))[np.count_nonzero(tiers < 0) :].tolist():
        if candidates[i].source is not None and (source := str(candidates[i].source)) in left:
            kept[i] = left[source] > 0
            left[source] -= 1
    return kept
