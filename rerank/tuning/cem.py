"""The cross-entropy method, for noisy rewards and an optimum that drifts."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from rerank.tuning.cem_search import climb, draw_arms, search_covariance
from rerank.tuning.cem_surrogate import ROUNDING, Array, Evidence, Surrogate, redraw_traits, typical_traits

STATE_VERSION = 1
MAX_POPULATION = 256
REMEMBERED_ARMS = 400

_ASK, _TELL = 0, 1
_NUMBER = (int, float, np.integer, np.floating)


class CEM:
    """Maximises a noisy reward over a box of named parameters, a generation of arms at a time.

    `start` defaults to the middle of the bounds. `spread` sets how far arms may stray from `best`: roughly
    their largest standard deviation, as a share of each parameter's range.
    """

    def __init__(
        self,
        bounds: Mapping[str, Sequence[float]],
        start: Mapping[str, float] | None = None,
        population: int = 16,
        seed: int = 0,
        spread: float = 0.3,
    ) -> None:
        if not isinstance(bounds, Mapping) or not bounds:
            raise ValueError("bounds must map at least one parameter name to (low, high)")
        if not isinstance(population, int | np.integer) or not 2 <= population <= MAX_POPULATION:
            raise ValueError(f"population must be an integer from 2 to {MAX_POPULATION}, not {population!r}")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise ValueError(f"seed must be an integer of 0 or more, not {seed!r}")
        if not isinstance(spread, _NUMBER) or not 0 < spread <= 1:
            raise ValueError(f"spread must be above 0 and at most 1, not {spread!r}")
        self.bounds = {name: _interval(name, pair) for name, pair in bounds.items()}
        self.population, self.seed, self.spread = int(population), int(seed), float(spread)
        middle = {name: (low + high) / 2 for name, (low, high) in self.bounds.items()}
        given = middle if start is None else start
        self._low, self._high = np.array(list(self.bounds.values())).T
        self._free = self._high > self._low
        self._mean = self._origin = self._to_unit("start", given)
        self.start = {name: float(given[name]) for name in self.bounds}

        dimensions = len(self._mean)
        self._covariance = self.spread**2 * np.eye(dimensions)
        self._traits = typical_traits(dimensions)
        self._evidence = Evidence(np.empty((0, dimensions)), np.empty(0), np.empty(0), np.empty(0))
        self._asks = self._tells = 0

    @property
    def best(self) -> dict[str, float]:
        """The parameters with the highest expected reward, which need not have been an arm."""
        if np.array_equal(self._mean, self._origin):
            return dict(self.start)
        return self._from_unit(self._mean)

    def ask(self) -> list[dict[str, float]]:
        """Draws `population` arms in mirrored pairs around `best`; an odd one out is `best` itself."""
        if not self._free.any():
            return [self.best for _ in range(self.population)]
        random = np.random.default_rng([self.seed, _ASK, self._asks])
        self._asks += 1
        surrogate = (
            Surrogate(self._evidence, self._origin, self._traits) if self._evidence.tells.size else None
        )
        points = draw_arms(surrogate, self._mean, self._covariance, self.population // 2, random)
        return [self._from_unit(point) for point in points] + [self.best] * (self.population % 2)

    def tell(self, arms: Sequence[Mapping[str, float]], rewards: ArrayLike, stderr: ArrayLike) -> None:
        """Learns from arms that ran side by side: any points within the bounds, asked for or not.

        Only differences within one call count, so whatever all its arms share (a weekend) does no harm.
        Calls are taken to come in time order. A refused call changes nothing.
        """
        if not 2 <= len(arms) <= REMEMBERED_ARMS:
            raise ValueError(
                f"arms must hold 2 to {REMEMBERED_ARMS} arms that ran side by side, not {len(arms)}"
            )
        told = Evidence(
            np.array([self._to_unit(f"arms[{index}]", arm) for index, arm in enumerate(arms)]),
            _per_arm("rewards", rewards, len(arms)),
            _per_arm("stderr", stderr, len(arms)),
            np.full(len(arms), float(self._tells)),
        )
        if (told.stderr < 0).any():
            raise ValueError(f"stderr[{told.stderr.argmin()}] is negative")
        if self._free.any():
            self._learn(told)
        self._tells += 1

    def _learn(self, told: Evidence) -> None:
        random = np.random.default_rng([self.seed, _TELL, self._tells])
        columns = zip(self._evidence, told, strict=True)
        evidence = Evidence(*(np.concatenate(pair)[-REMEMBERED_ARMS:] for pair in columns))
        traits = redraw_traits(evidence, self._origin, self._traits, random)
        surrogate = Surrogate(evidence, self._origin, traits)
        # An exact tie favours no move, and a climb on level ground would wander.
        if told.stderr.any() or not np.allclose(told.rewards, told.rewards[0], rtol=ROUNDING, atol=0):
            self._mean = climb(surrogate, self._mean, self.spread, random)
        self._covariance = search_covariance(surrogate, self._mean, self.spread, random)
        self._evidence, self._traits = evidence, traits

    def to_json(self) -> str:
        """The whole state as JSON text of bounded size, from which `from_json` resumes exactly."""
        state = {
            "version": STATE_VERSION,
            "bounds": [[name, *pair] for name, pair in self.bounds.items()],
            "start": self.start,
            "population": self.population,
            "seed": self.seed,
            "spread": self.spread,
            "asks": self._asks,
            "tells": self._tells,
            "mean": self._mean.tolist(),
            "covariance": self._covariance.tolist(),
            "traits": self._traits.tolist(),
            "evidence": {name: column.tolist() for name, column in self._evidence._asdict().items()},
        }
        return json.dumps(state, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            state = json.loads(text)
            if state["version"] != STATE_VERSION:
                raise ValueError(f"its version is {state['version']!r}, and only {STATE_VERSION} is known")
            bounds = {name: (low, high) for name, low, high in state["bounds"]}
            cem = cls(bounds, state["start"], state["population"], state["seed"], state["spread"])
            cem._restore(state)
        except (KeyError, TypeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"not a usable CEM state: {cause}") from error
        return cem

    def _restore(self, state: dict[str, Any]) -> None:
        self._asks, self._tells = int(state["asks"]), int(state["tells"])
        self._mean = _numbers("mean", state["mean"]).reshape(self._mean.shape)
        self._covariance = _numbers("covariance", state["covariance"]).reshape(self._covariance.shape)
        self._traits = _numbers("traits", state["traits"]).reshape(self._traits.shape)
        stored = state["evidence"]
        rows = len(stored["points"])
        self._evidence = Evidence(
            _numbers("points", stored["points"]).reshape(rows, len(self._mean)),
            *(_per_arm(name, stored[name], rows) for name in Evidence._fields[1:]),
        )

    def _to_unit(self, label: str, parameters: Mapping[str, float]) -> Array:
        """The place in the unit cube of the parameters that are free to move."""
        if not isinstance(parameters, Mapping) or parameters.keys() != self.bounds.keys():
            raise ValueError(f"{label} must give exactly {list(self.bounds)}, not {parameters!r}")
        for name, (low, high) in self.bounds.items():
            value = parameters[name]
            if not isinstance(value, _NUMBER) or not low <= value <= high:
                raise ValueError(f"{label}[{name!r}] must be a number from {low} to {high}, not {value!r}")
        values = np.array([parameters[name] for name in self.bounds], dtype=float)
        return np.asarray((values - self._low)[self._free] / (self._high - self._low)[self._free])

    def _from_unit(self, point: Array) -> dict[str, float]:
        values = self._low.copy()
        values[self._free] += point * (self._high - self._low)[self._free]
        return dict(zip(self.bounds, np.clip(values, self._low, self._high).tolist(), strict=True))


def _interval(name: str, pair: Sequence[float]) -> tuple[float, float]:
    if not isinstance(name, str):
        raise ValueError(f"bounds must be named by strings, not {name!r}")
    ends = _numbers(f"bounds[{name!r}]", pair)
    if ends.shape != (2,) or ends[0] > ends[1]:
        raise ValueError(f"bounds[{name!r}] must be (low, high) with low at most high, not {pair!r}")
    return float(ends[0]), float(ends[1])


def _per_arm(label: str, values: ArrayLike, arms: int) -> Array:
    numbers = _numbers(label, values)
    if numbers.shape != (arms,):
        raise ValueError(f"{label} must hold one number for each of {arms} arms, not shape {numbers.shape}")
    return numbers


def _numbers(label: str, values: ArrayLike) -> Array:
    try:
        numbers = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{label} must hold numbers: {error}") from error
    if not np.isfinite(numbers).all():
        raise ValueError(f"{label}[{np.isfinite(numbers).argmin()}] is not a finite number")
    return numbers
