"""A profile's rules, compiled once. In a request: `block`, `thin`, `adjust`, then `placement` in selection.

The candidates are the last rows of the slate. `tiers` and `scores` are changed in place.
"""

from collections.abc import Iterator, Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from rerank.hashing import keys, path_token, token
from rerank.items import Items
from rerank.order import queue_of
from rerank.rules.buckets import NO_QUOTA, thin_to_pool
from rerank.rules.placement import PLACE_RULE, Placement
from rerank.rules.scores import SCORE_RULE, add_terms, block_matches
from rerank.rules.selectors import ATTRIBUTE, AUTHOR, CATEGORY, CLAUSE, ITEM, TAG, TYPE, Selectors, matches_of
from schemas.settings.rules import Boost, Decay, Limit, Pin, Rule, Rules, Selector

Scores = NDArray[np.float64]
Tiers = NDArray[np.int8]
AnyRule = TypeVar("AnyRule", bound=Rule)

_GROUPINGS = {"category": CATEGORY, "author": AUTHOR, "type": TYPE, None: ITEM}
_HOUR = 3_600_000


class Rulebook:
    def __init__(self, rules: Rules) -> None:
        blocks = _in_force("block", rules.block)
        scoring: dict[str, Boost | Decay] = {
            **_in_force("boost", rules.boost),
            **_in_force("decay", rules.decay),
        }
        limits, pins = _in_force("limit", rules.limit), _in_force("pin", rules.pin)
        placing: dict[str, Limit | Pin] = {**limits, **pins}
        everything: dict[str, Rule] = {**blocks, **scoring, **placing}
        selector_of = {name: index for index, name in enumerate(everything)}
        self._selectors = compile_selectors(*everything.values())

        self.placement_names = tuple(sorted(placing, key=lambda name: placing[name].priority))
        """The rule behind each bit of a violation mask, which is the order in which they give way."""
        entries = [
            (selector_of[name], bit, *entry)
            for bit, name in enumerate(self.placement_names)
            for entry in _place_entries(placing[name])
        ]
        self.placement = Placement(np.array(entries, PLACE_RULE), *self._selectors)
        self.span = max((limit.within - 1 for limit in limits.values()), default=0)
        """How many of the last shown items the limits look back on."""

        self._block_names, self._term_names = tuple(blocks), tuple(scoring)
        terms = [
            (selector_of[name], rule.by, rule.half_life_hours * _HOUR if isinstance(rule, Decay) else 0)
            for name, rule in scoring.items()
        ]
        self._terms = np.array(terms, SCORE_RULE)
        self._repeat_discount = rules.repeat_discount

        buckets = rules.buckets
        self._pool, self._level = buckets.pool, buckets.level
        quotas = buckets.per_type, buckets.per_category, buckets.per_tag
        self._quotas = np.array([quota or NO_QUOTA for quota in quotas], np.int64)
        self._pinned = self.placement.rules["selector"][self.placement.rules["place"] >= 0]

    def block(self, slate: Items, tiers: Tiers) -> int:
        """Make blocked candidates ineligible, and count them."""
        if not self._block_names:
            return 0
        return block_matches(*slate, tiers, len(self._block_names), *self._selectors)

    def thin(self, slate: Items, scores: Scores, tiers: Tiers, k: int) -> int:
        """Make candidates that the buckets have no room for ineligible, and count them."""
        if self._pool is None:
            return 0
        pool, queue = max(self._pool, k), queue_of(scores, tiers)
        if len(queue) <= pool:
            return 0
        thin_to_pool(*slate, tiers, queue, pool, self._quotas, self._level, self._pinned, *self._selectors)
        return len(queue) - pool

    def adjust(self, slate: Items, scores: Scores, repeats: NDArray[np.int64], now: int) -> None:
        """Add boosts, age decay and the discount for `repeats`, each candidate's showings without a click."""
        if self._term_names:
            add_terms(*slate, scores, now, self._terms, *self._selectors)
        if self._repeat_discount:
            scores -= self._repeat_discount * repeats

    def terms(self, slate: Items, repeats: NDArray[np.int64], now: int) -> dict[str, Scores]:
        """What `adjust` adds, rule by rule."""
        terms = {name: np.zeros(len(repeats)) for name in self._term_names}
        for index, term in enumerate(terms.values()):
            add_terms(*slate, term, now, self._terms[index : index + 1], *self._selectors)
        if self._repeat_discount:
            terms["repeat_discount"] = 0.0 - self._repeat_discount * repeats
        return terms

    def blocks(self, slate: Items, history: int) -> dict[str, NDArray[np.bool_]]:
        """Which candidates each block matches."""
        return {
            name: matches_of(slate.rows[history:], slate.words, index, *self._selectors)
            for index, name in enumerate(self._block_names)
        }

    def violated(self, mask: int) -> list[str]:
        return [name for bit, name in enumerate(self.placement_names) if mask >> bit & 1]


def compile_selectors(*selectors: Selector) -> Selectors:
    clauses, values = [], list[int]()
    for index, selector in enumerate(selectors):
        for field, wanted in _clauses(selector):
            clauses.append((index, field, len(values), len(values) + len(wanted)))
            values += sorted(wanted)
    return Selectors(np.array(clauses, CLAUSE), np.array(values, np.uint64))


def _clauses(selector: Selector) -> Iterator[tuple[int, list[int]]]:
    if selector.items is not None:
        yield ITEM, keys(selector.items).tolist()
    if selector.categories is not None:
        yield CATEGORY, [path_token(path) for path in selector.categories]
    for field, labels in (TYPE, selector.types), (AUTHOR, selector.authors), (TAG, selector.tags):
        if labels is not None:
            yield field, [token(label) for label in labels]
    for name, wanted in selector.attributes.items():
        yield ATTRIBUTE, [token(name) << 32 | token(value) for value in wanted]


def _in_force(kind: str, rules: Mapping[str, AnyRule]) -> dict[str, AnyRule]:
    """By name, so that the order of a settings file decides nothing."""
    return {f"{kind}.{name}": rules[name] for name in sorted(rules) if rules[name].enabled}


def _place_entries(rule: Limit | Pin) -> list[tuple[int, int, int, int, int]]:
    if isinstance(rule, Pin):
        return [(place - 1, ITEM, 0, 0, 0) for place in sorted(set(rule.places))]
    return [(-1, _GROUPINGS[rule.per], rule.level, rule.at_most, rule.within)]
