"""The messages on `params`: what the tuner and operators tell every worker."""

from msgspec import Struct

PARAMS_FORMAT = 1
CONTROL, DEPLOYED = 0, 1
"""The numbers of the first two arms. The others explore."""


class Weights(Struct, frozen=True):
    """The tuned parameters."""

    interaction: float
    first_visit: float
    last_visit: float
    novelty: float
    theta: float


class Arm(Struct, frozen=True):
    share: float
    """Of the day's users."""
    weights: Weights | None = None
    """None means the configured weights and no learnt tables, as for control."""
    withdrawn: bool = False
    """Its users get the configured weights for the rest of the day."""


class KindRates(Struct, frozen=True):
    """What was learnt about one kind of content."""

    kind: int
    first_visit: float
    """The change in next-day return when it is opened first; 0.02 is two points."""
    last_visit: float
    interaction: float
    """Interactions per impression."""


class Generation(Struct, frozen=True, tag_field="type", tag="generation"):
    """In force from `start_day` until a later one starts. A higher `revision` replaces it."""

    format: int
    profile: str
    generation: int
    start_day: int
    arms: list[Arm]
    """Control has the same users in every generation. The others are dealt anew each day."""
    kinds: list[KindRates] = []
    revision: int = 0
    explores_until: int | None = None
    """After this day all but control join the deployed arm, so a stopped tuner leaves no trial running."""


class Passthrough(Struct, frozen=True, tag_field="type", tag="passthrough"):
    """While on, every list is answered in the order in which it came."""

    format: int
    on: bool


Params = Generation | Passthrough
