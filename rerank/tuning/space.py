"""The box of tuned parameters, and weights as points in it."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from rerank.tuning.sums import Floats
from schemas.generations import KindRates, Weights
from schemas.settings import Settings

NAMES = Weights.__struct_fields__
_FIRST, _LAST = NAMES.index("first_visit"), NAMES.index("last_visit")
_USUAL_LIFT = 0.02
_RATE_TABLE_STEP = 0.01


class Space(Struct, frozen=True):
    configured: Weights
    low: Weights
    high: Weights

    @classmethod
    def of(cls, settings: Settings, profile: str) -> Self:
        ranking = settings.profiles.get(profile, settings)
        start = ranking.retention.model_dump() | {"theta": ranking.diversity.theta}
        ends = {name: (*pair, start[name]) for name, pair in settings.tuning.bounds}
        if ranking.diversity.method == "none":
            ends["theta"] = (start["theta"],)
        return cls(
            Weights(*(start[name] for name in NAMES)),
            Weights(*(min(ends[name]) for name in NAMES)),
            Weights(*(max(ends[name]) for name in NAMES)),
        )

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        return {name: (getattr(self.low, name), getattr(self.high, name)) for name in NAMES}

    @property
    def ranges(self) -> Floats:
        return np.asarray(np.subtract(astuple(self.high), astuple(self.low)))

    @property
    def untuned(self) -> Floats:
        """The weights that rank as control does, whatever the tables hold, as nearly as the bounds allow."""
        values = np.array(astuple(self.configured))
        values[[_FIRST, _LAST]] = 0
        return self.clip(values)

    def clip(self, values: Floats) -> Floats:
        return np.asarray(np.clip(values, astuple(self.low), astuple(self.high)))

    def weights(self, values: Floats) -> Weights:
        return Weights(*self.clip(values.round(4)).tolist())

    def moves(self, values: Floats, strengths: Sequence[float]) -> Floats:
        """How far each row of weights is from control, in shares of the ranges.

        A table's weight counts in proportion to the table's strength: what was harmless while the table was
        empty has proved nothing. The last column stands for having the interaction-rate table at all.
        """
        scale, origin = np.ones(len(NAMES)), np.array(astuple(self.configured))
        scale[[_FIRST, _LAST]], origin[[_FIRST, _LAST]] = strengths, 0
        moves = (values - origin) * scale / np.where(self.ranges > 0, self.ranges, 1)
        return np.column_stack([moves, np.full(len(moves), _RATE_TABLE_STEP)])


def strengths(kinds: Sequence[KindRates]) -> tuple[float, float]:
    """The size of the first-visit and last-visit lifts, where 1 is usual."""
    lifts = np.array([(kind.first_visit, kind.last_visit) for kind in kinds] or [(0.0, 0.0)])
    first, last = np.sqrt((lifts**2).mean(axis=0)) / _USUAL_LIFT
    return float(first), float(last)
