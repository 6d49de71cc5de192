"""A trained model, as the engine uses it. Needs NumPy and numba only."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rerank.items import Items
from rerank.learning.ranking.encoding import INTERACTED, Encoder
from rerank.learning.ranking.features import Layout, Observation, observe
from rerank.learning.ranking.network import Architecture, Weights, logits

Floats = NDArray[np.float64]

_SUREST = 30  # log-odds; keeps every probability strictly between 0 and 1


@dataclass(frozen=True, eq=False)
class RankingModel:
    architecture: Architecture
    layout: Layout
    encoder: Encoder
    weights: Weights
    calibration: Floats
    """A slope and an intercept for each task's log-odds, as [[slopes], [intercepts]]."""

    def predict(
        self,
        candidates: Items,
        clicked: Items,
        user_id: str | None,
        now: int,
        context: Any,
        scores: Floats,
        interactions: Floats,
    ) -> tuple[Floats, Floats]:
        """The chances of a click and of an interaction for each candidate.

        `clicked` is oldest first. `scores` and `interactions` are as the caller sent them, NaN when absent.
        """
        if not len(candidates.rows):
            return np.zeros(0), np.zeros(0)
        upstream = np.column_stack([scores, interactions])
        seen = observe(self.layout, candidates, upstream, clicked, user_id, now, context)
        click, interaction = np.ascontiguousarray(self.chances(seen)[0].T)
        return click, interaction

    def chances(self, seen: Observation) -> Floats:
        """[B, C, 2] calibrated probabilities."""
        raw = logits(np, self.architecture, self.weights, self.encoder.encode(seen))
        return probability(raw * self.calibration[0] + self.calibration[1])

    @property
    def knows_interactions(self) -> bool:
        """Trained on none, it would predict only noise."""
        return bool(self.encoder.totals[INTERACTED])

    @cached_property
    def id(self) -> str:
        """A short hash that tells one trained model from another."""
        arrays: list[NDArray[Any]] = [
            self.encoder.totals,
            self.calibration,
            *(self.weights[name] for name in sorted(self.weights)),
        ]
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:12]


def probability(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds.clip(-_SUREST, _SUREST))))
