"""The message on `rewards`: one user's running totals for one day under one profile."""

from msgspec import Struct

REWARD_FORMAT = 1


class Opened(Struct, gc=False):
    """A click. `kind` codes the item's category (else its type); 0 is unknown."""

    ts: int
    item_id: str
    kind: int


class Reward(Struct, gc=False):
    """Totals are cumulative: of those with one `user_id`, `day` and `profile`, keep the highest `version`."""

    format: int
    user_id: str
    day: int
    profile: str
    version: int
    ts: int
    """The newest event time that these totals include."""
    generation: int | None
    arm: int | None
    """None until a list was ranked under a generation; 0 is control."""
    lists: int
    impressions: int
    clicks: int
    interactions: int
    visits: int
    late: int
    """Records that came too late for their own day, and are in no other total."""
    returned: bool
    """Whether the user visited on the next day."""
    prior_days: int
    """On how many of the seven days before this one the user visited."""
    first: Opened | None
    last: Opened | None
    kinds: dict[int, tuple[int, int]]
    """Clicks and interactions by kind."""
