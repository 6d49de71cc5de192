"""The `explanation` of a feed whose request said `"explain": true`."""

from msgspec import Struct


class Nearest(Struct):
    item_id: str | None
    """None for an item of an earlier page that is not in the catalog."""
    similarity: float
    earlier_page: bool


class Placed(Struct):
    """Among equally seen items that break no rule, a place goes to the largest
    `theta * score - (1 - theta) * penalty`."""

    item_id: str
    input_rank: int
    """By click score."""
    seen: bool
    score: float = 0.0
    terms: dict[str, float] = {}
    """They add up to `score`."""
    penalty: float = 0.0
    nearest: Nearest | None = None
    moved_by: list[str] = []
    """The rules that changed its score or its place."""
    gave_way: list[str] = []
    """The rules that no candidate could satisfy at this place."""


class LeftOut(Struct):
    item_id: str
    input_rank: int
    reason: str


class Explanation(Struct):
    theta: float
    items: list[Placed]
    left_out: list[LeftOut]
