"""The one engine. The worker, `replay`, `report` and the simulator only feed it."""

import zlib

import msgspec
import numpy as np
from msgspec import Struct

from rerank import repeats
from rerank.days import event_time
from rerank.explain import explain
from rerank.exposure import (
    INTERACTED,
    Indices,
    kind_seen,
    restore_outline,
    with_hidden,
    with_seen,
    with_shown,
)
from rerank.hashing import key, keys
from rerank.items import Rows
from rerank.profiles import Profile
from rerank.ranking import Ranked, keys_of, rank
from rerank.rewards import Ledger, count_click, count_interaction
from rerank.slate import Keys, gather
from rerank.state import DAY, Page, Tally, User
from rerank.tuning.schedule import UNTUNED, Treatment
from rerank.world import World
from schemas.messages import BareRequest, Event, Feed, Request
from schemas.settings import DEFAULT_PROFILE

_ONLY_ROW: Indices = np.zeros(1, np.int64)
_OFFERED = 64


class Outcome(Struct):
    feed: Feed | None = None
    page: Page | None = None
    tallies: list[Tally] = []
    """Those that changed."""
    ranked: Ranked | None = None
    repeated: bool = False


def step(world: World, user: User, message: Request | Event, record_timestamp: int) -> Outcome:
    """Apply one message to its user. For a request with no user, `user` holds only that request's page."""
    now = event_time(message.ts, record_timestamp)
    user.advance(now, world.memory)
    if isinstance(message, Request):
        return _serve(world, user, message, now)
    return _observe(world, user, message, now)


def _serve(world: World, user: User, request: Request, now: int) -> Outcome:
    item_keys = keys_of(request.candidates or [])
    request_key, digest = key(request.request_id), zlib.crc32(item_keys.data)
    if page := repeats.earlier_page(user, request_key, digest, now, world.memory):
        return Outcome(repeats.render(request, page), page, repeated=True)

    profile = world.profile_for(request)
    ledger = _ledger(world, user, now)
    tally = ledger.for_profile(profile.name)
    ranked = rank(world, user, request, item_keys, profile, _treatment(world, profile, request, tally), now)

    name = None if profile.name == DEFAULT_PROFILE else profile.name
    page = Page(request_key, now, digest, world.hash_of(profile), name, tally.generation, tally.arm)
    explanation = msgspec.json.encode(explain(ranked, world.catalog, now)) if request.explain else b""
    feed = repeats.fill(page, request, ranked, explanation)
    repeats.keep_page(user, page, now, world.memory)
    if request.user_id is None:
        user.tallies = []
        return Outcome(feed, page, ranked=ranked)
    tally.lists += 1
    if world.memory.seen_on == "served":
        _show(world, user, tally, ranked.slate.rows, ranked.picks + ranked.history)
    elif user.offered or not isinstance(request, BareRequest):
        picks, limit = ranked.picks + ranked.history, max(_OFFERED, ranked.k)
        user.offered = with_shown(user.offered, ranked.slate.rows, picks, limit).tobytes()
    return Outcome(feed, page, ledger.changed, ranked)


def _observe(world: World, user: User, event: Event, now: int) -> Outcome:
    memory, meaning = world.memory, world.settings.events.meaning(event.type)
    if event.event_id is not None and repeats.is_repeated_event(user, event.event_id, now, memory):
        return Outcome(repeated=True)
    ledger = _ledger(world, user, now)
    profile = event.request_id and repeats.profile_of(user, event.request_id)
    tally = ledger.for_profile(profile) if profile else ledger.for_latest()
    item_key = keys([event.item_id])
    if meaning == "hide":
        user.hidden = with_hidden(user.hidden, int(item_key[0]), user.clock // DAY, memory.hidden_items)
    elif meaning != "impression":
        rows = _as_served(world, user, item_key)
        kind = kind_seen(user.seen, rows)
        if meaning == "click":
            count_click(tally, now, event.item_id, kind)
            user.clicks = (user.clicks + item_key.tobytes())[-8 * memory.clicks :]
            user.visit_opened |= user.is_this_visit(now)
        else:
            count_interaction(tally, kind)
        mark = 0 if meaning == "click" else INTERACTED
        user.seen = with_seen(user.seen, rows, _ONLY_ROW, mark, memory.seen_items).tobytes()
    elif memory.seen_on == "impression":
        _show(world, user, tally, _as_served(world, user, item_key), _ONLY_ROW)
    return Outcome(tallies=ledger.changed)


def _as_served(world: World, user: User, item_key: Keys) -> Rows:
    rows = gather(world.catalog, item_key).rows
    if user.offered:
        restore_outline(user.offered, rows, world.catalog.kind_depth)
    return rows


def _ledger(world: World, user: User, now: int) -> Ledger:
    return Ledger(user, now, world.calendar, world.settings.days.lateness_days)


def _treatment(world: World, profile: Profile, request: Request, tally: Tally) -> Treatment:
    """A user's first list of the day fixes the arm for all of it."""
    if not profile.tuned or request.user_id is None:
        return UNTUNED
    if not tally.lists and (assigned := world.schedule.assign(profile.name, request.user_id, tally.day)):
        tally.generation, tally.arm = assigned
    if tally.generation is None or tally.arm is None:
        return UNTUNED
    return world.schedule.treatment(profile.name, tally.generation, tally.arm)


def _show(world: World, user: User, tally: Tally, rows: Rows, picks: Indices) -> None:
    user.seen = with_seen(user.seen, rows, picks, 1, world.memory.seen_items).tobytes()
    user.shown = with_shown(user.shown, rows, picks, world.span).tobytes()
    user.visit_items += len(picks)
    tally.impressions += len(picks)
