"""Gets the kernels ready before anyone is waiting for a feed."""

from typing import TYPE_CHECKING

from rerank.inprocess import Engine
from schemas.messages import Item
from schemas.settings import Settings

if TYPE_CHECKING:
    from rerank.learning.ranking.model import RankingModel


def warm_up(settings: Settings, model: "RankingModel | None" = None) -> None:
    """Compile, or load from the cache, every kernel that these settings can reach."""
    engine = Engine(settings, model)
    # The embedding is long enough to make the catalog grow.
    fields = {"category": ["a", "b"], "tags": ["c"], "attributes": {"d": "e"}, "embedding": [1.0] * 2048}
    engine.add_items([Item("known", author="f"), {"item_id": "gone", **fields}])
    engine.forget_item("gone")
    for hour, profile in enumerate([*engine.world.profiles] * 2, 500_000):
        pool = settings.profiles.get(profile, settings).rules.buckets.pool or 0
        for name, inline in (("bare", {}), ("inline", fields)):
            candidates = [{"item_id": "known", "score": 1}, {"item_id": "new", "score": 0, **inline}]
            candidates += [{"item_id": str(number), "score": 0} for number in range(pool)]
            request = {"request_id": name, "user_id": "u", "ts": hour * 3600, "candidates": candidates}
            engine.rank(request | {"profile": profile, "k": 2, "explain": bool(inline)})
        for kind in "impression", "click":
            engine.observe({"event_id": f"{kind}{hour}", "user_id": "u", "item_id": "known", "type": kind})
    engine.observe({"user_id": "u", "item_id": "known", "type": "hide"})
