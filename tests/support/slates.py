"""Random described items, and selection over them."""

import numpy as np

from rerank.diversity.slate import METHODS, blend_of, diversify
from rerank.items import describe
from rerank.rules.placement import NO_PLACEMENT
from schemas.messages import Item

WEIGHTS = {"tree": 1.0, "tags": 0.5, "attributes": 0.3, "author": 0.4, "embedding": 1.2}


def random_items(random, count, missing=0.0, dimensions=21):
    """Few values to a field, so that items often share them. Each field is left out with chance `missing`."""

    def some(values, most):
        return random.choice(values, random.integers(1, most + 1), replace=False).tolist()

    items = []
    for number in range(count):
        fields = {
            "type": f"type{random.integers(3)}",
            "category": [f"c{random.integers(3)}" for _ in range(random.integers(1, 5))],
            "tags": [f"t{tag}" for tag in some(24, random.choice([3, 19]))],
            "attributes": {name: int(random.integers(2)) for name in some(["city", "size", "new"], 3)},
            "author": f"a{random.integers(5)}",
            "embedding": random.normal(0.3, 1, dimensions).tolist(),
        }
        kept = {name: value for name, value in fields.items() if random.random() >= missing}
        items.append(Item(item_id=f"item{number}", **kept))
    return items


def select(
    items,
    scores,
    k,
    *,
    tiers=None,
    method="dpp",
    theta=0.6,
    window=8,
    weights=WEIGHTS,
    placement=NO_PLACEMENT,
):
    """The items that have no score are the history."""
    scores = np.array(scores, np.float64)
    tiers = np.zeros(len(scores), np.int8) if tiers is None else np.array(tiers, np.int8)
    history, blend = len(items) - len(scores), blend_of(**weights)
    return diversify(
        describe(items), history, scores, tiers, k, METHODS[method], theta, window, blend, placement
    )
