"""Which weights the evidence allows: for most users, and for the few who explore."""

from statistics import NormalDist, median
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from rerank.tuning.response import Response
from rerank.tuning.space import Space
from rerank.tuning.state import MOVED_BACK, State
from rerank.tuning.sums import GUARDED, METRICS, Floats
from schemas.generations import Weights
from schemas.settings.tuning import Tuning

EVIDENCE_DAYS = 28
_SURE_OF_GAIN = NormalDist().inv_cdf(0.8)
_STEPS = np.linspace(0, 1, 9)[1:, None]
_NEIGHBOURS, _SCATTERS = 64, (0.5, 0.5, 0.3, 0.3, 0.2, 0.1)
_EXPECTED_SHARE = 0.7  # Of the guardrail. The rest is room for the estimate to be wrong.
_FURTHER, _RESERVE = 1.5, 1.5
_USERS_PER_DECISION = 10_000
_DAYS_TO_WHOLE_GUARDRAIL = 4


class _Judgement(NamedTuple):
    best: int
    """The safe row with the most assured gain, else the one that is nearest to being safe."""
    safe: NDArray[np.bool_]
    gain: Floats
    assured: Floats


def _deviations(daily_users: list[int], alpha: float) -> float:
    """How many standard deviations of doubt must fit within the guardrail.

    Every day's decision is another chance to overstep, so `alpha` is shared among as many days as the
    traffic can afford. A small feed that shared it among all of them could never move.
    """
    decisions = min(max(median(daily_users or [0]) / _USERS_PER_DECISION, 1), EVIDENCE_DAYS)
    return NormalDist().inv_cdf(1 - alpha / len(GUARDED) / decisions)


class Guard:
    """Judges weights by the trials so far, for tables of the given strengths."""

    def __init__(self, state: State, space: Space, tuning: Tuning, strengths: tuple[float, float]) -> None:
        days = [day for day in state.history if not day.unused and day.trial.generation >= state.search_began]
        days = days[-EVIDENCE_DAYS:]
        # A feed that reports no interactions at all has none to protect.
        self._responses = {
            metric: Response(metric, days, space, state.persistence(metric))
            for metric in METRICS
            if any(metric in day.trial.overall for day in days)
        }
        self._space, self._tuning, self._strengths = space, tuning, strengths
        self._sure_of_safety = _deviations([day.trial.users for day in days], tuning.alpha)
        # The first days have too few arms to tell which parameter is the costly one.
        self._limit = tuning.guardrail * min(len(days) / _DAYS_TO_WHOLE_GUARDRAIL, 1)

    def choose(self, deployed: Weights | None, target: Weights, seed: int) -> tuple[Weights | None, str]:
        """The weights to deploy next, on the way to the search's `target`, and why."""
        space = self._space
        here = np.array(astuple(deployed)) if deployed else space.untuned
        reach = self._tuning.max_step * space.ranges
        ahead = here + _STEPS * np.clip(astuple(target) - here, -reach, reach)
        back = here + _STEPS * (space.untuned - here)
        candidates = np.vstack([here, ahead, back]).round(4)
        random = np.random.default_rng([self._tuning.seed, seed])
        # The straight way may cross the guardrail where a way beside it does not.
        for scatter in _SCATTERS:
            best = self._judge(candidates).best
            beside = candidates[best] + scatter * reach * random.standard_normal((_NEIGHBOURS, len(here)))
            beside = space.clip(np.clip(beside, here - reach, here + reach).round(4))
            candidates = np.vstack([here, candidates[best], ahead, beside])
        best, safe, gain, assured = self._judge(candidates)

        if deployed and not safe[0]:
            retreat = space.weights(candidates[best]) if safe.any() else None
            return retreat, f"{MOVED_BACK}: the deployed weights are no longer clearly within the guardrail"
        if "retention" not in self._responses:
            return deployed, "held: no returns have been counted yet"
        if safe[best] and assured[best] > 0 and best:
            return space.weights(candidates[best]), f"moved: expected to gain {gain[best]:.2%}"
        if assured[1:].max() > 0:
            return deployed, "held: what looks better is not yet clearly within the guardrail"
        return deployed, "held: nothing nearby is likely enough to be better"

    def tame(self, arms: list[Weights], deployed: Weights | None) -> list[Weights]:
        """Exploring arms, with the costly ones drawn toward the deployed weights.

        None may be expected to do harm, and all tuned traffic together is expected to keep the guardrail.
        """
        tuning = self._tuning
        home = np.array(astuple(deployed)) if deployed else self._space.untuned
        values = np.array([home, *map(astuple, arms)])
        exploring = tuning.explore_share / (1 - tuning.control_share)
        shares = np.array([1 - exploring] + [exploring / len(arms)] * len(arms))
        for _ in range(10):
            losses = self.losses(values)
            limits = np.where(
                losses @ shares > _EXPECTED_SHARE * tuning.guardrail, tuning.guardrail, tuning.harm
            )
            costly = (losses > limits[:, None]).any(axis=0)
            values[costly] = home + 0.85 * (values[costly] - home)
        return [self._space.weights(row) for row in values[1:]]

    def losses(self, values: Floats) -> Floats:
        """The expected loss, for each guarded rate and each row of weights."""
        moves, losses = self._space.moves(values, self._strengths), np.zeros((len(GUARDED), len(values)))
        for row, metric in enumerate(GUARDED):
            if response := self._responses.get(metric):
                losses[row] = -response.expected(moves)
        return losses

    def _judge(self, values: Floats) -> _Judgement:
        """Against the first row."""
        moves, gain, variance = self._space.moves(values, self._strengths), *np.zeros((2, len(values)))
        feared = self._reserves(values)
        for metric, response in self._responses.items():
            worth = getattr(self._tuning.objective, metric)
            mean, covariance = response(moves)
            gain += worth * (mean - mean[0])
            variance += worth**2 * (covariance.diagonal() - 2 * covariance[0] + covariance[0, 0])
            if metric in GUARDED:
                doubt = self._sure_of_safety * np.sqrt(np.abs(covariance.diagonal()))
                feared[GUARDED.index(metric)] += doubt - mean
        assured = gain - _SURE_OF_GAIN * np.sqrt(np.abs(variance))
        excess = np.maximum(feared.max(axis=0) - self._limit, 0)
        return _Judgement(int(np.lexsort((-assured, excess))[0]), excess == 0, gain, assured)

    def _reserves(self, values: Floats) -> Floats:
        """The part of the guardrail that weights may not use, because their way from control costs something.

        On such a way the search presses against the limit day after day, and stops where luck flatters the
        estimate most. A smooth fit also understates a steep loss, and puts a bend too late.
        """
        space = self._space
        further = space.clip(space.untuned + _FURTHER * (values - space.untuned))
        return np.asarray(_RESERVE * np.maximum(np.maximum(self.losses(values), self.losses(further)), 0))
