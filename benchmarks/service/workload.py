"""Generated catalogs, users and traffic for the benchmarks of the running service."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import orjson

from rerank.hashing import path_token
from rerank.inprocess import Engine
from rerank.items import kind_code
from schemas.generations import PARAMS_FORMAT, Arm, Generation, KindRates, Weights
from schemas.settings import Settings
from streams import user_values

DIMENSIONS = 64
TOP_CATEGORIES = 20
HISTORY = 128
_DISTINCT_HISTORIES = 500

Message = tuple[str, bytes, bytes]
"""The kind of topic, the key and the value."""


@dataclass(frozen=True)
class Workload:
    lists: int = 30_000
    candidates: int = 100
    k: int = 20
    items: int = 100_000
    users: int = 50_000
    events_per_list: int = 0
    inline: bool = False
    seed: int = 1

    @cached_property
    def embeddings(self) -> np.ndarray:
        """Clustered by category, as learnt ones are."""
        random = np.random.default_rng(self.seed)
        centres = random.standard_normal((1000, DIMENSIONS), np.float32)
        noise = random.standard_normal((self.items, DIMENSIONS), np.float32)
        return (centres[np.arange(self.items) % 1000] + noise).round(3)

    def item(self, number: int) -> dict[str, Any]:
        leaf = number % 1000
        return {
            "item_id": f"item-{number}",
            "type": ("video", "post", "listing")[number % 3],
            "category": [f"top-{leaf % TOP_CATEGORIES}", f"middle-{leaf % 200}", f"leaf-{leaf}"],
            "tags": [f"tag-{number * prime % 499}" for prime in (3, 7, 31, 101)],
            "author": f"author-{number * 7919 % 5003}",
            "embedding": self.embeddings[number],
        }

    def catalog(self) -> Iterator[Message]:
        for number in range(self.items):
            yield "items", b"item-%d" % number, _json(self.item(number))

    def request(self, random: np.random.Generator, name: str, user: str, ts: int) -> dict[str, Any]:
        numbers = random.choice(self.items, self.candidates, replace=False).tolist()
        scores = random.beta(2, 12, self.candidates).round(5).tolist()
        describe = self.item if self.inline else lambda number: {"item_id": f"item-{number}"}
        candidates = [describe(n) | {"score": score} for n, score in zip(numbers, scores, strict=True)]
        return {"request_id": name, "user_id": user, "ts": ts, "k": self.k, "candidates": candidates}

    def traffic(self) -> Iterator[Message]:
        random = np.random.default_rng(self.seed + 1)
        for number in range(self.lists):
            yield from self._list_and_events(random, number, f"user-{random.integers(self.users)}")

    def page_for_each(self, users: int, page: int, hours_ago: float = 0) -> Iterator[Message]:
        random = np.random.default_rng([self.seed, page])
        for user in range(users):
            yield from self._list_and_events(random, page * users + user, f"user-{user}", hours_ago)

    def _list_and_events(
        self, random: np.random.Generator, number: int, user: str, hours_ago: float = 0
    ) -> Iterator[Message]:
        now = int((time.time() - 3600 * hours_ago) * 1000)
        request = self.request(random, f"request-{number}", user, now)
        yield "candidates", user.encode(), _json(request)
        for place, candidate in enumerate(request["candidates"][: self.events_per_list]):
            event = {"event_id": f"event-{number}-{place}", "user_id": user, "ts": now}
            kind = "like" if place % 5 == 4 else "click"
            yield "events", user.encode(), _json(event | {"item_id": candidate["item_id"], "type": kind})

    def histories(self, settings: Settings) -> list[bytes]:
        """Stored values of users who, an hour ago, filled their memory of seen items and of clicks."""
        random, engine = np.random.default_rng(self.seed + 2), Engine(settings)
        shown = Workload(items=min(self.items, 20_000), seed=self.seed)
        engine.add_items(value for _, _, value in shown.catalog())
        start = int(time.time() * 1000) - 2 * 3_600_000
        for user in map(str, range(_DISTINCT_HISTORIES)):
            for page in range(7):
                ts = start + page * 8 * 60_000
                feed = engine.rank(shown.request(random, f"{user}-{page}", user, ts))
                for entry in feed["items"][:3]:
                    click = {"user_id": user, "item_id": entry["item_id"], "type": "click", "ts": ts + 5000}
                    engine.observe(click | {"event_id": f"{page}-{entry['rank']}"})
        return [user_values.dump(user_values.Value(user=user)) for user in engine.users.values()]


def generation() -> Generation:
    """As a tuner publishes it, so that arms and learnt tables are part of the cost."""
    arms = [Arm(0.1)] + [Arm(0.1, Weights(0.2, 0.3, 0.3, 0.2, 0.56 + 0.01 * arm)) for arm in range(9)]
    kinds = [
        KindRates(kind_code(path_token([f"top-{top}"])), 0.001 * top, -0.001 * top, 0.01 + 0.001 * top)
        for top in range(TOP_CATEGORIES)
    ]
    return Generation(PARAMS_FORMAT, "default", 1, 0, arms, kinds)


def _json(message: dict[str, Any]) -> bytes:
    return orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY)
