"""One request, from its candidates to its picks."""

import struct
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rerank.diversity.slate import diversify
from rerank.exposure import SHOWN
from rerank.hashing import keys
from rerank.items import NO_ITEMS, Items, describe
from rerank.profiles import Profile
from rerank.retention import Floats, add_retention
from rerank.scoring import Tiers, screen, standardised
from rerank.slate import Keys, gather
from rerank.state import User
from rerank.tuning.schedule import Treatment
from rerank.world import World
from schemas.messages import BareRequest, Candidate, Request

DEFAULT_K = 10
_NOTHING: Floats = np.zeros(0)


class Ranked(Struct):
    """The picks, and enough of how they were made to explain and measure them."""

    candidates: list[Candidate]
    slate: Items
    history: int
    given: Floats
    """The scores that the feed reports."""
    tiers: Tiers
    reasons: Tiers
    catalog_misses: int
    picks: NDArray[np.int64]
    scores: Floats = _NOTHING
    retention: Floats = _NOTHING
    penalties: Floats = _NOTHING
    violations: NDArray[np.uint32] = np.zeros(0, np.uint32)


def rank(
    world: World, user: User, request: Request, item_keys: Keys, profile: Profile, tuned: Treatment, now: int
) -> Ranked:
    candidates = request.candidates or []
    k = min(DEFAULT_K if request.k is None else request.k, len(candidates))
    inline = NO_ITEMS if isinstance(request, BareRequest) else describe(candidates, world.catalog.kind_depth)
    slate, history = gather(world.catalog, item_keys, user.shown, inline), len(user.shown) // SHOWN.itemsize
    given = _floats([candidate.score for candidate in candidates])
    tiers, reasons, repeats, misses = screen(slate.rows, given, user.seen, user.hidden)
    if profile.passthrough:
        return Ranked(
            candidates, slate, history, given, tiers, reasons, misses, np.flatnonzero(tiers >= 0)[:k]
        )

    weights = tuned.weights or profile.weights
    scores = standardised(given, tiers)
    rates = [candidate.interaction for candidate in candidates]
    predicted = _NOTHING if rates.count(None) == len(rates) else _floats(rates)
    gated = (
        weights.interaction,
        0.0 if user.visit_opened else weights.first_visit,
        weights.last_visit * user.nearness_to_leaving(k),
        weights.novelty,
    )
    retention = add_retention(scores, slate.rows, predicted, user.seen, tuned.table, gated)
    picks, penalties, violations = diversify(
        slate, history, scores, tiers, k, profile.method, weights.theta, profile.window, profile.blend
    )
    return Ranked(
        candidates,
        slate,
        history,
        given,
        tiers,
        reasons,
        misses,
        picks,
        scores,
        retention,
        penalties,
        violations,
    )


def keys_of(candidates: Sequence[Candidate]) -> Keys:
    return keys([candidate.item_id for candidate in candidates])


def _floats(values: list[float | None]) -> Floats:
    """NaN for None."""
    array = np.empty(len(values))
    try:
        struct.pack_into(f"{len(values)}d", array, 0, *values)  # Three times as fast as NumPy's own way.
    except struct.error:
        array[:] = values
    return array
