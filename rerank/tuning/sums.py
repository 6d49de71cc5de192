"""One day's users as sums, which are added to a cohort at a time and need no user afterwards."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.tuning.entries import COHORTS, PRIOR_DAYS, UserDay
from schemas.generations import CONTROL

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

METRICS = ("retention", "clicks", "interactions")
"""Each is a ratio of sums over users: returns to visitors, and clicks or interactions to impressions."""
GUARDED = METRICS[1:]
MAX_ARMS = 64
STRATA = PRIOR_DAYS + 1


class Columns(NamedTuple):
    """A row for each user."""

    cohort: Integers
    arm: Integers
    prior_days: Integers
    returned: Integers
    impressions: Integers
    clicks: Integers
    interactions: Integers


class ArmSums:
    """Of one generation. For each metric, y is what is counted and x is what it is divided by."""

    def __init__(self) -> None:
        self.moments = np.zeros((len(METRICS), 5, MAX_ARMS, STRATA))
        """y, x, yy, xy and xx, by arm and prior activity."""
        self.cohorts = np.zeros((len(METRICS), 2, 2, COHORTS))
        """y and x, of control and of all other arms, by cohort."""

    @property
    def users(self) -> Floats:
        """By arm."""
        return np.asarray(self.moments[0, 1].sum(axis=1))

    def add(self, users: Columns, user_cap: int) -> None:
        counts = np.stack([users.impressions, users.clicks, users.interactions])
        impressions, clicks, interactions = counts * (user_cap / np.maximum(counts.max(axis=0), user_cap))
        cells, groups = users.arm * STRATA + users.prior_days, (users.arm != CONTROL) * COHORTS + users.cohort
        ratios = ((users.returned, np.ones(len(cells))), (clicks, impressions), (interactions, impressions))
        for moments, cohorts, (y, x) in zip(self.moments, self.cohorts, ratios, strict=True):
            for total, values in zip(moments, (y, x, y * y, x * y, x * x), strict=True):
                total += np.bincount(cells, values, total.size).reshape(total.shape)
            for total, values in zip(cohorts, (y, x), strict=True):
                total += np.bincount(groups, values, total.size).reshape(total.shape)


class KindSums:
    """Of control's users, by kind of content."""

    def __init__(self) -> None:
        self.opened: defaultdict[int, Floats] = defaultdict(lambda: np.zeros((2, 2, STRATA)))
        """For opened first and opened last: users and their returns, by prior activity."""
        self.clicks: defaultdict[int, float] = defaultdict(float)
        self.interactions: defaultdict[int, float] = defaultdict(float)
        self.impressions = 0.0

    def add(self, user: UserDay, user_cap: int) -> None:
        weight = user_cap / max(user.impressions, user.clicks, user.interactions, user_cap)
        self.impressions += weight * user.impressions
        for place, (sums, total) in enumerate(
            ((self.clicks, user.clicks), (self.interactions, user.interactions))
        ):
            # The kinds cannot count for more than the total that they are parts of.
            claimed = sum(counts[place] for counts in user.kinds.values())
            scale = weight * total / claimed if claimed > total else weight
            for kind, counts in user.kinds.items():
                sums[kind] += scale * counts[place]
        for place, kind in enumerate((user.first, user.last)):
            if kind:
                opened = self.opened[kind]
                opened[place, 0, user.prior_days] += 1
                opened[place, 1, user.prior_days] += user.returned


class DaySums:
    def __init__(self, user_cap: int) -> None:
        self.generations: defaultdict[int, ArmSums] = defaultdict(ArmSums)
        self.kinds = KindSums()
        self._user_cap = user_cap

    @property
    def users(self) -> int:
        """Those who had a list."""
        return int(sum(sums.users.sum() for sums in self.generations.values()))

    def add(self, cohort: int, users: Sequence[UserDay]) -> None:
        rows = defaultdict(list)
        for user in users:
            if user.generation >= 0 and user.arm < MAX_ARMS:
                counts = (user.returned, user.impressions, user.clicks, user.interactions)
                rows[user.generation].append((cohort, user.arm, user.prior_days, *counts))
                if user.arm == CONTROL:
                    self.kinds.add(user, self._user_cap)
        for generation, own in rows.items():
            self.generations[generation].add(Columns(*np.array(own, np.int64).T), self._user_cap)
