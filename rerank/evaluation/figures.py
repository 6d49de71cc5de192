"""All that a report says, as data. The page and the JSON file are two views of it."""

from msgspec import Struct

from rerank.evaluation.estimates import Estimate
from schemas.generations import Weights

FIGURES_FORMAT = 1


class Measure(Struct):
    level: Estimate
    change: Estimate | None = None
    """Relative to score order, paired by user: 0.02 is 2% more."""


class Outcome(Struct):
    """What one setting made of the traffic. A measure that the traffic cannot give is absent."""

    name: str
    method: str
    theta: float
    measures: dict[str, Measure]


class Recommendation(Struct):
    outcome: Outcome
    relevance: str
    """The measure by which relevance was judged."""
    max_loss: float


class Traffic(Struct):
    sources: list[str]
    recorded_lists: int
    lists: int
    """Those replayed: all, or the lists of a random sample of users."""
    users: int
    users_cut_short: int
    """Those with so many lists that only their first were replayed."""
    clicked_lists: int
    stray_clicks: int
    bad_lines: int
    first_ts: int
    last_ts: int


class Shown(Struct):
    item_id: str
    title: str | None
    category: str | None
    clicked: bool


class Example(Struct):
    request_id: str
    user_id: str | None
    feeds: list[list[Shown]]
    """In score order, and then under each of the settings."""


class TunedDay(Struct):
    day: int
    generation: int
    users: int
    deployed: Weights | None
    withdrawn_arms: int
    lifts: dict[str, Estimate]
    """By metric: all tuned traffic against control."""


class Tuning(Struct):
    profile: str
    days: list[TunedDay]
    pooled: dict[str, Estimate]
    """Over all days, with intervals that stay valid however often they are looked at."""


class Figures(Struct):
    format: int
    traffic: Traffic
    score_order: Outcome
    settings: list[Outcome]
    curves: dict[str, list[Outcome]]
    """By method: the first settings at rising theta."""
    recommended: Recommendation | None
    examples: list[Example]
    tuning: list[Tuning]
