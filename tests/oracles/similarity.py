"""The blended similarity from the messages themselves, with sets and whole matrices."""

import math
from collections import Counter

import numpy as np

from rerank.hashing import key


def tree(path, other):
    shared = sum(path[:depth] == other[:depth] for depth in range(1, 5))
    return 1 if shared == 4 else 1 - 0.5**shared


def tags(ours, theirs):
    return len({*ours} & {*theirs}) / len({*ours, *theirs})


def attributes(ours, theirs):
    return len(ours.items() & theirs.items()) / math.sqrt(len(ours) * len(theirs))


def embedding(ours, theirs):
    return (1 + np.dot(ours, theirs) / math.hypot(*ours) / math.hypot(*theirs)) / 2


MEASURES = {
    "tree": ("category", tree),
    "tags": ("tags", tags),
    "attributes": ("attributes", attributes),
    "author": ("author", str.__eq__),
    "embedding": ("embedding", embedding),
}


def blended_matrix(items, eligible, weights):
    """The matrix, which items have nothing to be compared by, and `overlap(window size)` for each item."""
    sizes = Counter(len(items[row].embedding) for row in eligible if items[row].embedding)
    size = max(sizes, key=lambda size: (sizes[size], size), default=0)
    total, weight_in_all, bare = np.zeros((len(items),) * 2), 0, np.ones(len(items), bool)
    unknowns = []
    for name, weight in weights.items():
        field, measure = MEASURES[name]
        values = [getattr(item, field) for item in items]
        has = np.array([bool(value) and (name != "embedding" or len(value) == size) for value in values])
        holders = sorted((row for row in eligible if has[row]), key=lambda row: key(items[row].item_id))
        if holders and weight:
            known = np.zeros_like(total)
            known[np.ix_(has, has)] = [
                [measure(values[i], values[j]) for j in np.flatnonzero(has)] for i in np.flatnonzero(has)
            ]
            stand_ins = np.diag(has.astype(float))
            stand_ins[np.ix_(~has, holders[:8])] = 1 / len(holders[:8])
            total += weight * len(holders) * stand_ins @ known @ stand_ins.T
            weight_in_all += weight * len(holders)
            bare &= ~has
            panel = known[np.ix_(holders[:8], holders[:8])]
            pairs = panel[np.triu_indices(len(panel), 1)] if len(panel) > 1 else np.zeros(1)
            rate = min(pairs.var() / max(1 - pairs.mean(), 1e-3) ** 2, 1)
            unknowns.append((weight * len(holders) * (1 - panel.mean()) * ~has, rate))
    scales = ~bare * math.sqrt(0.999 / (weight_in_all or 1))
    matrix = total * np.outer(scales, scales)
    np.fill_diagonal(matrix, 1)
    return (
        matrix,
        bare,
        lambda size: scales**2 * sum(part * (1 - (1 - rate) ** size) for part, rate in unknowns),
    )
