"""All that the engine knows besides the user: settings, catalog, generations and model."""

import zlib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rerank.catalog import Catalog
from rerank.catalog_updates import Keeper
from rerank.days import Calendar
from rerank.profiles import Profile, compile_profiles
from rerank.tuning.schedule import Schedule
from schemas.decoding import decode_event, decode_request, decode_update
from schemas.errors import BadRecord
from schemas.messages import EVENT_TYPES, Event, Item, Record, Request
from schemas.settings import DEFAULT_PROFILE, Settings

if TYPE_CHECKING:
    from rerank.learning.ranking.model import RankingModel
    from rerank.ranking import Summary
    from rerank.recall.recaller import Recaller

_CHUNK = 256  # So many decoded items stay in the CPU's cache, which halves the time to load a catalog.


class World:
    """`rerank.engine.step` only reads it. Whoever feeds the engine changes it between steps."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.memory = settings.memory
        self.profiles = compile_profiles(settings)
        self._stand_ins = compile_profiles(settings, passthrough=True)
        self.span = max(profile.span for profile in self.profiles.values())
        self.calendar = Calendar(settings.days)
        self.catalog = Catalog(settings.memory.kind_depth)
        self._keeper = Keeper(self.catalog)
        self.recaller: Recaller | None = None
        if plans := [profile.recall for profile in self.profiles.values() if profile.recall]:
            from rerank.recall import recaller

            self.recaller = recaller.Recaller(self.catalog, plans)
        self.schedule = Schedule()
        self.model: RankingModel | None = None

    def apply(self, kind: str, records: Iterable[Record]) -> list[tuple[Record, BadRecord]]:
        """Take records of `items` or `params`, and return those that were bad in whole or in part."""
        bad: list[tuple[Record, BadRecord]] = []
        updates: list[tuple[Record, Item | str]] = []
        for record in records:
            problems: list[BadRecord] = []
            try:
                if kind == "params":
                    self.schedule.apply_record(record.key, record.value)
                else:
                    updates.append((record, decode_update(record.key, record.value, problems)))
            except BadRecord as problem:
                bad.append((record, problem))
            else:
                if problems:
                    bad.append((record, BadRecord.of_parts(problems)))
            if len(updates) == _CHUNK:
                self._keeper.apply(updates)
                updates = []
        self._keeper.apply(updates)
        return bad

    def learn(self, feeds: Sequence["Summary"]) -> None:
        """Take note of feeds that were really served."""
        for feed in feeds:
            if feed.profile.share:
                feed.profile.share.learn(feed.value_items, feed.items)

    def read_request(self, value: bytes | None, problems: list[BadRecord]) -> Request:
        """A request that `step` can serve, or `BadRecord`."""
        request = decode_request(value, problems, scores_required=self.model is None)
        profile = self.profiles.get(request.profile or DEFAULT_PROFILE)
        if profile is None:
            raise BadRecord("unknown_profile", f"there is no profile {request.profile!r}")
        if request.candidates is None and not profile.recall:
            raise BadRecord("invalid_field", "Object missing required field `candidates`")
        return request

    read_event = staticmethod(decode_event)

    def profile_for(self, request: Request) -> Profile:
        profiles = self._stand_ins if self.schedule.passthrough else self.profiles
        return profiles[request.profile or DEFAULT_PROFILE]

    def hash_of(self, profile: Profile) -> int:
        """Of the settings that decide this profile's feeds, and of the model now in force."""
        if self.model is None or profile.passthrough:
            return profile.hash
        return zlib.crc32(self.model.id.encode(), profile.hash)

    def why_ignored(self, event: Event) -> str | None:
        if self.settings.events.is_foreign(event.domain):
            return "foreign_event"
        return None if self.settings.events.meaning(event.type) in EVENT_TYPES else "unknown_event"
