"""All settings, as one frozen tree."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, SecretStr, model_validator

from schemas.settings.base import Section
from schemas.settings.connections import Kafka, Monitoring, Worker
from schemas.settings.model import Model
from schemas.settings.ranking import Days, Diversity, Events, Memory, Retention, ValueShare
from schemas.settings.recall import Recall
from schemas.settings.rules import Rules
from schemas.settings.tuning import Tuning

TopicKind = Literal["candidates", "events", "items", "feeds", "rewards", "params", "dead-letters"]
TOPIC_KINDS: tuple[TopicKind, ...] = get_args(TopicKind)
DEFAULT_PROFILE = "default"
PASSTHROUGH_PROFILE = "passthrough"
_KAFKA_NAME = r"^[A-Za-z0-9._-]{1,200}$"


class Topics(Section):
    """Full names, for topics that are not called `<namespace>.<kind>`."""

    candidates: str | None = Field(None, pattern=_KAFKA_NAME)
    """In place of `<namespace>.candidates`."""
    events: str | None = Field(None, pattern=_KAFKA_NAME)
    """In place of `<namespace>.events`."""
    items: str | None = Field(None, pattern=_KAFKA_NAME)
    """In place of `<namespace>.items`."""
    feeds: str | None = Field(None, pattern=_KAFKA_NAME)
    """In place of `<namespace>.feeds`."""
    rewards: str | None = Field(None, pattern=_KAFKA_NAME)
    """In place of `<namespace>.rewards`."""
    params: str | None = Field(None, pattern=_KAFKA_NAME)
    """In place of `<namespace>.params`."""
    dead_letters: str | None = Field(None, pattern=_KAFKA_NAME)
    """In place of `<namespace>.dead-letters`."""
    replies: tuple[str, ...] = ()
    """The topics that a request may name as its `reply_topic`."""


class Ranking(Section):
    """What a profile can change."""

    diversity: Diversity = Diversity()
    retention: Retention = Retention()
    rules: Rules = Rules()
    recall: Recall = Recall()
    value_share: ValueShare = ValueShare()


class Settings(Ranking):
    namespace: str = Field("feedloom", pattern=_KAFKA_NAME)
    """The prefix of topics, consumer groups and Redis keys."""
    brokers: str = "127.0.0.1:9092"
    """Kafka's bootstrap servers, separated by commas."""
    redis: SecretStr = SecretStr("redis://127.0.0.1:6379")
    """The Redis URL; `rediss://` for TLS. A cluster is recognised by itself."""
    topics: Topics = Topics()
    memory: Memory = Memory()
    events: Events = Events()
    days: Days = Days()
    tuning: Tuning = Tuning()
    kafka: Kafka = Kafka()
    worker: Worker = Worker()
    monitoring: Monitoring = Monitoring()
    model: Model = Model()
    profiles: dict[str, Ranking] = Field(default_factory=dict)
    """Named variations of the ranking settings. What a profile leaves out, it inherits."""

    def topic(self, kind: str) -> str:
        name: str | None = getattr(self.topics, kind.replace("-", "_"))
        return name or f"{self.namespace}.{kind}"

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("profiles"), dict):
            return given
        shared = {name: given[name] for name in Ranking.model_fields if name in given}
        profiles = {name: merged(shared, own) for name, own in given["profiles"].items()}
        return {**given, "profiles": profiles}

    @model_validator(mode="after")
    def _distinct_names(self) -> "Settings":
        for name in (DEFAULT_PROFILE, PASSTHROUGH_PROFILE):
            if name in self.profiles:
                raise ValueError(f"the profile {name!r} is built in; choose another name")
        for name in self.tuning.profiles:
            if name != DEFAULT_PROFILE and name not in self.profiles:
                raise ValueError(f"tuning.profiles names {name!r}, which is not a profile")
        topics = {self.topic(kind) for kind in TOPIC_KINDS}
        if len(topics) < len(TOPIC_KINDS):
            raise ValueError("two topics have the same name")
        if looped := (topics - {self.topic("feeds")}).intersection(self.topics.replies):
            raise ValueError(f"{min(looped)!r} cannot be a reply topic")
        return self


def merged(base: Any, changes: Any) -> Any:
    """Tables merge key by key; any other value replaces what was there."""
    if isinstance(base, BaseModel):
        base = base.model_dump(exclude_unset=True)
    if not isinstance(base, dict) or not isinstance(changes, dict):
        return changes
    return base | {name: merged(base.get(name), change) for name, change in changes.items()}
