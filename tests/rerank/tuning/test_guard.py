"""The guardrail over whole runs, against simulated truth."""

import pytest

from benchmarks.tuner_crowd import SummedCrowd, tune
from benchmarks.tuner_effects import FREE, TEMPTING


@pytest.mark.parametrize("how", ["evenly", "mostly at first", "within an eighth of the range"])
@pytest.mark.parametrize("seed", [5, 6])  # On these, a plain 97.5% test of each decision oversteps.
def test_retention_is_not_bought_with_clicks(how, seed):
    assert tune(TEMPTING[how], SummedCrowd, 200_000, 12, seed).deployed[:, 1].min() >= -0.01


def test_a_free_gain_is_taken():
    assert tune(FREE["both rates rise too"], SummedCrowd, 200_000, 11, seed=1).deployed[-1, 0] > 0.02
