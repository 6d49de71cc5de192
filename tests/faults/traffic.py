"""Seeded traffic whose right outcome is known without running any ranking code."""

import itertools
import random
import time
from collections import Counter, defaultdict
from typing import NamedTuple

import orjson

DAY = 86_400_000
START = (time.time_ns() // 10**6 // DAY - 10) * DAY
ITEMS = 2000
K = 3
PAGES = 8
POOL = K * PAGES
HOT_USER = "hot"
BAD_VALUES = [
    (b'{"request_id": "%d", "user_id": "u", "item_id"', "invalid_json"),
    (b'{"request_id": "%d\xff"}', "invalid_utf8"),
    (b'{"request_id": [%d], "user_id": []}', "invalid_field"),
]


class Input(NamedTuple):
    kind: str
    key: bytes | None
    value: bytes
    ts: int


def catalog():
    return [
        orjson.dumps({"item_id": f"i{n}", "category": [f"c{n % 5}", f"c{n % 13}"], "author": f"a{n % 7}"})
        for n in range(ITEMS)
    ]


def pool(first):
    """The candidates of a list, as ids and scores."""
    return {f"i{(first + n) % ITEMS}": (n * 7 + first) % POOL / 32 for n in range(POOL)}


def list_value(request_id, user_id, ts, first, **fields):
    candidates = [{"item_id": item, "score": score} for item, score in pool(first).items()]
    return orjson.dumps(
        {"request_id": request_id, "user_id": user_id, "ts": ts, "k": K, "candidates": candidates} | fields
    )


class Traffic:
    """Each user is sent one pool of 24 items eight times, so the eight pages of three must share no item.

    `lists`, `totals` and `bad` record what has been drawn so far.
    """

    def __init__(self, seed, hot_share=0.05, step_ms=200, users_at_once=100):
        self.lists = {}
        self.totals = defaultdict(Counter)
        self.bad = {}
        self.drawn = 0
        self._random = random.Random(seed)
        self._hot_share = hot_share
        self._step_ms = step_ms
        self._numbers = itertools.count()
        self._visits = [self._visit() for _ in range(users_at_once)]

    def take(self, count):
        return [self._next() for _ in range(count)]

    def anonymous(self):
        return self.list_for(None, self._now(), self._random.randrange(ITEMS))

    def _now(self):
        return START + self.drawn * self._step_ms

    def _next(self):
        self.drawn += 1
        draw = self._random
        if draw.random() < self._hot_share:
            make = self.list_for if draw.random() < 0.4 else self._event
            return make(HOT_USER, self._now(), draw.randrange(ITEMS))
        if draw.random() < 0.01:
            return self.anonymous()
        if draw.random() < 0.01:
            template, cause = draw.choice(BAD_VALUES)
            self.bad[value := template % next(self._numbers)] = cause
            return Input(draw.choice(["candidates", "events"]), None, value, self._now())
        slot = draw.randrange(len(self._visits))
        while not (record := next(self._visits[slot], None)):
            self._visits[slot] = self._visit()
        return record

    def _visit(self):
        user, first = f"u{next(self._numbers)}", self._random.randrange(ITEMS)
        times = itertools.count(self._now(), 3000)
        for _ in range(PAGES):
            for make in [self.list_for] + [self._event] * self._random.randrange(4):
                yield (record := make(user, next(times), first))
                if self._random.random() < 0.04 and (make == self.list_for or b"event_id" in record.value):
                    yield record  # The producer's retry.

    def list_for(self, user, ts, first):
        request_id = f"r{next(self._numbers)}"
        self.lists[request_id] = (user, first)
        if user:
            self.totals[user, ts // DAY].update(lists=1, impressions=K)
        return Input("candidates", user and user.encode(), list_value(request_id, user, ts, first), ts)

    def _event(self, user, ts, first):
        name, total = self._random.choice(
            [("click", "clicks"), ("click", "clicks"), ("like", "interactions")]
        )
        self.totals[user, ts // DAY][total] += 1
        event = {"user_id": user, "type": name, "ts": ts}
        if self._random.random() < 0.5:  # The others have only their offset to be recognised by.
            event["event_id"] = f"e{next(self._numbers)}"
        item = (
            f"i{(first + POOL + self._random.randrange(50)) % ITEMS}"  # Outside the pool: it counts as seen.
        )
        return Input("events", user.encode(), orjson.dumps(event | {"item_id": item}), ts)
