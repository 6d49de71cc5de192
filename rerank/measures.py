"""The measures of a feed, each defined once, from reward totals."""

import math
from collections.abc import Iterable

from msgspec import Struct

from schemas.rewards import Reward

MEASURES = {
    "pvctr": "PVCTR",
    "vvctr": "VVCTR",
    "avg_pv": "avgPV",
    "interaction_rate": "interaction rate",
    "retention": "next-day retention",
}
"""Each measure's property on `Totals`, and its name in print."""


class Totals(Struct):
    """Sums over users and days. A measure with nothing to divide by is NaN."""

    visitors: int = 0
    """A user counts once for each day with a visit."""
    visits: int = 0
    impressions: int = 0
    clicks: int = 0
    interactions: int = 0
    followed: int = 0
    """Visitors whose next day is over, so that it is known whether they returned."""
    returns: int = 0

    def add(self, reward: Reward, *, next_day_over: bool = True) -> None:
        """Count the newest version of one user's day."""
        visited = reward.visits > 0
        self.visitors += visited
        self.visits += reward.visits
        self.impressions += reward.impressions
        self.clicks += reward.clicks
        self.interactions += reward.interactions
        if visited and next_day_over:
            self.followed += 1
            self.returns += reward.returned

    @property
    def pvctr(self) -> float:
        """Clicks per impression."""
        return _ratio(self.clicks, self.impressions)

    @property
    def vvctr(self) -> float:
        """Clicks per visit."""
        return _ratio(self.clicks, self.visits)

    @property
    def avg_pv(self) -> float:
        """Impressions per visitor and day."""
        return _ratio(self.impressions, self.visitors)

    @property
    def interaction_rate(self) -> float:
        """Interactions per impression."""
        return _ratio(self.interactions, self.impressions)

    @property
    def retention(self) -> float:
        """The share of a day's visitors who visit on the next day."""
        return _ratio(self.returns, self.followed)

    def measures(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in MEASURES}


class NewestRewards:
    """The highest version of each user's day under each profile, in whatever order they come."""

    def __init__(self, rewards: Iterable[Reward] = ()) -> None:
        self.days: dict[int, dict[tuple[str, str], Reward]] = {}
        for reward in rewards:
            self.add(reward)

    def add(self, reward: Reward) -> None:
        day, key = self.days.setdefault(reward.day, {}), (reward.user_id, reward.profile)
        if key not in day or day[key].version < reward.version:
            day[key] = reward

    def totals(self, days: Iterable[int] | None = None) -> Totals:
        """Over these days, or all. The newest day has no next day yet, so it is left out of retention."""
        totals, newest = Totals(), max(self.days, default=0)
        for day in self.days if days is None else days:
            for reward in self.days.get(day, {}).values():
                totals.add(reward, next_day_over=day < newest)
        return totals


def _ratio(count: int, base: int) -> float:
    return count / base if base else math.nan
