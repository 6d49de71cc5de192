"""Whether items that lack a field reach feeds more or less often than their scores warrant. Simulated."""

import numpy as np

from benchmarks.paired import print_table
from rerank.diversity.slate import METHODS, blend_of, diversify
from rerank.items import Items, describe
from schemas.messages import Item
from schemas.settings.ranking import Diversity

FIELDS = "embedding", "category", "tags", "author"
CATALOG, LIST, K = 1500, 60, 10


def exposure_ratio(lacked: tuple[str, ...], share: float, categories: int, lists: int = 2000) -> float:
    """Places that such items get with the default settings, over those that score order gives them."""
    random, settings = np.random.default_rng(0), Diversity()
    centres, lacks = random.normal(0.5, 1, (categories, 32)), random.random(CATALOG) < share
    items = []
    for row, category in enumerate(random.integers(categories, size=CATALOG).tolist()):
        fields = {
            "embedding": random.normal(centres[category], 0.6).tolist(),
            "category": [category % 5, category],
            "tags": (4 * category + random.integers(8, size=3)).tolist(),
            "author": int(random.integers(60)),
        }
        items.append(
            Item(str(row), **{name: fields[name] for name in FIELDS if not lacks[row] or name not in lacked})
        )

    catalog, history, tiers = describe(items), settings.window, np.zeros(LIST, np.int8)
    how = METHODS[settings.method], settings.theta, settings.window, blend_of(**dict(settings.similarity))
    given = deserved = 0
    for _ in range(lists):
        rows, scores = random.choice(CATALOG, history + LIST, replace=False), random.normal(size=LIST)
        picks = diversify(Items(catalog.rows[rows], catalog.words), history, scores, tiers, K, *how)[0]
        given += lacks[rows[history + picks]].sum()
        deserved += lacks[rows[history + np.argsort(-scores)[:K]]].sum()
    return float(given / deserved)


def main() -> None:
    cases = [(share, categories) for share in (0.1, 0.5) for categories in (5, 20, 200)]
    lacking = {field: (field,) for field in FIELDS} | {"everything": FIELDS}
    rows = [
        [name, *(f"{exposure_ratio(fields, *case):.2f}" for case in cases)]
        for name, fields in lacking.items()
    ]
    title = "Places won, over those that score order gives"
    print_table(
        title, ["lacking", *(f"{share:.0%} of items, {count} categories" for share, count in cases)], rows
    )


if __name__ == "__main__":
    main()
