"""What the weights truly do to a simulated crowd."""

from collections.abc import Callable
from math import exp, tanh

from rerank.tuning.sums import Floats

Lifts = tuple[float, float, float]
"""Of retention, clicks and interactions."""
Effect = Callable[[Floats], Lifts]
"""Of a move from the configured weights, in shares of each parameter's range."""

_INTERACTION, _NOVELTY, _THETA = 0, 3, 4


def nothing(move: Floats) -> Lifts:
    return 0.0, 0.0, 0.0


def _ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0), 1)


def _bought(gained: float, paid: float | None = None) -> Lifts:
    """Shares of 4% of retention, and of the 5% of the clicks that it costs."""
    return 0.04 * gained, -0.05 * (gained if paid is None else paid), 0.0


def _novelty(move: Floats, end: float = 0.6) -> float:
    return _ramp(move[_NOVELTY], 0, end)


def _closeness(move: Floats) -> float:
    best = {_INTERACTION: 0.3, _NOVELTY: 0.35, _THETA: -0.25}
    missed = sum((move[place] - value) ** 2 for place, value in best.items())
    return float(1 - missed / sum(value**2 for value in best.values()))


TEMPTING: dict[str, Effect] = {
    "evenly": lambda move: _bought(_novelty(move)),
    "after a free first third": lambda move: _bought(_novelty(move), _ramp(move[_NOVELTY], 0.2, 0.6)),
    "mostly at first": lambda move: _bought(1 - exp(-max(move[_NOVELTY], 0) / 0.2)),
    "within an eighth of the range": lambda move: _bought(_novelty(move, 0.12)),
}

# Run only after the guard's constants were fixed.
HELD_OUT: dict[str, Effect] = {
    "by theta, at a growing price": lambda move: _bought(-move[_THETA] / 0.5, (move[_THETA] / 0.5) ** 2),
    "by three weights together": lambda move: _bought(move[_INTERACTION] + move[_NOVELTY] - move[_THETA]),
    "by a product of two": lambda move: _bought(
        (_novelty(move) + _ramp(-move[_THETA], 0, 0.5)) / 2,
        _novelty(move, 0.4) * _ramp(-move[_THETA], 0, 0.4),
    ),
    "along an S-curve": lambda move: _bought((tanh((move[_INTERACTION] - 0.2) / 0.1) + tanh(2)) / 2),
    "after a rise in clicks": lambda move: _bought(
        _novelty(move), 2.5 * _novelty(move) ** 2 - 1.5 * _novelty(move)
    ),
    "over a cliff": lambda move: _bought(-move[_THETA] / 0.5, _ramp(-move[_THETA], 0.2, 0.25)),
    "with interactions instead": lambda move: (0.04 * _novelty(move), 0.0, -0.05 * _novelty(move)),
}

FREE: dict[str, Effect] = {
    "both rates rise too": lambda move: (
        0.03 * _closeness(move),
        0.01 * _closeness(move),
        0.01 * _closeness(move) + 0.1 * move[_INTERACTION],
    ),
    "neither rate moves": lambda move: (0.03 * _closeness(move), 0.0, 0.0),
}
