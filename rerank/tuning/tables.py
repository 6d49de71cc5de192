"""The first-visit, last-visit and interaction-rate tables, learnt from control's users."""

import math

import numpy as np
from msgspec import Struct

from rerank.tuning.sums import STRATA, Floats, KindSums
from schemas.generations import KindRates

MAX_KINDS = 256
_KEPT_EACH_DAY = 0.97
_RETURN_VARIANCE = 0.25  # The most that a yes or no can have.
_RATE_PRIOR = 100.0  # In clicks: the weight of the overall rate against a kind's own.

# What is summed for a kind: three numbers for opened first, the same for opened last, then its counts.
_USERS, _OVER_PEERS, _OVER_OWN_PAST = range(3)
_CLICKS, _INTERACTIONS = 6, 7


class Tables(Struct):
    """Evidence that fades by half in about three weeks."""

    kinds: dict[int, list[float]] = {}
    impressions: float = 0.0

    def add(self, day: KindSums) -> None:
        kinds = sorted((self.kinds.keys() | day.clicks.keys() | day.opened.keys()) - {0})
        if not kinds:
            return
        sums = _KEPT_EACH_DAY * np.array([self.kinds.get(kind, [0.0] * 8) for kind in kinds])
        opened = np.array([day.opened[kind] for kind in kinds])
        sums[:, :_CLICKS] += np.hstack([_surplus_returns(opened[:, place]) for place in range(2)])
        sums[:, _CLICKS:] += [(day.clicks[kind], day.interactions[kind]) for kind in kinds]
        busiest = np.argsort(-sums[:, _CLICKS], kind="stable")[:MAX_KINDS]
        self.kinds = {kinds[row]: sums[row].tolist() for row in sorted(busiest) if 0 < kinds[row] < 2**32}
        self.impressions = _KEPT_EACH_DAY * self.impressions + day.impressions

    def rates(self) -> list[KindRates]:
        sums = np.array(list(self.kinds.values())).reshape(-1, 8)
        clicks, interactions = sums[:, _CLICKS], sums[:, _INTERACTIONS]
        if not (clicks.sum() and self.impressions):
            return []
        # Rewards count no impressions by kind, so a kind's rate per click is put on the overall click rate.
        per_click = (interactions + _RATE_PRIOR * interactions.sum() / clicks.sum()) / (clicks + _RATE_PRIOR)
        rates = np.minimum(per_click * clicks.sum() / self.impressions, 1)
        columns = (_lifts(sums[:, :3]).round(4), _lifts(sums[:, 3:6]).round(4), rates.round(7))
        return [
            KindRates(kind, *row) for kind, row in zip(self.kinds, np.array(columns).T.tolist(), strict=True)
        ]


def _surplus_returns(opened: Floats) -> Floats:
    """Each kind's users, and their returns beyond two expectations that lie on either side of the truth.

    Seven days show loyalty only roughly. Comparing with peers of equal activity leaves some of it in the
    lift. Comparing with the user's own rate of visiting takes all of it out, and sometimes more.
    """
    users, returns = opened[:, 0], opened[:, 1]
    days_visited = users @ np.arange(STRATA)
    if not (days_visited.sum() and returns.sum()):
        return np.zeros((len(opened), 3))
    like_peers = users @ (returns.sum(axis=0) / np.maximum(users.sum(axis=0), 1))
    like_own_past = days_visited * (returns.sum() / days_visited.sum())
    returned = returns.sum(axis=1)
    return np.column_stack([users.sum(axis=1), returned - like_peers, returned - like_own_past])


def _lifts(sums: Floats) -> Floats:
    """The lift that both comparisons grant, shrunk by how far the kinds differ beyond chance."""
    precision = sums[:, _USERS] / _RETURN_VARIANCE
    granted = np.median([sums[:, _OVER_PEERS], sums[:, _OVER_OWN_PAST], np.zeros(len(sums))], axis=0)
    lifts = granted / np.maximum(sums[:, _USERS], 1)
    known = np.count_nonzero(precision)
    excess = precision @ lifts**2 - known - math.sqrt(2 * known)
    if excess <= 0:
        return np.zeros(len(sums))
    signal = precision * excess / precision.sum()
    return np.asarray(np.clip(lifts * signal / (1 + signal), -1, 1))
