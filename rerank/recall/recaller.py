"""The recall layer as the engine sees it."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rerank.catalog import Catalog, RowNumbers
from rerank.hashing import keys, token
from rerank.items import CATALOGUED, WITHDRAWN, Words
from rerank.recall.paths import PATHS, Order, pick
from rerank.recall.shelves import Shelves
from rerank.scoring import ALREADY_SEEN, DUPLICATE, UNSEEN, Floats, Tiers, screen
from rerank.slate import gather
from rerank.state import DAY, HOUR, User
from schemas.messages import MAX_CANDIDATES, Candidate
from schemas.settings.recall import Recall

if TYPE_CHECKING:
    from rerank.recall.neighbours import Neighbours

_ROWS_A_TURN = 8192
_NO_ROWS: RowNumbers = np.zeros(0, np.int64)


class Recaller:
    """Indexes of one catalog, for the profiles that have recall on. It follows the catalog by itself."""

    def __init__(self, catalog: Catalog, profiles: Iterable[Recall]) -> None:
        enabled = [settings for settings in profiles if settings.enabled]
        self._catalog = catalog
        self._types = _tokens(sum((s.types for s in enabled), ()) if all(s.types for s in enabled) else ())
        self._shelves = Shelves()
        self._neighbours: Neighbours | None = None
        if any(settings.neighbours for settings in enabled):
            from rerank.recall import neighbours

            self._neighbours = neighbours.Neighbours()
        self._changed: set[int] = set()
        catalog.listeners.append(self._note)
        self._note(np.arange(len(catalog.ids)))

    def recall(
        self,
        settings: Recall,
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
        catalog = self._catalog
        sent = keys([candidate.item_id for candidate in candidates])
        scores = np.array([candidate.score for candidate in candidates], np.float64)
        rows = gather(catalog, sent).rows
        if withdrawn := [i for i, candidate in enumerate(candidates) if candidate.withdrawn]:
            rows["flags"][withdrawn] |= WITHDRAWN
        tiers, reasons, _, _ = screen(rows, scores, user.seen, user.hidden)
        k = min(k, MAX_CANDIDATES)
        if settings.quotas:
            kept = _within_quotas(settings.quotas, candidates, scores, tiers) & (reasons != DUPLICATE)
            candidates = [candidates[i] for i in np.flatnonzero(kept).tolist()]
            scores, tiers = scores[kept], tiers[kept]

        clicked = catalog.find(np.frombuffer(user.clicks, np.uint64).copy())
        clicked, seed, near = clicked[clicked >= 0], seed % 2**63, _NO_ROWS
        if self._neighbours and settings.neighbours:
            near = self._neighbours.near(catalog.items, clicked, 2 * settings.neighbours + 24, seed)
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
        racks, types = self._shelves.racks, _tokens(settings.types)
        numbers, ends = pick(
            racks, *catalog.items, types, order, sent, clicked, near, user.seen, user.hidden, seed
        )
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
        rows = items.rows[numbers]
        wanted = rows["flags"] & (CATALOGUED | WITHDRAWN) == CATALOGUED
        if len(self._types):
            wanted &= np.isin(rows["type"], self._types)
        self._shelves.update(items, numbers, wanted)
        if self._neighbours:
            self._neighbours.update(items, numbers, wanted)


@lru_cache(256)
def _quantiles(first: float, count: int) -> list[float]:
    return [round(quantile, 4) for quantile in np.linspace(first, first / 2, count).tolist()]


@cache
def _tokens(types: tuple[str, ...]) -> Words:
    return np.array([token(name) for name in types], np.uint32)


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
