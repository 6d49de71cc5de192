"""The blended similarity between described items, some of which lack some fields.

An item that lacks a field is given the mean of a panel of candidates that have it. That is a point in
the field's own feature space, so the blend stays positive semidefinite. But a mean is unlike any one value,
which would pass for novelty, so selection also charges the item the overlap that its true value is
expected to have with the window.
"""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.diversity.components import (
    ATTRIBUTES,
    AUTHOR,
    COMPONENTS,
    EMBEDDING,
    TAGS,
    TREE,
    equal_attributes,
    jaccard,
    same_author,
    shared_path,
)
from rerank.items import Rows, Words, embedding_start
from rerank.jit import kernel
from rerank.lanes import LANES, Lanes, gather, lane, load, repeat, where, with_lane
from rerank.loops import any_true, dots, inlined, inner, larger

PANEL = LANES


class Features(NamedTuple):
    rows: Rows
    words: Words
    floats: NDArray[np.float32]
    dimensions: int
    starts: NDArray[np.int64]  # per row: of its embedding, or 0
    weights: NDArray[np.float64]  # they sum to 1, or are all 0
    lacking: NDArray[np.uint8]  # per row: a bit for each weighted component that it lacks
    described: NDArray[np.uint8]  # per row: whether it has any weighted component
    panels: NDArray[np.int64]  # per component: rows, then -1
    means: NDArray[np.float64]  # a row's mean similarity to each panel, or -1 until needed; last, the panel's
    overlaps: NDArray[np.float64]  # per component: the share of a value's novelty that one other uses up


@kernel(no_cpython_wrapper=True)
def features_of(
    rows: Rows, words: Words, history: int, tiers: NDArray[np.int8], blend: NDArray[np.float64]
) -> Features:
    features = Features(
        rows,
        words,
        words.view(np.float32),
        _commonest_size(rows[history:], tiers) if blend[EMBEDDING] else 0,
        np.empty(len(rows), np.int64),
        np.empty(COMPONENTS),
        np.empty(len(rows), np.uint8),
        np.empty(len(rows), np.uint8),
        np.empty((COMPONENTS, PANEL), np.int64),
        np.empty((len(rows) + 1, COMPONENTS)),
        np.empty(COMPONENTS),
    )
    _weigh(features, history, tiers, blend)
    _fill_gaps(features, history, tiers)
    return features


@inlined
def blended(features: Features, rows: Lanes, other: int) -> Lanes:
    lacking, total = gather(features.lacking, rows) | features.lacking[other], repeat(0.0)
    for component in range(COMPONENTS):
        weight = features.weights[component]
        if weight:
            alike = _compare(features, component, rows, other)
            total = where(lacking & (1 << component) == 0, total + weight * alike, total)
    if any_true(lacking != 0) and features.described[other]:
        for index in range(LANES):
            row = lane(rows, index)
            if lane(lacking, index) and features.described[row]:
                total = with_lane(total, lane(total, index) + _imputed(features, row, other), index)
    return total


@inlined
def expected_overlap(features: Features, rows: Lanes, members: int) -> Lanes:
    """How much of each row's unknown fields a window of so many members is expected to explain."""
    lacking, total = gather(features.lacking, rows), repeat(0.0)
    if any_true(lacking != 0):
        lacking = where(gather(features.described, rows) != 0, lacking, 0)
        for component in range(COMPONENTS):
            unknown = lacking & (1 << component) != 0
            if any_true(unknown):
                novelty = features.weights[component] * (1 - features.means[-1, component])
                explained = novelty * (1 - (1 - features.overlaps[component]) ** members)
                total = where(unknown, total + explained, total)
    return total


@inlined
def _compare(features: Features, component: int, rows: Lanes, other: int) -> Lanes:
    """Any number where either item lacks the field."""
    items, item = features.rows, features.rows[other]
    if component == TREE:
        return shared_path(items, rows, item)
    if component == TAGS:
        return jaccard(items, features.words, rows, item)
    if component == ATTRIBUTES:
        return equal_attributes(items, features.words, rows, item)
    if component == AUTHOR:
        return same_author(items, rows, item)
    ours, theirs = gather(features.starts, rows), repeat(features.starts[other])
    return (1 + dots(features.floats, ours, theirs, features.dimensions)) * 0.5


@inlined
def _imputed(features: Features, row: int, other: int) -> float:
    total = 0.0
    for component in range(COMPONENTS):
        ours, theirs = features.lacking[row] >> component & 1, features.lacking[other] >> component & 1
        if ours or theirs:
            known = len(features.rows) if ours and theirs else other if ours else row
            if features.means[known, component] < 0:
                features.means[known, component] = _mean_to_panel(features, component, known)
            total += features.weights[component] * features.means[known, component]
    return total


@inlined
def _mean_to_panel(features: Features, component: int, row: int) -> float:
    alike, total, count = _to_panel(features, component, row), 0.0, 0
    for seat, member in enumerate(features.panels[component]):
        if member >= 0:
            total, count = total + lane(alike, seat), count + 1
    return total / count


@inner
def _to_panel(features: Features, component: int, row: int) -> Lanes:
    return _compare(features, component, larger(load(features.panels[component], 0), repeat(0)), row)


@kernel(no_cpython_wrapper=True)
def _commonest_size(candidates: Rows, tiers: NDArray[np.int8]) -> int:
    """Of the eligible candidates' embeddings; the larger of two that are as common."""
    smallest, largest = sys.maxsize, 0
    for i in range(len(candidates)):
        size: Any = np.int64(candidates[i]["dimensions"])
        smallest, largest = min(smallest, size or sys.maxsize), max(largest, size)
    if smallest >= largest:  # one size, or none
        return largest
    counts = np.zeros(largest + 1, np.int32)
    commonest = 0
    for i in range(len(candidates)):
        size = np.int64(candidates[i]["dimensions"])
        if size and tiers[i] >= 0:
            counts[size] += 1
            if (counts[size], size) > (counts[commonest], commonest):
                commonest = size
    return commonest


@inner
def _weigh(features: Features, history: int, tiers: NDArray[np.int8], blend: NDArray[np.float64]) -> None:
    """Each weight counts in proportion to the eligible candidates that have its field."""
    for row in range(len(features.rows)):
        item = features.rows[row]
        embedded = 0 < item["dimensions"] == features.dimensions
        features.starts[row] = embedding_start(item) if embedded else 0
        features.lacking[row] = (
            (item["path"][0] == 0) << TREE
            | (item["tags"] == 0) << TAGS
            | (item["attributes"] == 0) << ATTRIBUTES
            | (item["author"] == 0) << AUTHOR
            | (not embedded) << EMBEDDING
        )
    lacking, total, weighted = features.lacking[history:], 0.0, 0
    for component in range(COMPONENTS):
        having = 0
        for i in range(len(tiers)):
            having += (tiers[i] >= 0) & (lacking[i] >> component & 1 == 0)
        features.weights[component] = blend[component] * having
        total += features.weights[component]
        weighted |= (features.weights[component] > 0) << component
    for component in range(COMPONENTS):
        features.weights[component] /= total if total else 1.0
    for row in range(len(features.rows)):
        features.lacking[row] &= weighted
        features.described[row] = features.lacking[row] != weighted


@inner
def _fill_gaps(features: Features, history: int, tiers: NDArray[np.int8]) -> None:
    gaps = 0
    for row in range(len(features.rows)):
        gaps |= features.lacking[row] if features.described[row] else 0
    for component in range(COMPONENTS):
        if gaps >> component & 1:
            for row in range(len(features.rows)):
                features.means[row, component] = -1.0
            panel, size = features.panels[component], _choose_panel(features, component, history, tiers)
            total = squares = 0.0
            for seat in range(size):
                to_panel = _to_panel(features, component, panel[seat])
                for other in range(seat):
                    alike = lane(to_panel, other)
                    total, squares = total + alike, squares + alike * alike
            pairs = max(size * (size - 1) // 2, 1)
            mean = total / pairs
            features.means[-1, component] = (size + 2 * total) / size**2
            features.overlaps[component] = min(
                max(squares / pairs - mean**2, 0) / max(1 - mean, 1e-3) ** 2, 1
            )


@inlined
def _choose_panel(features: Features, component: int, history: int, tiers: NDArray[np.int8]) -> int:
    """The lowest keys: as good as a random sample, and the same in whatever order the list comes."""
    panel, rows, size = features.panels[component], features.rows, 0
    for seat in range(PANEL):
        panel[seat] = -1
    for row in range(history, len(rows)):
        if tiers[row - history] >= 0 and not features.lacking[row] >> component & 1:
            seat = size
            while seat and rows[panel[seat - 1]]["key"] > rows[row]["key"]:
                if seat < PANEL:
                    panel[seat] = panel[seat - 1]
                seat -= 1
            if seat < PANEL:
                panel[seat] = row
            size = min(size + 1, PANEL)
    return size
