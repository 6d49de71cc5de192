"""CEM beside textbook CEM and CMA-ES, on equal simulated traffic: `python -m benchmarks.cem`."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np
from cmaes import CMA

from benchmarks.cem_shapes import GENERATIONS, SHAPES, Array, Landscape, Shape
from rerank import CEM

ARMS = 16
BEST_RETENTION = 0.43
DAY_EFFECT = 0.02
USUAL_SPREAD = 0.2
PEER_SPREADS = (0.1, USUAL_SPREAD, 0.3)
"""Initial deviations. The hindsight column gives the peers whichever suits each row best."""


class Optimiser(Protocol):
    def ask(self) -> Array: ...
    def tell(self, arms: Array, rewards: Array, stderr: Array) -> None: ...
    def best(self) -> Array: ...


class Ours:
    def __init__(self, start: Array, seed: int) -> None:
        self._names = [f"x{index}" for index in range(len(start))]
        self._cem = CEM(dict.fromkeys(self._names, (0, 1)), self._named(start), ARMS, seed)

    def _named(self, point: Array) -> dict[str, float]:
        return dict(zip(self._names, point, strict=True))

    def ask(self) -> Array:
        return np.array([list(arm.values()) for arm in self._cem.ask()])

    def tell(self, arms: Array, rewards: Array, stderr: Array) -> None:
        self._cem.tell([self._named(arm) for arm in arms], rewards, stderr)

    def best(self) -> Array:
        return np.array(list(self._cem.best.values()))


class Textbook:
    """A diagonal Gaussian, refitted to the best quarter of each generation."""

    def __init__(self, start: Array, seed: int, spread: float) -> None:
        self._mean, self._deviation = start, np.full(len(start), spread)
        self._random = np.random.default_rng(seed)

    def ask(self) -> Array:
        return np.clip(self._random.normal(self._mean, self._deviation, (ARMS, len(self._mean))), 0, 1)

    def tell(self, arms: Array, rewards: Array, stderr: Array) -> None:
        elites = arms[np.argsort(-rewards)[: ARMS // 4]]
        self._mean, self._deviation = elites.mean(axis=0), elites.std(axis=0)

    def best(self) -> Array:
        return self._mean


class CmaEs:
    def __init__(self, start: Array, seed: int, spread: float) -> None:
        bounds = np.tile([0.0, 1.0], (len(start), 1))
        self._cma = CMA(start.copy(), spread, bounds=bounds, seed=seed, population_size=ARMS)

    def ask(self) -> Array:
        return np.array([self._cma.ask() for _ in range(ARMS)])

    def tell(self, arms: Array, rewards: Array, stderr: Array) -> None:
        self._cma.tell(list(zip(arms, -rewards, strict=True)))

    def best(self) -> Array:
        return np.clip(self._cma.mean, 0, 1)


def run(make: Callable[[Array, int], Optimiser], shape: Shape, users: int, seed: int) -> tuple[float, float]:
    """The regret of what would be deployed at the end, and the mean regret of the arms on the way."""
    random = np.random.default_rng([seed, 2024])
    landscape = Landscape(shape, random)
    days = random.normal(0, DAY_EFFECT, GENERATIONS)
    optimiser = make(landscape.start, seed)
    per_arm, paid = users // ARMS, []
    for generation, day in enumerate(days):
        arms = optimiser.ask()
        lost = landscape.regret(arms, generation)
        observed = random.binomial(per_arm, np.clip(BEST_RETENTION + day - lost / 100, 0.01, 1)) / per_arm
        optimiser.tell(arms, observed, np.sqrt(observed * (1 - observed) / per_arm))
        paid.append(lost.mean())
    return float(landscape.regret(optimiser.best(), GENERATIONS - 1)), float(np.mean(paid))


def _regret(results: Array) -> float:
    return float(results[:, 0].mean())


def row(name: str, users: int, seeds: range) -> str:
    shape = SHAPES[name]

    def results(make: Callable[[Array, int], Optimiser]) -> Array:
        return np.array([run(make, shape, users, seed) for seed in seeds])

    ours = results(Ours)
    peers = [{s: results(partial(peer, spread=s)) for s in PEER_SPREADS} for peer in (Textbook, CmaEs)]
    usual = [peer[USUAL_SPREAD] for peer in peers]
    better = min(usual, key=_regret)
    hindsight = min((result for peer in peers for result in peer.values()), key=_regret)
    resamples = np.random.default_rng(0).integers(len(seeds), size=(2000, len(seeds)))
    floor = 1e-12  # On a plateau a resample may have no regret at all.
    low, high = np.percentile(
        ours[resamples, 0].mean(1) / (better[resamples, 0].mean(1) + floor), [2.5, 97.5]
    )
    cells = [
        name + " (held out)" * shape.held_out,
        *(f"{_regret(result):.3f}" for result in (ours, *usual)),
        f"{_regret(ours) / _regret(better):.2f} ({low:.2f} to {high:.2f})",
        f"{_regret(ours) / _regret(hindsight):.2f}",
        f"{ours[:, 1].mean():.1f} / {better[:, 1].mean():.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--users", type=int, nargs="+", default=[20_000, 1_000_000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES), metavar="NAME")
    options = parser.parse_args()
    for users in options.users:
        print(f"\n{users:,} users a generation, {options.seeds} seeds; regret in points of retention\n")
        print("| shape | ours | textbook CEM | CMA-ES | ratio (95%) | ratio, hindsight | arms' regret |")
        print("| --- | ---: | ---: | ---: | --- | ---: | --- |")
        for name in options.shapes:
            print(row(name, users, range(options.seeds)), flush=True)


if __name__ == "__main__":
    main()
