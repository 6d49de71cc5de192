"""Watches the demo's pages go by, to set them beside the score order of the same lists."""

import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

from rerank.simulation import subjects
from rerank.simulation.content import Content
from rerank.simulation.population import Ranker
from schemas.messages import Event, Feed, Request
from streams.tables import table

WARM_LISTS, TIMED_LISTS = 1000, 200


class Page(NamedTuple):
    rows: list[int]
    categories: int
    score: float


class Spectator:
    """A ranker that hands everything on. Once the system is warm, it times some lists one at a time."""

    def __init__(self, ranker: Ranker, content: Content) -> None:
        self._ranker, self._content = ranker, content
        self._pages: list[tuple[Page, Page]] = []
        self._seconds: list[float] = []

    def serve(self, requests: Sequence[Request]) -> list[Feed]:
        timed = TIMED_LISTS - len(self._seconds) if len(self._pages) >= WARM_LISTS else 0
        feeds: list[Feed] = []
        for request in requests[:timed]:
            began = time.perf_counter()
            feeds += self._ranker.serve([request])
            self._seconds.append(time.perf_counter() - began)
        feeds += self._ranker.serve(requests[timed:])
        for request, feed in zip(requests, feeds, strict=True):
            best = (request.candidates or [])[: len(feed.items)]
            before = self._page({candidate.item_id: candidate.score or 0.0 for candidate in best})
            self._pages.append((before, self._page({item.item_id: item.score or 0.0 for item in feed.items})))
        return feeds

    def observe(self, events: Sequence[Event]) -> None:
        self._ranker.observe(events)

    def example(self) -> str:
        """The page with the median gain in categories, not the best one."""
        by_gain = sorted(self._pages, key=lambda pair: pair[1].categories - pair[0].categories)
        before, after = by_gain[len(by_gain) // 2]
        lines = []
        for title, page in ("Before, in score order", before), ("After", after):
            rows = [[f"{place:4}", *self._describe(row)] for place, row in enumerate(page.rows, 1)]
            lines += [f"{title}: {page.categories} categories", table(rows), ""]
        return "\n".join(lines)

    def gain(self) -> str:
        before, after = (
            statistics.fmean(p.categories for p in side) for side in zip(*self._pages, strict=True)
        )
        offered, kept = (sum(page.score for page in side) for side in zip(*self._pages, strict=True))
        return (
            f"Diversity over {len(self._pages):,} pages: {before:.1f} categories a page before, "
            f"{after:.1f} after ({after / before - 1:+.0%}), at {kept / offered:.0%} of the click score."
        )

    def latency(self, path: str) -> str:
        cuts = statistics.quantiles(self._seconds, n=20, method="inclusive")
        return (
            f"Latency {path}, over {len(self._seconds)} lists sent one at a time: "
            f"median {1000 * cuts[9]:.1f} ms, 95th percentile {1000 * cuts[18]:.1f} ms."
        )

    def _page(self, scores: dict[str, float]) -> Page:
        rows = [self._content.row_of[item_id] for item_id in scores]
        return Page(rows, len(set(self._content.category[rows].tolist())), sum(scores.values()))

    def _describe(self, row: int) -> list[str]:
        category = subjects.CATEGORIES[self._content.category[row]]
        return [f"{category.line} / {category.name}".ljust(28), str(self._content.item(row).title)]
