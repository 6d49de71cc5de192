"""Business rules. Each has a name, so a profile can change one and inherit the rest."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from schemas.settings.base import Section

MAX_PLACEMENT_RULES = 32
MAX_LEVELS = 4


def _listed(given: Any) -> Any:
    values = given if isinstance(given, list | tuple) else (given,)
    return [int(value) if isinstance(value, float) and value.is_integer() else value for value in values]


Value = TypeVar("Value")
OneOrMore = Annotated[tuple[Value, ...], BeforeValidator(_listed)]
Text = Annotated[str, Field(min_length=1)]
CategoryPath = Annotated[OneOrMore[Text], Field(min_length=1, max_length=MAX_LEVELS)]
Positive = Annotated[int, Field(ge=1, le=10_000)]
Name = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]


class Selector(Section):
    """An item matches when it has one of the listed values in every field that is given."""

    items: OneOrMore[Text] | None = None
    """Item ids."""
    types: OneOrMore[Text] | None = None
    """Content types."""
    categories: OneOrMore[CategoryPath] | None = None
    """Top categories or paths, each with all that is below it: `["cars", ["jobs", "drivers"]]`."""
    authors: OneOrMore[Text] | None = None
    """Authors."""
    tags: OneOrMore[Text] | None = None
    """Tags."""
    attributes: dict[Text, OneOrMore[Text | bool]] = Field(default_factory=dict)
    """Attribute names, each with its values."""

    @property
    def matches_everything(self) -> bool:
        lists = self.items, self.types, self.categories, self.authors, self.tags
        return not self.attributes and all(values is None for values in lists)


class Rule(Selector):
    enabled: bool = True
    """False turns off a rule that a profile inherits."""


class Targeted(Rule):
    @model_validator(mode="after")
    def _names_its_items(self) -> Self:
        if self.enabled and self.matches_everything:
            raise ValueError("say which items: give items, types, categories, authors, tags or attributes")
        return self


class Block(Targeted):
    """Matching items are in no feed, even if that leaves the page short."""


class Boost(Targeted):
    by: float = Field(ge=-100, le=100)
    """Added to the score, in standard deviations of the list's click scores."""


class Decay(Rule):
    half_life_hours: float = Field(ge=0.001)
    """The age at which an item has lost half of `by`."""
    by: float = Field(1.0, ge=0, le=100)
    """What a very old item loses, in standard deviations of the list's click scores."""


class Limit(Rule):
    per: Literal["category", "author", "type"] | None = None
    """What is counted apart. Without it, all matching items are counted together."""
    level: int = Field(1, ge=1, le=MAX_LEVELS)
    """How many levels of the path make a category."""
    at_most: Positive
    """How many items of one group..."""
    within: int = Field(ge=2, le=1000)
    """...any run of this many places may hold, also across pages."""
    priority: int = 0
    """Rules with a lower priority give way first."""

    @model_validator(mode="after")
    def _can_bind(self) -> Self:
        if self.per is None and self.matches_everything:
            raise ValueError("say what to count: give per, or the items that are limited")
        if self.at_most >= self.within:
            raise ValueError("at_most must be less than within, or nothing is limited")
        return self


class Pin(Targeted):
    places: OneOrMore[Positive] = Field(min_length=1, max_length=100)
    """The places of each page, from 1, that go to matching items."""
    priority: int = 0
    """Rules with a lower priority give way first; at the same priority, limits give way before pins."""


class Buckets(Section):
    """Cuts a long list to a varied pool before fine ranking. Each content type is a bucket."""

    pool: Positive | None = None
    """How many candidates go on; never fewer than `k`. Without it, all do."""
    per_type: Positive | None = None
    """The size of a bucket."""
    per_category: Positive | None = 3
    """How many items of one category a bucket takes."""
    per_tag: Positive | None = 1
    """A bucket takes an item only if one of its tags is on fewer than this many that it holds."""
    level: int = Field(MAX_LEVELS, ge=1, le=MAX_LEVELS)
    """How many levels of the path make a category."""

    @model_validator(mode="after")
    def _has_a_pool(self) -> Self:
        if self.pool is None and self.model_dump(exclude_defaults=True):
            raise ValueError("buckets need a pool")
        return self


class Rules(Section):
    block: dict[Name, Block] = Field(default_factory=dict)
    """Items to keep out."""
    boost: dict[Name, Boost] = Field(default_factory=dict)
    """Items to raise or lower."""
    decay: dict[Name, Decay] = Field(default_factory=dict)
    """Items that lose score with age."""
    limit: dict[Name, Limit] = Field(default_factory=dict)
    """At most so many of a kind in any run of places."""
    pin: dict[Name, Pin] = Field(default_factory=dict)
    """Places kept for certain items."""
    buckets: Buckets = Buckets()
    repeat_discount: float = Field(0.0, ge=0, le=100)
    """Taken from the score for each time the user was shown the item since last clicking it."""

    @model_validator(mode="after")
    def _fits_a_mask(self) -> Self:
        if len(self.limit) + len(self.pin) > MAX_PLACEMENT_RULES:
            raise ValueError(f"there can be {MAX_PLACEMENT_RULES} limits and pins at most")
        return self
