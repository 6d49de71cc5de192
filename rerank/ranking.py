"""One request, from its candidates to its picks."""

import struct
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rerank.diversity.slate import Selection, diversify
from rerank.exposure import Indices
from rerank.hashing import key, keys
from rerank.items import Items, describe
from rerank.profiles import Profile
from rerank.retention import Floats, KindTable, add_retention
from rerank.rules.placement import Placement
from rerank.scoring import Tiers, screen, standardised
from rerank.slate import Keys, gather
from rerank.state import User
from rerank.tuning.schedule import Treatment
from rerank.world import World
from schemas.decoding import decode_context
from schemas.generations import Weights
from schemas.messages import BareRequest, Candidate, Request

DEFAULT_K = 10
_NOTHING: NDArray[Any] = np.zeros(0)


class Ranked(Struct):
    """What each stage made of a request. Arrays run over the candidates; from `picks` on, over places."""

    profile: Profile
    weights: Weights
    k: int
    candidates: list[Candidate]
    slate: Items
    history: int
    given: Floats
    """The click scores: the caller's, or the model's."""
    tiers: Tiers
    reasons: Tiers
    repeats: Indices
    catalog_misses: int
    scores: Floats = _NOTHING
    retention: Floats = _NOTHING
    is_value: NDArray[np.bool_] = _NOTHING
    picks: Indices = _NOTHING
    penalties: Floats = _NOTHING
    violations: NDArray[np.uint32] = _NOTHING


class Summary(Struct, gc=False):
    """What the share controller and the metrics need of a feed, so that the rest can be freed at once."""

    profile: Profile
    candidates: int
    catalog_misses: int
    items: int
    value_items: int
    violations: int

    @classmethod
    def of(cls, ranked: Ranked) -> "Summary":
        profile, picks = ranked.profile, ranked.picks
        value_items = int(np.count_nonzero(ranked.is_value[picks])) if profile.share else 0
        violations = reduce(or_, ranked.violations.tolist(), 0) if profile.rules.placement_names else 0
        return cls(
            profile, len(ranked.candidates), ranked.catalog_misses, len(picks), value_items, violations
        )


def rank(
    world: World, user: User, request: Request, item_keys: Keys, profile: Profile, tuned: Treatment, now: int
) -> Ranked:
    candidates, k = request.candidates or [], DEFAULT_K if request.k is None else request.k
    if profile.recall and world.recaller:
        seed, scored = key(request.request_id), world.model is None
        candidates = world.recaller.recall(profile.recall, candidates, user, k, seed, now, scored)
        item_keys = keys_of(candidates)
    inline = None if isinstance(request, BareRequest) else describe(candidates, world.catalog.kind_depth)
    slate = gather(world.catalog, item_keys, user.shown, inline)
    ranked = _screened(user, candidates, slate, min(k, len(candidates)), profile, tuned)
    tiers, rules = ranked.tiers, profile.rules
    rules.block(slate, tiers)
    if profile.passthrough:
        ranked.picks = np.flatnonzero(tiers >= 0)[: ranked.k]
        return ranked
    rates = _interaction_rates(candidates)
    if world.model:
        ranked.given, rates = _predict(world, user, request, ranked, rates, now)
    rules.thin(slate, ranked.given, tiers, ranked.k)
    ranked.scores = standardised(ranked.given, tiers)
    ranked.retention = _add_retention(ranked, user, rates, tuned.table)
    rules.adjust(slate, ranked.scores, ranked.repeats, now)
    if profile.share:
        ranked.is_value = profile.share.matches(slate, ranked.history)
        ranked.scores += profile.share.boost * ranked.is_value
    ranked.picks, ranked.penalties, ranked.violations = select(ranked, rules.placement)
    return ranked


def select(ranked: Ranked, placement: Placement) -> Selection:
    profile = ranked.profile
    return diversify(
        ranked.slate,
        ranked.history,
        ranked.scores,
        ranked.tiers,
        ranked.k,
        profile.method,
        ranked.weights.theta,
        profile.window,
        profile.blend,
        placement,
    )


def keys_of(candidates: list[Candidate]) -> Keys:
    return keys([candidate.item_id for candidate in candidates])


def _screened(
    user: User, candidates: list[Candidate], slate: Items, k: int, profile: Profile, tuned: Treatment
) -> Ranked:
    given = _floats([candidate.score for candidate in candidates])
    screened = screen(slate.rows, given, user.seen, user.hidden)
    history = len(slate.rows) - len(candidates)
    return Ranked(profile, tuned.weights or profile.weights, k, candidates, slate, history, given, *screened)


def _predict(
    world: World, user: User, request: Request, ranked: Ranked, rates: Floats, now: int
) -> tuple[Floats, Floats]:
    assert world.model
    if not np.isnan(ranked.given).any():  # Otherwise the buckets must wait for the model's scores.
        ranked.profile.rules.thin(ranked.slate, ranked.given, ranked.tiers, ranked.k)
    eligible = np.flatnonzero(ranked.tiers >= 0)
    predicted = np.full((2, len(ranked.given)), np.nan)
    predicted[:, eligible] = world.model.predict(
        Items(ranked.slate.rows[eligible + ranked.history], ranked.slate.words),
        gather(world.catalog, user.clicked_keys()),
        request.user_id,
        now,
        decode_context(request),
        ranked.given[eligible],
        rates[eligible] if len(rates) else predicted[1, eligible],
    )
    return np.nan_to_num(predicted[0]), predicted[1] if world.model.knows_interactions else rates


def _add_retention(ranked: Ranked, user: User, rates: Floats, table: KindTable) -> Floats:
    weights = ranked.weights
    in_force = (
        weights.interaction,
        0.0 if user.visit_opened else weights.first_visit,
        weights.last_visit * user.nearness_to_leaving(ranked.k),
        weights.novelty,
    )
    return add_retention(ranked.scores, ranked.slate.rows, rates, user.seen, table, in_force)


def _interaction_rates(candidates: list[Candidate]) -> Floats:
    rates = [candidate.interaction for candidate in candidates]
    return _NOTHING if rates.count(None) == len(rates) else _floats(rates)


def _floats(values: list[float | None]) -> Floats:
    """NaN for None."""
    array = np.empty(len(values))
    try:
        struct.pack_into(f"{len(values)}d", array.data, 0, *values)  # Quicker than NumPy's own way.
    except struct.error:
        array[:] = values
    return array
