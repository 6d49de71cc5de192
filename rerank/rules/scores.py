"""Rules that judge each candidate alone: blocks, boosts and age decay."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rerank.items import Rows, Words
from rerank.jit import kernel
from rerank.rules.selectors import Selectors, match

SCORE_RULE = np.dtype([("selector", np.int64), ("by", np.float64), ("half_life", np.float64)])
"""A boost has no half-life; a decay has one, in milliseconds."""


@kernel
def block_matches(
    rows: Rows,
    words: Words,
    tiers: NDArray[np.int8],
    blocks: int,
    clauses: NDArray[Any],
    values: NDArray[np.uint64],
) -> int:
    """The blocks are the first selectors, and the candidates the last rows."""
    candidates, matched = rows[len(rows) - len(tiers) :], np.empty(len(tiers), np.bool_)
    blocked = 0
    for selector in range(blocks):
        match(Selectors(clauses, values), selector, candidates, words, matched)
        for i in range(len(tiers)):
            if matched[i] and tiers[i] >= 0:
                tiers[i] = -1
                blocked += 1
    return blocked


@kernel
def add_terms(
    rows: Rows,
    words: Words,
    scores: NDArray[np.float64],
    now: int,
    rules: NDArray[Any],
    clauses: NDArray[Any],
    values: NDArray[np.uint64],
) -> None:
    candidates, matched = rows[len(rows) - len(scores) :], np.empty(len(scores), np.bool_)
    for rule in rules:
        match(Selectors(clauses, values), rule["selector"], candidates, words, matched)
        undated_term = rule["by"]
        if rule["half_life"]:
            total, dated = 0.0, 0
            for i in range(len(scores)):
                if matched[i] and candidates[i]["published"]:
                    age = max(now - candidates[i]["published"], 0)
                    term = rule["by"] * (math.exp2(-age / rule["half_life"]) - 1)
                    scores[i] += term
                    total, dated, matched[i] = total + term, dated + 1, False
            # Leaving the date out must not make an item look new.
            undated_term = total / max(dated, 1)
        for i in range(len(scores)):
            scores[i] += undated_term * matched[i]
