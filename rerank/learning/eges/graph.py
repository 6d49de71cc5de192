"""Sessions make a weighted item graph, and random walks over it make the training text."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Nodes = NDArray[np.int32]


class Behaviour(NamedTuple):
    """One entry an event, in any order. Users and items are numbered from 0, times are milliseconds."""

    users: NDArray[np.int64]
    items: NDArray[np.int64]
    times: NDArray[np.int64]


class Graph(NamedTuple):
    """Item i's links are `ends[starts[i]:starts[i + 1]]`. A link is listed as often as it was seen."""

    starts: NDArray[np.int64]
    ends: Nodes

    @property
    def linked(self) -> NDArray[np.int64]:
        return np.flatnonzero(np.diff(self.starts))


def session_links(behaviour: Behaviour, gap: int, reach: int) -> tuple[Nodes, Nodes]:
    """Pairs of items at most `reach` steps apart in a session, which ends at a pause longer than `gap`."""
    order = np.lexsort((behaviour.times, behaviour.users))
    users, items, times = (column[order] for column in behaviour)
    opens = np.ones(len(order), np.bool_)
    opens[1:] = (np.diff(users) != 0) | (np.diff(times) > gap)
    # A click and a like of one item are one step.
    moves = opens | (items != np.roll(items, 1))
    sessions, steps = np.cumsum(opens)[moves], items[moves].astype(np.int32)
    earlier, later = [], []
    for apart in range(1, reach + 1):
        linked = (sessions[:-apart] == sessions[apart:]) & (steps[:-apart] != steps[apart:])
        earlier.append(steps[:-apart][linked])
        later.append(steps[apart:][linked])
    return np.concatenate(earlier), np.concatenate(later)


def link_graph(earlier: Nodes, later: Nodes, size: int) -> Graph:
    """Links go both ways, so no walk meets a dead end."""
    sources, ends = np.concatenate([earlier, later]), np.concatenate([later, earlier])
    starts = np.concatenate([[0], np.cumsum(np.bincount(sources, minlength=size))])
    return Graph(starts, ends[np.argsort(sources, kind="stable")])


def random_walks(graph: Graph, count: int, length: int, random: np.random.Generator) -> Nodes:
    """One walk a row. Every linked item starts as many as any other, give or take one."""
    walks = np.empty((count, length), np.int32)
    walks[:, 0] = here = random.permutation(np.resize(random.permutation(graph.linked), count))
    for step in range(1, length):
        walks[:, step] = here = graph.ends[random.integers(graph.starts[here], graph.starts[here + 1])]
    return walks
