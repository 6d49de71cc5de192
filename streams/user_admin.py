"""An operator's view of one user's value, and its erasure."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from rerank.exposure import HIDDEN, INTERACTED, SEEN, fingerprint
from rerank.hashing import key
from rerank.rewards import reward_of
from rerank.state import User
from schemas.settings import Settings
from streams import user_values
from streams.errors import UserError
from streams.user_values import NewerFormat, Unreadable, Value
from streams.users import Users, Write

_NEWER = "a later release wrote this user's value; run the command from that release"


async def inspect(settings: Settings, user_id: str, item_ids: Sequence[str]) -> dict[str, Any]:
    async with Users.open(settings, patient=False) as users:
        (stored,) = await users.read([users.key(user_id)])
    if stored is None:
        raise UserError(f"nothing is stored for {user_id!r} in the namespace {settings.namespace}")
    try:
        value = user_values.load(stored)
    except NewerFormat:
        raise UserError(_NEWER) from None
    except Unreadable:
        raise UserError("this user's value is unreadable; a worker will set it aside") from None
    user = value.user
    return {
        "user_id": user_id,
        "bytes": len(stored),
        "last_active": user.clock or None,
        "forgotten_at": value.forgotten_at or None,
        "seen": len(user.seen) // SEEN.itemsize,
        "hidden": len(user.hidden) // HIDDEN.itemsize,
        "clicks": len(user.clicked_keys()),
        "visit": {"items": user.visit_items, "opened": user.visit_opened, "usual": user.usual_visit / 10},
        "feeds_kept": len(user.pages),
        "records_pending": len(value.pending),
        "days": msgspec.to_builtins([reward_of(user_id, tally) for tally in user.tallies], str_keys=True),
        "items": {item_id: _relation(user, key(item_id)) for item_id in item_ids},
    }


async def forget(settings: Settings, user_id: str) -> bool:
    """Leaves a marker, since a plain deletion looks like a new user to a worker that holds old records."""
    async with Users.open(settings, patient=False) as users:
        name = users.key(user_id)
        while True:
            (stored,) = await users.read([name])
            before = Value()
            with suppress(Unreadable):
                try:
                    before = user_values.load(stored)
                except NewerFormat:
                    raise UserError(_NEWER) from None
            blank = User(reward_version=before.user.reward_version)
            # Uncommitted lists keep their picks, which name no item, so that a repeat is still identical.
            kept = [replace(one, tallies=None) for one in before.pending if not (one.page and one.page.copy)]
            marker = Value(before.revision, time.time_ns() // 1_000_000, kept, blank)
            ttl = user_values.ttl_seconds(blank, settings.memory)
            if not await users.write([Write(name, stored, user_values.dump(marker), ttl)]):
                await users.persist(lambda: users.redis.delete(users.aside_key(name)))
                return stored is not None


def _relation(user: User, item_key: int) -> dict[str, Any]:
    seen, hidden = np.frombuffer(user.seen, SEEN), np.frombuffer(user.hidden, HIDDEN)
    item = fingerprint(np.uint64(item_key))
    marks = seen["marks"][seen["item"] == item].tolist()
    return {
        "seen": bool(marks),
        "showings_since_click": sum(mark % INTERACTED for mark in marks),
        "clicked": item_key in user.clicked_keys().tolist(),
        "hidden": item in hidden["item"].tolist(),
    }
