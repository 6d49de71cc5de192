"""Where candidates come from, besides the request."""

from importlib.util import find_spec

from pydantic import Field, NonNegativeInt, model_validator

from schemas.settings.base import Section


class Standing(Section):
    """With no model, the quantile of the caller's scores for a path's first item. Its last gets half."""

    neighbours: float = Field(0.9, ge=0, le=1)
    """With no model, the quantile of the caller's scores that the first neighbour gets."""
    authors: float = Field(0.8, ge=0, le=1)
    """The same for the first item of `authors`."""
    topics: float = Field(0.7, ge=0, le=1)
    """The same for the first item of `topics`."""
    fresh: float = Field(0.5, ge=0, le=1)
    """The same for the first item of `fresh`."""
    tail: float = Field(0.3, ge=0, le=1)
    """The same for the first item of `tail`."""


class Recall(Section):
    enabled: bool = False
    """While this is off, a feed holds only items that the caller sent."""
    quotas: dict[str, NonNegativeInt] = Field(default_factory=dict)
    """The most candidates kept from each `source`. A source that is not named has no limit."""
    neighbours: int = Field(20, ge=0, le=1000)
    """How many items are added whose embeddings are near those of the user's clicks."""
    authors: int = Field(10, ge=0, le=1000)
    """How many by the authors of the user's clicks."""
    topics: int = Field(10, ge=0, le=1000)
    """How many with the category or a tag of one of the user's clicks."""
    fresh: int = Field(10, ge=0, le=1000)
    """How many that were published within `fresh_hours`."""
    tail: int = Field(10, ge=0, le=1000)
    """How many from anywhere in the catalog. Unless 0, it also fills a list that is shorter than `k`."""
    fresh_hours: float = Field(48, gt=0, le=1e6)
    """For how long an item is fresh."""
    max_age_days: float | None = Field(None, gt=0, le=1e5)
    """If set, only items known to be at most this old are added."""
    types: tuple[str, ...] = ()
    """If any are named, only items of these types are added."""
    standing: Standing = Standing()

    @model_validator(mode="after")
    def _library_is_there(self) -> "Recall":
        if self.enabled and self.neighbours and not find_spec("faiss"):
            raise ValueError("neighbours need Faiss: pip install '.[recall]', or set neighbours to 0")
        return self
