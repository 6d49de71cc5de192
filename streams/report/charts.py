"""The report's charts, as SVG. No text of the user's goes into them: settings appear as letters."""

import io
from collections.abc import Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from rerank.evaluation.estimates import Estimate
from rerank.evaluation.figures import Figures, Outcome, Tuning
from streams.report.wording import LABELS, METRICS, letter

# Okabe and Ito's palette, which colour-blind readers can tell apart; the markers differ too.
_LINES = {"dpp": ("#0072b2", "o"), "mmr": ("#d55e00", "s"), "ssd": ("#009e73", "^")}
_INK, _FAINT = "#1f2933", "#66727f"
_STYLE = matplotlib.RcParams(
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "feedloom",
        "font.size": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": "#c5ccd3",
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        "grid.color": "#edf0f2",
        "text.color": _INK,
        "xtick.color": _FAINT,
        "ytick.color": _FAINT,
        "legend.frameon": False,
    }
)


def curve_chart(figures: Figures, relevance: str) -> str | None:
    """None where the traffic gives no change in relevance or distance to draw."""
    outcomes = [*figures.settings, *(outcome for curve in figures.curves.values() for outcome in curve)]

    def drawable(name: str) -> bool:
        return all(name in outcome.measures and outcome.measures[name].change for outcome in outcomes)

    if not (drawable(relevance) and drawable("distance")):
        return None
    variety = "categories" if drawable("categories") else "distance"
    with matplotlib.rc_context(_STYLE):
        figure = Figure((11, 4.4), layout="constrained")
        grid = figure.add_gridspec(2, 2, width_ratios=(1.7, 1))
        _draw_trade(figure.add_subplot(grid[:, 0]), figures, relevance)
        for row, name in enumerate((relevance, variety)):
            axes = figure.add_subplot(grid[row, 1], title=f"{LABELS[name]}, against score order")
            for method, curve in figures.curves.items():
                _line(axes, [outcome.theta for outcome in curve], _changes(curve, name), method)
            _percent(axes)
        axes.set_xlabel("theta")
        return _svg(figure)


def tuning_chart(tuning: Tuning) -> str:
    with matplotlib.rc_context(_STYLE):
        figure = Figure((11, 2.7), layout="constrained")
        for column, (metric, label) in enumerate(METRICS.items(), 1):
            axes = figure.add_subplot(1, len(METRICS), column, title=label, xlabel="generation")
            days = [day for day in tuning.days if metric in day.lifts]
            numbers, lifts = [day.generation for day in days], [day.lifts[metric] for day in days]
            axes.vlines(numbers, *_bounds(lifts), color="#0072b2", alpha=0.35, linewidth=3)
            axes.plot(numbers, [lift.value for lift in lifts], "o", color="#0072b2", markersize=5)
            axes.set_xlim(tuning.days[0].generation - 0.5, tuning.days[-1].generation + 0.5)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            _percent(axes)
        return _svg(figure)


def _draw_trade(axes: Axes, figures: Figures, relevance: str) -> None:
    def place(outcome: Outcome) -> tuple[float, float]:
        return _changes([outcome], "distance")[0].value, _changes([outcome], relevance)[0].value

    for method, curve in figures.curves.items():
        _line(axes, [place(outcome)[0] for outcome in curve], _changes(curve, relevance), method)
    axes.plot(0, 0, "D", color=_FAINT, label="score order")
    if figures.recommended:
        chosen = place(figures.recommended.outcome)
        axes.plot(*chosen, "o", label="recommended", color=_INK, fillstyle="none", markersize=19)
    for index, outcome in enumerate(figures.settings):
        axes.plot(*place(outcome), "o", color=_INK, markersize=13)
        axes.annotate(
            letter(index), place(outcome), color="white", ha="center", va="center", size=8, weight=700
        )
    axes.set(
        title=f"{LABELS[relevance]}, against score order", xlabel="Intra-list distance, against score order"
    )
    axes.legend(loc="lower left", markerscale=0.8)
    axes.xaxis.set_major_formatter(FuncFormatter(_signed))
    _percent(axes)


def _changes(outcomes: Sequence[Outcome], name: str) -> list[Estimate]:
    return [change for outcome in outcomes if (change := outcome.measures[name].change)]


def _bounds(estimates: Sequence[Estimate]) -> tuple[list[float], list[float]]:
    return (
        [each.value if each.low is None else each.low for each in estimates],
        [each.value if each.high is None else each.high for each in estimates],
    )


def _line(axes: Axes, across: Sequence[float], estimates: Sequence[Estimate], method: str) -> None:
    colour, marker = _LINES[method]
    values = [estimate.value for estimate in estimates]
    axes.plot(across, values, color=colour, marker=marker, markersize=4.5, label=method.upper())
    axes.fill_between(across, *_bounds(estimates), color=colour, alpha=0.1, linewidth=0)


def _percent(axes: Axes) -> None:
    axes.axhline(0, color=_FAINT, linewidth=0.8, zorder=1)
    axes.yaxis.set_major_formatter(FuncFormatter(_signed))


def _signed(share: float, _: int) -> str:
    percent = round(100 * share, 4)
    return f"{percent:+g}%" if percent else "0"


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]
