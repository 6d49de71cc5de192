"""What a worker knows from `params`: which generation and arm a user has on a day."""

from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

import msgspec

from rerank.hashing import key
from rerank.retention import NO_TABLE, KindTable, kind_table
from schemas.decoding import BadRecord
from schemas.generations import CONTROL, PARAMS_FORMAT, Generation, Params, Passthrough, Weights


class Treatment(NamedTuple):
    weights: Weights | None
    """None means the configured weights."""
    table: KindTable


UNTUNED = Treatment(None, NO_TABLE)


class _Plan(NamedTuple):
    generation: Generation
    edges: list[float]
    treatments: list[Treatment]


class Schedule:
    def __init__(self) -> None:
        self.passthrough = False
        self._plans: dict[str, dict[int, _Plan]] = {}

    def apply_record(self, key: bytes | None, value: bytes | None) -> None:
        """Take one record of `params`, or raise `BadRecord`."""
        if value is None:
            return
        try:
            self.apply(msgspec.json.decode(value, type=Params))
        except (ValueError, RecursionError) as error:
            raise BadRecord("invalid_params", str(error)) from None

    def apply(self, params: Params) -> None:
        if params.format > PARAMS_FORMAT:
            raise ValueError(f"format {params.format} is newer than this release reads")
        if isinstance(params, Passthrough):
            self.passthrough = params.on
            return
        plans = self._plans.setdefault(params.profile, {})
        known = plans.get(params.generation)
        if known is None or known.generation.revision < params.revision:
            table = kind_table(params.kinds)
            treatments = [
                UNTUNED if number == CONTROL or arm.withdrawn else Treatment(arm.weights, table)
                for number, arm in enumerate(params.arms)
            ]
            edges = list(accumulate(arm.share for arm in params.arms))
            plans[params.generation] = _Plan(params, edges[:-1], treatments)

    def assign(self, profile: str, user_id: str, day: int) -> tuple[int, int] | None:
        """The generation and arm for a user's first list of a day."""
        plans = self._plans.get(profile)
        if not plans:
            return None
        number = max((n for n, plan in plans.items() if plan.generation.start_day <= day), default=None)
        if number is None:
            return None
        return number, bisect_right(plans[number].edges, key(f"{profile}/{number}/{user_id}") / 2**64)

    def treatment(self, profile: str, generation: int, arm: int) -> Treatment:
        plan = self._plans.get(profile, {}).get(generation)
        return plan.treatments[arm] if plan and arm < len(plan.treatments) else UNTUNED

    def newest(self, profile: str) -> int | None:
        return max(self._plans.get(profile, ()), default=None)
