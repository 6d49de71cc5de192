"""Random numbers that depend on what they are drawn for, not on how many were drawn before.

Two rankers therefore meet the same luck: a person who is shown an item on a given day draws the same
number under both, so most of the noise cancels when they are compared.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


class Purpose(IntEnum):
    """Keeps the draws of different decisions independent."""

    COME = 1
    VISIT = 2
    MOOD = 3
    OPEN = 4
    INTERACT = 5
    HIDE = 6
    GO_ON = 7
    RECALL = 8
    MISJUDGE = 9
    BROWSE = 10
    LISTING = 11
    WEATHER = 12


def uniform(seed: int, purpose: Purpose, *coordinates: int | Indices) -> Floats:
    """One number strictly between 0 and 1 for each broadcast combination of the coordinates."""
    state: NDArray[Any] = np.array([seed % 2**64], np.uint64)
    for coordinate in (purpose, *coordinates):
        # SplitMix64's step and finaliser. Arrays wrap around silently where scalars would warn.
        state = state + (np.atleast_1d(coordinate).astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
        state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
        state = (state ^ (state >> 27)) * 0x94D049BB133111EB
        state ^= state >> 31
    drawn: Floats = ((state >> 12) + 0.5) / 2.0**52
    return drawn


def noise(seed: int, purpose: Purpose, *coordinates: int | Indices) -> Floats:
    """Logistic noise with mean 0 and standard deviation 1."""
    drawn = uniform(seed, purpose, *coordinates)
    return np.log(drawn / (1 - drawn)) * (3**0.5 / np.pi)


def sigmoid(log_odds: Floats) -> Floats:
    chance: Floats = 1 / (1 + np.exp(-log_odds))
    return chance
