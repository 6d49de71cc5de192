"""The settings that decide a feed."""

from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from schemas.messages import EVENT_TYPES
from schemas.settings.base import Section
from schemas.settings.rules import Selector


class Similarity(Section):
    """Weights of the blend. Those that a list's items lack are left out."""

    tree: float = Field(1.0, ge=0)
    """The weight in the similarity of the shared part of the category path."""
    tags: float = Field(0.05, ge=0)
    """That of Jaccard on tags."""
    attributes: float = Field(0.05, ge=0)
    """That of the share of equal attributes (Hamming)."""
    author: float = Field(0.05, ge=0)
    """That of having the same author."""
    embedding: float = Field(1.0, ge=0)
    """That of the embeddings' cosine."""


class Diversity(Section):
    method: Literal["dpp", "mmr", "ssd", "none"] = "dpp"
    """How a feed is diversified."""
    theta: float = Field(0.72, ge=0, le=1)
    """1 is score order and 0 is diversity alone."""
    window: int = Field(9, ge=0, le=1000)
    """How many of the items shown just before it a pick is compared with."""
    similarity: Similarity = Similarity()


class Retention(Section):
    """Weights beside the standardised click score, in force until a tuner replaces them."""

    interaction: float = Field(0.1, ge=-100, le=100)
    """The weight of the interaction rate."""
    first_visit: float = Field(0.25, ge=-100, le=100)
    """The weight of the lift in returns from content opened first in a visit."""
    last_visit: float = Field(0.25, ge=-100, le=100)
    """The weight of the lift in returns from content opened last."""
    novelty: float = Field(0.1, ge=-100, le=100)
    """The weight of how little of this kind the user was recently shown."""


class ValueShare(Selector):
    """Names the value content, and the share of served items that it should have."""

    target: float | None = Field(None, ge=0, le=1)
    """The share to hold. Without it, the content is only measured."""
    at_least: bool = False
    """Never push the content down when it earns more than the target by itself."""
    max_boost: float = Field(6.0, gt=0, le=100)
    """The most that the controller adds to a score, in standard deviations."""
    gain: float = Field(0.002, gt=0, le=1)
    """How far the boost moves for each item that a feed is off target."""

    @model_validator(mode="after")
    def _names_its_content(self) -> Self:
        if self.target is not None and self.matches_everything:
            raise ValueError("say which content: give items, types, categories, authors, tags or attributes")
        return self


class Memory(Section):
    seen_on: Literal["served", "impression"] = "served"
    """Whether what is served counts as seen, or only what `impression` events name."""
    seen_items: int = Field(128, ge=0, le=10_000)
    """How many seen items are remembered for a user."""
    seen_hours: int = Field(168, ge=1, le=250)
    """For how long an item counts as seen."""
    hidden_items: int = Field(1000, ge=1, le=10_000)
    """How many hidden items are remembered for a user."""
    hidden_days: int = Field(90, ge=1, le=3650)
    """For how long a hidden item stays out of the user's feeds."""
    clicks: int = Field(20, ge=1, le=1000)
    """How many clicks are remembered for recall and the model."""
    kind_depth: int = Field(1, ge=1, le=4)
    """How many levels of the category path make a kind of content, for the retention features."""
    idle_days: int = Field(30, ge=11, le=3650)
    """After this long without a record, all but a user's hidden items are forgotten."""
    retry_seconds: int = Field(600, ge=1, le=86_400)
    """For how long a repeated `request_id` or `event_id` counts once."""
    retry_lists: int = Field(32, ge=1, le=1000)
    """How many of a user's lists are remembered within that time."""
    retry_events: int = Field(512, ge=1, le=10_000)
    """How many of a user's events are remembered within that time."""


class Events(Section):
    types: dict[str, str] = Field(default_factory=dict)
    """Your own event names, each with the type that it stands for."""
    domain: str = "feed"
    """The feed's own business line. Events that name another one only teach embeddings and models."""

    @field_validator("types")
    @classmethod
    def _known_types(cls, types: dict[str, str]) -> dict[str, str]:
        lowered = {name.lower(): meaning.lower() for name, meaning in types.items()}
        if unknown := set(lowered.values()) - EVENT_TYPES:
            raise ValueError(f"{min(unknown)!r} is not one of {', '.join(sorted(EVENT_TYPES))}")
        return lowered

    def meaning(self, name: str | int) -> str:
        """The type that an event's name stands for; a name that stands for none comes back in lower case."""
        lowered = str(name).lower()
        return self.types.get(lowered, lowered)

    def is_foreign(self, domain: str | int | None) -> bool:
        return domain is not None and str(domain) not in ("", self.domain)


class Days(Section):
    timezone: str = "UTC"
    """The IANA time zone whose midnight starts a day."""
    length_seconds: int = Field(86_400, ge=1)
    """The length of a day. Shorten it for trials."""
    lateness_days: int = Field(7, ge=1, le=20)
    """A record is late when its day is more than this many days before the user's newest."""

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not an IANA time zone, such as Europe/London") from None
        return name
