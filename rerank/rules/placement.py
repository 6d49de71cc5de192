"""Rules about places, as a mask of violations for each candidate. Bit 0 is the first to give way."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerank.items import Rows, Words
from rerank.jit import kernel
from rerank.loops import inlined, inner
from rerank.rules.selectors import AUTHOR, CATEGORY, CLAUSE, ITEM, TYPE, Selectors, match

PLACE_RULE = np.dtype(
    [
        ("selector", np.int64),
        ("bit", np.int64),
        ("place", np.int64),  # from 0 for a pin; -1 for a limit, which has the fields below
        ("per", np.int64),  # CATEGORY, AUTHOR or TYPE; ITEM counts all that match together
        ("level", np.int64),
        ("at_most", np.int64),
        ("within", np.int64),
    ]
)


class Placement(NamedTuple):
    rules: NDArray[Any]  # a pin has an entry for each of its places, in order
    clauses: NDArray[Any]
    values: NDArray[np.uint64]


NO_PLACEMENT = Placement(np.zeros(0, PLACE_RULE), np.zeros(0, CLAUSE), np.zeros(0, np.uint64))


class Board(NamedTuple):
    rules: NDArray[Any]
    groups: NDArray[np.uint32]  # per rule and row: what the row counts as, or 0 if the rule ignores it
    crowds: NDArray[np.int32]  # per rule and candidate: how many of its group the last places hold
    violations: NDArray[np.uint32]  # per candidate: what it would break in the place being filled
    broken: NDArray[np.uint32]  # per place: what its pick broke


@kernel(no_cpython_wrapper=True)
def set_board(placement: Placement, rows: Rows, words: Words, history: int, k: int) -> Board:
    rules, candidates = placement.rules, len(rows) - history
    board = Board(
        rules,
        np.empty((len(rules), len(rows)), np.uint32),
        np.zeros((len(rules), candidates), np.int32),
        np.zeros(candidates, np.uint32),
        np.empty(k, np.uint32),
    )
    _sort_into_groups(board, placement, rows, words, history, np.empty(len(rows), np.bool_))
    return board


@inner
def _sort_into_groups(
    board: Board, placement: Placement, rows: Rows, words: Words, history: int, matched: NDArray[np.bool_]
) -> None:
    for index in range(len(board.rules)):
        rule, groups = board.rules[index], board.groups[index]
        match(Selectors(placement.clauses, placement.values), rule["selector"], rows, words, matched)
        for row in range(len(rows)):
            groups[row] = group_of(rows[row], rule["per"], rule["level"]) * matched[row]
        for row in range(max(history - rule["within"] + 1, 0), history):
            _count(board, index, history, row, 1)


@inlined
def group_of(item: Any, per: int, level: int) -> int:
    if per == CATEGORY:
        group = item["path"][0]
        for deeper in range(1, level):
            group = item["path"][deeper] if item["path"][deeper] else group
        return group  # type: ignore[no-any-return]
    return item["author"] if per == AUTHOR else item["type"] if per == TYPE else per == ITEM


@inlined
def _count(board: Board, index: int, history: int, row: int, change: int) -> None:
    group, groups, crowds = board.groups[index, row], board.groups[index][history:], board.crowds[index]
    if group:
        for candidate in range(len(groups)):
            crowds[candidate] += np.int32(change if groups[candidate] == group else 0)


@inner
def mark_violations(
    board: Board, tiers: NDArray[np.int8], queue: NDArray[np.int64], history: int, place: int, k: int
) -> None:
    """Call it for each place in turn, with the earlier picks at the front of the queue."""
    violations = board.violations
    for candidate in range(len(violations) if len(board.rules) else 0):
        violations[candidate] = 0
    for index in range(len(board.rules)):
        rule = board.rules[index]
        bit, groups, crowds = np.uint32(1 << rule["bit"]), board.groups[index][history:], board.crowds[index]
        if rule["place"] < 0:
            if place:
                _count(board, index, history, history + queue[place - 1], 1)
                leaving = place - rule["within"]
                if history + leaving >= 0:
                    _count(board, index, history, history + (queue[leaving] if leaving >= 0 else leaving), -1)
            at_most = np.int32(rule["at_most"])
            for candidate in range(len(violations)):
                violations[candidate] |= bit if crowds[candidate] >= at_most else np.uint32(0)
        elif rule["place"] == place or _must_save(board, index, tiers, queue, history, place, k):
            due = rule["place"] == place
            for candidate in range(len(violations)):
                violations[candidate] |= bit if (groups[candidate] != 0) != due else np.uint32(0)


@inlined
def _must_save(
    board: Board,
    index: int,
    tiers: NDArray[np.int8],
    queue: NDArray[np.int64],
    history: int,
    place: int,
    k: int,
) -> bool:
    """Whether a pin needs every match that is left for its places to come. Its next entry answers."""
    rules, tier = board.rules, tiers[queue[place]]
    if rules[index]["place"] < place:
        return False
    if index and rules[index - 1]["bit"] == rules[index]["bit"] and rules[index - 1]["place"] >= place:
        return False
    needed = 0
    for later in rules[index:]:
        if later["bit"] == rules[index]["bit"] and later["place"] < k:
            needed += tiers[queue[later["place"]]] == tier
    if not needed:
        return False
    for candidate in queue[place:]:
        if tiers[candidate] != tier or needed < 0:
            break
        needed -= board.groups[index, history + candidate]
    return needed >= 0
