"""The tuner's state as text for operators."""

from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from msgspec.structs import asdict

from rerank.days import Calendar
from rerank.tuning.power import LIFTS, LONGEST_WAIT, WAITS, Power
from rerank.tuning.state import DayReport, State
from rerank.tuning.sums import METRICS
from schemas.generations import DEPLOYED, Weights
from schemas.settings.ranking import Days
from streams.tables import table


def status(state: State) -> str:
    proposing = state.propose_only or state.propose_by_setting or state.proposal
    mode = "paused" if state.paused else "proposing only" if proposing else "tuning"
    lines = [f"{state.profile}: {mode}", f"deployed: {_weights(state.deployed)}"]
    if state.generations:
        latest = state.generations[-1]
        lines.append(f"latest generation: {latest.generation}, from {_day(state, latest.start_day)}")
    if state.proposal:
        lines.append(f"proposed: {_weights(state.proposal.arms[DEPLOYED].weights)}")
    return "\n".join([*lines, f"last decision: {state.reason or 'none'}"])


def history(state: State) -> str:
    if not state.history:
        return f"{status(state)}\n\nNo day has closed yet."
    head = ["day", "generation", "users", *METRICS, "deployed", "note"]
    lines = [status(state), "", "Tuned traffic against control, with one standard error:"]
    lines.append(table([head, *(_row(state, report) for report in state.history)]))
    # New settings empty the pools, and the verdict on the old ones no longer stands.
    if state.pools and (last := next((report for report in reversed(state.history) if report.pooled), None)):
        lines += ["", "All days together, with intervals that allow for looking every day:"]
        rows = [[m, f"{i.lift:+.2%}", f"{i.low:+.2%} to {i.high:+.2%}"] for m, i in last.pooled.items()]
        lines += [table(rows), f"Retention: {last.verdict}"]
    return "\n".join(lines)


def power(found: Power) -> str:
    waits = [f"after {days} day{'s' * (days > 1)}" for days in WAITS]
    rows = [["", *waits, *(f"days for {lift:.0%}" for lift in LIFTS)]]
    for metric, lifts in found.detectable.items():
        needed = [str(days or f">{LONGEST_WAIT}") for days in found.days_needed[metric].values()]
        rows.append([metric, *(f"{lift:.1%}" for lift in lifts.values()), *needed])
    basis = "" if found.measured else ", assuming 40% retention"
    heading = (
        f"Relative lifts over control that {found.users:,} users a day reveal four times in five{basis}:"
    )
    return f"{heading}\n{table(rows)}"


def _row(state: State, report: DayReport) -> list[str]:
    trial = report.trial
    measured = {metric: day for metric, day in trial.overall.items() if day.stderr}
    lifts = [f"{day.lift:+.1%} ± {day.stderr:.1%}" if (day := measured.get(m)) else "-" for m in METRICS]
    deployed = next((arm.weights for arm in trial.arms if arm.arm == DEPLOYED), None)
    notes = [report.unused or ("" if report.final else "awaiting returns")]
    notes += [f"arm {arm.arm} withdrawn" for arm in trial.arms if arm.withdrawn]
    generation = str(trial.generation or "-")
    values = " ".join(f"{value:.2f}" for value in asdict(deployed).values()) if deployed else "configured"
    return [
        _day(state, trial.day),
        generation,
        f"{trial.users:,}",
        *lifts,
        values,
        ", ".join(filter(None, notes)),
    ]


def _weights(weights: Weights | None) -> str:
    if not weights:
        return "the configured weights"
    return ", ".join(f"{name} {value:g}" for name, value in asdict(weights).items())


def _day(state: State, day: int) -> str:
    if state.setup:
        zone, seconds = state.setup.calendar
        with suppress(OverflowError, ValueError):  # A generation written by hand can name any day.
            start = Calendar(Days(timezone=zone, length_seconds=seconds)).start(day)
            moment = datetime.fromtimestamp(start / 1000, ZoneInfo(zone))
            return f"{moment:%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")
    return f"day {day}"
