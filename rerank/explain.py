"""Why each item is where it is, and why the others were left out. Runs only when a request asks."""

from typing import Any

import numpy as np

from rerank.catalog import Catalog
from rerank.diversity.slate import similarities
from rerank.ranking import Ranked, select
from rerank.retention import FEATURES, Floats
from rerank.scoring import ALREADY_SEEN, DUPLICATE, IS_WITHDRAWN, USER_HID, standardised
from schemas.explanations import Explanation, LeftOut, Nearest, Placed

_BLOCK = 64  # Places for each matrix of similarities: each call walks the whole slate.
_RERUN_LIMIT = 1_000_000  # Places times candidates: past it, a run for each rule would stall the worker.
_REASONS = {DUPLICATE: "duplicate", USER_HID: "hidden", IS_WITHDRAWN: "withdrawn"}


def explain(ranked: Ranked, catalog: Catalog, now: int) -> Explanation:
    picks = ranked.picks.tolist()
    input_ranks = (np.argsort(np.argsort(-ranked.given, kind="stable")) + 1).tolist()
    ids = [candidate.item_id for candidate in ranked.candidates]
    placed = [Placed(ids[i], input_ranks[i], bool(ranked.tiers[i] == ALREADY_SEEN)) for i in picks]
    held_back: dict[int, str] = {}
    if not ranked.profile.passthrough:
        _add_scores(placed, ranked, now)
        _add_nearest(placed, ranked, catalog)
        without = _picks_without_each_rule(ranked) if len(picks) * len(ids) <= _RERUN_LIMIT else {}
        _add_placement(placed, ranked, without)
        held_back = {i: name for name, others in without.items() for i in others}
    blocks = ranked.profile.rules.blocks(ranked.slate, ranked.history)
    rest = sorted(set(range(len(ids))) - set(picks), key=input_ranks.__getitem__)
    left_out = [LeftOut(ids[i], input_ranks[i], held_back.get(i) or _reason(ranked, blocks, i)) for i in rest]
    return Explanation(ranked.weights.theta, placed, left_out)


def _add_scores(placed: list[Placed], ranked: Ranked, now: int) -> None:
    profile = ranked.profile
    by_rule = profile.rules.terms(ranked.slate, ranked.repeats, now)
    if profile.share:
        by_rule["value_share"] = np.where(ranked.is_value, profile.share.boost, 0.0)
    terms: dict[str, Floats] = {"click": standardised(ranked.given, ranked.tiers)}
    terms |= dict(zip(FEATURES, ranked.retention, strict=True)) | by_rule
    for entry, i, penalty in zip(placed, ranked.picks, ranked.penalties, strict=True):
        entry.terms = {name: _short(term[i]) for name, term in terms.items()}
        entry.score, entry.penalty = _short(ranked.scores[i]), _short(penalty)
        entry.moved_by = [name for name, term in by_rule.items() if term[i]]


def _add_nearest(placed: list[Placed], ranked: Ranked, catalog: Catalog) -> None:
    """Among the items that the pick was compared with."""
    history, profile = ranked.history, ranked.profile
    shown = np.concatenate([np.arange(history), ranked.picks + history])
    earlier = catalog.find(np.ascontiguousarray(ranked.slate.rows["key"][:history]))
    ids = [catalog.ids[row] if row >= 0 else None for row in earlier] + [entry.item_id for entry in placed]
    if not profile.window:
        return
    for first in range(max(history, 1), len(shown), _BLOCK):
        start = max(0, first - profile.window)
        matrix = similarities(
            ranked.slate, history, shown[start : first + _BLOCK], profile.blend, ranked.tiers
        )
        for at in range(first, start + len(matrix)):
            backwards = matrix[at - start, : at - start][::-1][: profile.window]
            nearest = at - 1 - int(backwards.argmax())
            placed[at - history].nearest = Nearest(ids[nearest], _short(backwards.max()), nearest < history)


def _add_placement(placed: list[Placed], ranked: Ranked, without: dict[str, list[int]]) -> None:
    for name, others in without.items():
        for entry, pick, otherwise in zip(placed, ranked.picks, others, strict=True):
            if pick != otherwise:
                entry.moved_by.append(name)
    for entry, mask in zip(placed, ranked.violations.tolist(), strict=True):
        entry.gave_way = ranked.profile.rules.violated(mask)


def _picks_without_each_rule(ranked: Ranked) -> dict[str, list[int]]:
    """A placement rule moved whatever would stand elsewhere without it."""
    rules = ranked.profile.rules
    entries = rules.placement.rules
    return {
        name: select(ranked, rules.placement._replace(rules=entries[entries["bit"] != bit]))[0].tolist()
        for bit, name in enumerate(rules.placement_names)
    }


def _reason(ranked: Ranked, blocks: dict[str, Any], i: int) -> str:
    if ranked.reasons[i]:
        return _REASONS[int(ranked.reasons[i])]
    if ranked.tiers[i] < 0:
        return next((name for name, matched in blocks.items() if matched[i]), "buckets")
    if ranked.profile.passthrough or not len(ranked.picks):
        return "page_full"
    if ranked.tiers[i] > ranked.tiers[ranked.picks].max():
        return "seen"
    peers = ranked.picks[ranked.tiers[ranked.picks] >= ranked.tiers[i]]
    return "diversity" if ranked.scores[i] > ranked.scores[peers].min() else "score"


def _short(value: Any) -> float:
    return round(float(value), 6) + 0.0
