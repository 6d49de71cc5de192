"""What a worker knows from `params`: which generation and arm a user has on a day."""

import math
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

import msgspec
from msgspec.structs import astuple

from rerank.hashing import key
from rerank.retention import NO_TABLE, KindTable, kind_table
from schemas.errors import BadRecord
from schemas.generations import CONTROL, DEPLOYED, PARAMS_FORMAT, Generation, Params, Passthrough, Weights

decode_params = msgspec.json.Decoder(Params).decode
_LIMIT = 100
GENERATION_LIMIT = 2_000_000_000
"""Below the largest 32-bit number, which a person might choose and no generation could follow."""


class Treatment(NamedTuple):
    weights: Weights | None
    """None means the configured weights."""
    table: KindTable


UNTUNED = Treatment(None, NO_TABLE)


class _Plan(NamedTuple):
    generation: Generation
    edges: list[float]
    """Where each arm after control ends, as a share of the users who are not in control."""
    treatments: list[Treatment]


class Schedule:
    def __init__(self) -> None:
        self.passthrough = False
        self._plans: dict[str, dict[int, _Plan]] = {}
        """Each profile's generations, newest first."""

    def apply_record(self, key: bytes | None, value: bytes | None) -> None:
        """Take one record of `params`, or raise `BadRecord`."""
        if value is None:
            return
        try:
            self.apply(decode_params(value))
        except (ValueError, RecursionError) as error:
            raise BadRecord("invalid_params", str(error)) from None

    def apply(self, params: Params) -> None:
        if params.format > PARAMS_FORMAT:
            raise ValueError(f"format {params.format} is newer than this release reads")
        if isinstance(params, Passthrough):
            self.passthrough = params.on
            return
        _check(params)
        plans = self._plans.get(params.profile, {})
        known = plans.get(params.generation)
        if known is None or known.generation.revision < params.revision:
            plans[params.generation] = _plan(params)
            self._plans[params.profile] = dict(sorted(plans.items(), reverse=True))

    def assign(self, profile: str, user_id: str, day: int) -> tuple[int, int] | None:
        """The generation and arm for a user's first list of a day."""
        for number, (generation, edges, _) in self._plans.get(profile, {}).items():
            if generation.start_day > day:
                continue
            if key(f"{profile}/{user_id}") / 2**64 < generation.arms[CONTROL].share or not edges:
                return number, CONTROL
            if generation.explores_until is not None and day > generation.explores_until:
                return number, DEPLOYED
            draw = key(f"{profile}/{number}/{day}/{user_id}") / 2**64
            return number, DEPLOYED + bisect_right(edges, draw, hi=len(edges) - 1)
        return None

    def treatment(self, profile: str, generation: int, arm: int) -> Treatment:
        plan = self._plans.get(profile, {}).get(generation)
        return plan.treatments[arm] if plan and arm < len(plan.treatments) else UNTUNED

    def newest(self, profile: str) -> int | None:
        return next(iter(self._plans.get(profile, ())), None)

    def generations(self, profile: str) -> list[Generation]:
        """The highest revision of each, oldest first."""
        return [plan.generation for plan in reversed(self._plans.get(profile, {}).values())]


def _plan(generation: Generation) -> _Plan:
    table, tuned = kind_table(generation.kinds), generation.arms[DEPLOYED:]
    treatments = [
        UNTUNED if arm.withdrawn or not arm.weights else Treatment(arm.weights, table) for arm in tuned
    ]
    total = sum(arm.share for arm in tuned)
    edges = list(accumulate(arm.share / total for arm in tuned)) if total else []
    return _Plan(generation, edges, [UNTUNED, *treatments])


def _check(generation: Generation) -> None:
    """Anyone can write to `params`, and every worker obeys it."""
    shares = [arm.share for arm in generation.arms]
    if not math.isclose(sum(shares), 1, abs_tol=1e-6) or min(shares) < 0:
        raise ValueError("the arms' shares must be 0 or more and add up to 1")
    if not 0 <= generation.generation < GENERATION_LIMIT:
        raise ValueError(f"generation must be from 0 to {GENERATION_LIMIT - 1:,}")
    for weights in filter(None, (arm.weights for arm in generation.arms)):
        if not (0 <= weights.theta <= 1 and all(abs(value) <= _LIMIT for value in astuple(weights))):
            raise ValueError(f"theta must be from 0 to 1, and each weight from -{_LIMIT} to {_LIMIT}")
    for kind, first, last, rate in map(astuple, generation.kinds):
        if not (0 <= kind < 2**32 and abs(first) <= 1 and abs(last) <= 1 and 0 <= rate <= _LIMIT):
            raise ValueError(f"the rates of kind {kind} are out of range")
