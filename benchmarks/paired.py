"""Intervals over seeds, for the benchmarks that run on the simulated population."""

import math
import statistics
from collections.abc import Sequence

from scipy import stats


def interval(values: Sequence[float], style: str) -> str:
    """The mean and the half-width of its 95% Student interval."""
    mean = format(statistics.fmean(values), style)
    if len(values) < 2:
        return mean
    half = stats.t.ppf(0.975, len(values) - 1) * statistics.stdev(values) / math.sqrt(len(values))
    return f"{mean} ± {format(half, style.removeprefix('+'))}"


def change(values: Sequence[float], bases: Sequence[float]) -> str:
    """Relative to a base that met the same people and the same luck, seed by seed."""
    return interval([value / base - 1 for value, base in zip(values, bases, strict=True)], "+.1%")


def print_table(title: str, head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    lines = (f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *rows))
    print(title, "", *lines, "", sep="\n", flush=True)
