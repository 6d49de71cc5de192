"""`dpp`, `mmr` and `ssd` against pyversity: python -m benchmarks.functions

Both sides get the same lists in turn, so that neither is timed on branches learnt by heart.
"""

import argparse
import time
from functools import partial

import numpy as np
import pyversity
from threadpoolctl import threadpool_limits

import rerank
from benchmarks.paired import print_table

SIZES = [(20, 32, 10), (100, 64, 20), (1000, 128, 100), (10_000, 256, 10), (5000, 384, 100)]
THETAS = [0.0, 0.3, 0.5, 0.7, 0.9, 1.0]
ROUNDS = 3


def lists(candidates, dimensions, dtype, clustered):
    """Uniform scores in no order. Clustered embeddings come in tight groups, as topics do."""
    random = np.random.default_rng(1)
    made = []
    for _ in range(max(2, 3200 // max(candidates, 100))):
        embeddings = random.normal(size=(candidates, dimensions))
        if clustered:
            embeddings = 0.5 * embeddings + embeddings[random.integers(12, size=candidates)]
        made.append((random.random(candidates).astype(dtype), embeddings.astype(dtype)))
    return made


def seconds_per_call(function, inputs, seconds):
    calls, started = 0, time.process_time()
    while (spent := time.process_time() - started) < seconds:
        for scores, embeddings in inputs:
            function(scores=scores, embeddings=embeddings)
        calls += len(inputs)
    return spent / calls


def race(method, inputs, k, theta, seconds):
    """Each side's best of a few alternating rounds, in CPU seconds a call."""
    ours = partial(getattr(rerank, method), k=k, theta=theta)
    theirs = partial(getattr(pyversity, method), k=k, diversity=1 - theta)
    ours(*inputs[0])
    rounds = [[seconds_per_call(side, inputs, seconds) for side in (ours, theirs)] for _ in range(ROUNDS)]
    return np.min(rounds, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.02, help="the least length of a round")
    parser.add_argument("--clustered", action="store_true", help="embeddings in 12 groups")
    parser.add_argument("--largest", type=int, default=10**9, help="skip sizes above this product")
    options = parser.parse_args()
    rows = []
    for candidates, dimensions, k in SIZES:
        if candidates * dimensions * k > options.largest:
            continue
        for dtype in "float32", "float64":
            inputs = lists(candidates, dimensions, dtype, options.clustered)
            for method in "dpp", "mmr", "ssd":
                times = {theta: race(method, inputs, k, theta, options.seconds) for theta in THETAS}
                cells = [f"{candidates:,} x {dimensions}, k {k}", dtype, method]
                cells += [f"{theirs / ours:.1f}" for ours, theirs in times.values()]
                cells += [f"{spent * 1e6:,.1f}" for spent in times[0.7]]
                rows.append(cells)
    title = "Times as fast as pyversity, by theta; then microseconds of CPU a call at theta 0.7"
    print_table(title, ["size", "input", "method", *map(str, THETAS), "ours", "pyversity"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
