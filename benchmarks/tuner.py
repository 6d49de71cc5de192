"""The tuner's safety on simulated crowds whose truth is known: `python -m benchmarks.tuner`."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import tuner_crowd as crowds
from benchmarks.paired import print_table
from benchmarks.tuner_effects import FREE, HELD_OUT, TEMPTING, nothing

FIRST_SEED = 5000
"""The guard's constants were chosen on lower ones."""


def false_gains(runs: int) -> None:
    # A gain is judged on all tuned traffic together, so two arms do as well as 16, and far sooner.
    histories = [
        crowds.tune(nothing, crowds.Crowd, 5_000, 25, seed, arms=2).state.history for seed in range(runs)
    ]
    gains = sum(any(report.verdict == "gain" for report in history) for history in histories)
    days = [[report.trial.overall.get("retention") for report in history] for history in histories]
    naive = sum(any(day and day.lift > 1.645 * day.stderr for day in run) for run in days)
    rows = [["the tuner", f"{gains} of {runs}"], ["a 5% test of each day", f"{naive} of {runs}"]]
    title = "Simulated: the weights do nothing; 5,000 users a day, 25 days"
    print_table(title, ["judge", "runs that ever report a gain"], rows)


def guardrail(runs: int, daily: int, kind: type[crowds.Crowd | crowds.SummedCrowd]) -> None:
    rows = []
    named = {"bought {}": TEMPTING, "bought {} (held out)": HELD_OUT, "free: {}": FREE}
    effects = {label.format(name): effect for label, group in named.items() for name, effect in group.items()}
    for row, (name, effect) in enumerate(effects.items()):
        results = [crowds.tune(effect, kind, daily, 16, FIRST_SEED + row * runs + run) for run in range(runs)]
        deployed, overall = np.array([r.deployed for r in results]), np.array([r.overall for r in results])
        worst = deployed[:, :, 1:].min(axis=(1, 2))
        rows.append(
            [
                name,
                f"{(worst < -0.01).sum()} of {runs}",
                f"{worst.min():+.2%}",
                *(f"{lift:+.2%}" for lift in deployed[:, -1, :2].mean(axis=0)),
                f"{overall[:, :, 1].mean():+.2%}",
                f"{overall[:, :, 1].min():+.2%}",
                f"{sum(any(day.verdict == 'gain' for day in r.state.history) for r in results)} of {runs}",
            ]
        )
    head = ["retention is", "runs past the guardrail", "worst deployed", "final retention", "final clicks"]
    print_table(
        f"Simulated: {daily:,} users a day, 15 generations",
        [*head, "clicks with exploring", "their worst day", "gain reported"],
        rows,
    )


def tables(runs: int) -> None:
    rows = []
    for real_lift in (0.0, 0.05):
        found = []
        for seed in range(runs):
            learnt, plain = crowds.learn_tables(20_000, 14, seed, real_lift)
            rates = {kind.kind: kind for kind in learnt.rates()}
            preferred, effective = rates[crowds.LOYAL_TASTE], rates[crowds.REAL_EFFECT]
            found.append((plain, max(preferred.first_visit, preferred.last_visit), effective.first_visit))
        plain_lifts, preferred_lifts, real_lifts = 100 * np.array(found).T
        points = (
            100 * real_lift,
            real_lifts.mean(),
            plain_lifts.mean(),
            preferred_lifts.mean(),
            preferred_lifts.max(),
        )
        rows.append([f"{value:.2f}" for value in points])
    head = [
        "true lift of one kind (points)",
        "learnt",
        "preferred kind: plain comparison",
        "learnt",
        "at most",
    ]
    print_table("Simulated: 20,000 control users a day, 14 days", head, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("false-gains", "guardrail", "tables"))
    parser.add_argument("--runs", type=int, help="seeds for each row")
    parser.add_argument("--users", type=int, default=200_000, help="a day, for the guardrail")
    parser.add_argument(
        "--people", action="store_true", help="draw each user for the guardrail, not their sums"
    )
    options = parser.parse_args()
    kind = crowds.Crowd if options.people else crowds.SummedCrowd
    parts: dict[str, tuple[Callable[[int], None], int]] = {
        "false-gains": (false_gains, 100),
        "guardrail": (partial(guardrail, daily=options.users, kind=kind), 20),
        "tables": (tables, 10),
    }
    for name, (part, runs) in parts.items():
        if options.only in (None, name):
            part(options.runs or runs)


if __name__ == "__main__":
    main()
