"""All that the tuner remembers about one profile. It is stored as JSON."""

from typing import Literal

import msgspec
from msgspec import Struct

from rerank.tuning.sequential import Interval, Pool
from rerank.tuning.space import Space
from rerank.tuning.tables import Tables
from rerank.tuning.trials import Lift, Trial
from schemas.generations import Generation, Weights

STATE_FORMAT = 1
MOVED_BACK = "moved back"
"""How the reason for a retreat begins."""

Verdict = Literal["gain", "loss", "undecided"]


class DayReport(Struct):
    trial: Trial
    strengths: tuple[float, float]
    """Of the first-visit and last-visit tables that the arms had."""
    unused: str | None
    """Why the arms' results taught nothing."""
    final: bool
    """False until the next day has closed and the returns are in."""
    pooled: dict[str, Interval] = {}
    """By metric: all tuned traffic against control, over all days so far."""
    verdict: Verdict = "undecided"
    """On retention."""


class Withdrawal(Struct):
    day: int
    generation: int
    arm: int
    lifts: dict[str, Lift]
    """As they stood. Afterwards the arm's users get control's feeds, which would dilute the harm."""
    weights: Weights | None = None
    """The arm's, kept here because a pause writes over its generation."""


class Setup(Struct, frozen=True):
    """The settings that evidence depends on. When they change, the search starts again."""

    space: Space
    arms: int
    control_share: float
    calendar: tuple[str, int]


class State(Struct):
    format: int
    profile: str
    setup: Setup | None = None
    paused: bool = False
    propose_only: bool = False
    propose_by_setting: bool = False
    """The tuner's `tuning.propose_only`, which no command undoes."""

    today: int = -1
    """The newest day that traffic has reached. The days before it are closed."""
    settled: int = -1
    """The newest day whose returns are counted too."""
    next_look: int = 0
    """The event time at which today's arms are next checked for harm."""

    generations: list[Generation] = []
    """The latest that were published, oldest first."""
    proposal: Generation | None = None
    deployed: Weights | None = None
    reason: str = ""
    """Why the latest generation deploys what it does."""
    overruled: list[int] = []
    """Generations whose weights were changed while they ran."""
    withdrawals: list[Withdrawal] = []

    search: msgspec.Raw = msgspec.Raw(b"null")
    """The state of `CEM`."""
    search_began: int = 0
    """The first generation under `setup`."""
    tables: Tables = msgspec.field(default_factory=Tables)
    pools: dict[str, Pool] = {}
    history: list[DayReport] = []

    def generation(self, number: int) -> Generation | None:
        return next((known for known in self.generations if known.generation == number), None)

    @property
    def next_number(self) -> int:
        return self.generations[-1].generation + 1 if self.generations else 1

    def persistence(self, metric: str) -> float:
        return self.pools.get(metric, Pool()).persistence


class _Header(Struct):
    format: int


def to_json(state: State) -> bytes:
    return msgspec.json.encode(state)


def from_json(text: bytes) -> State:
    """Raises `ValueError` for anything but a state that this release can read."""
    if (found := msgspec.json.decode(text, type=_Header).format) > STATE_FORMAT:
        raise ValueError(f"format {found} is newer than this release reads")
    return msgspec.json.decode(text, type=State)
