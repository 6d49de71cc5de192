"""Encode examples with the counts that stood before them, so that no label leaks into a feature."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rerank.learning.ranking.encoding import (
    CLICKED,
    ELSEWHERE,
    ENTRY,
    INTERACTED,
    SHOWN,
    Encoder,
    knots_of,
)
from rerank.learning.ranking.examples import NEVER, Examples
from rerank.learning.ranking.network import Fields, Inputs

STRETCHES = 24
"""Counts are renewed this many times. A served model's counts are stale too, so they are not kept fresher."""
MIN_SHOWN = 30
"""A rarer key has counts but no embedding of its own, which would only memorise its examples."""
MAX_EMBEDDINGS = 30_000
_ROWS_AT_ONCE = 8_192


def encode_in_time(examples: Examples, fitted: int, frozen: int) -> tuple[Encoder, Inputs]:
    """The inputs of every row, and an encoder that has counted them all.

    The first `fitted` rows choose the vocabulary. Rows from `frozen` on are encoded with the counts from
    before them all, as a deployed model would.
    """
    encoder = _empty_encoder(examples, fitted)
    times = examples.times
    counted_at = {
        SHOWN: np.where(examples.shown, times, NEVER),
        CLICKED: examples.outcomes[:, 0],
        INTERACTED: examples.outcomes[:, 1],
        ELSEWHERE: np.where(examples.shown, NEVER, times),
    }
    borders = np.unique(times[np.linspace(0, frozen, STRETCHES + 1).astype(int)])
    inputs: list[NDArray[np.generic]] = []
    for begin, end in pairwise([*borders, NEVER]):
        first, last = times.searchsorted([begin, end])
        for start in range(first, last, _ROWS_AT_ONCE):
            rows = slice(start, min(start + _ROWS_AT_ONCE, last))
            request, candidate, *others, _ = encoder.encode(examples.seen_at(rows))
            parts = [*request, *candidate, *others]
            inputs = inputs or [np.empty((len(times), *part.shape[1:]), part.dtype) for part in parts]
            for stored, part in zip(inputs, parts, strict=True):
                stored[rows] = part
        for column, when in counted_at.items():
            _count(encoder, examples, np.flatnonzero((begin <= when) & (when < end)), column)
        encoder.weigh_counts()
    request, candidate = Fields(*inputs[:2]), Fields(*inputs[2:4])
    return encoder, Inputs._make([request, candidate, *inputs[4:], examples.seen.likeness])


def _count(encoder: Encoder, examples: Examples, rows: NDArray[np.int64], column: int) -> None:
    for keys in (examples.seen.request, examples.seen.candidate):
        found = np.bincount(encoder.find(keys[rows]).ravel(), minlength=len(encoder.entries))
        encoder.entries["counts"][1:, column] += found[1:]
    encoder.totals[column] += len(rows)


def _empty_encoder(examples: Examples, fitted: int) -> Encoder:
    sides = examples.seen.request, examples.seen.candidate
    columns = [np.unique(column) for keys in sides for column in keys[:, 0].T]
    distinct = np.unique(np.concatenate([np.zeros(1, np.uint64), *columns]))
    entries = np.zeros(len(distinct), ENTRY)
    entries["key"] = distinct
    encoder = Encoder(entries, np.zeros(4, np.float32), knots_of(examples.seen_at(slice(fitted))))

    _count(encoder, examples, np.flatnonzero(examples.shown[:fitted]), SHOWN)
    shown = entries["counts"][:, SHOWN]
    common = np.argsort(-shown, kind="stable")[: min(np.count_nonzero(shown >= MIN_SHOWN), MAX_EMBEDDINGS)]
    entries["embedding"][common] = 1 + np.arange(len(common))
    entries["counts"] = encoder.totals[:] = 0
    return encoder
