"""The figures as one HTML page that loads nothing and runs no script."""

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from rerank.evaluation.curves import relevance_measure
from rerank.evaluation.figures import Example, Figures
from streams.report import wording
from streams.report.charts import curve_chart, tuning_chart

_GOLDEN_ANGLE = 137.5


def render(figures: Figures) -> str:
    templates = Environment(
        loader=PackageLoader("streams.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(number="{:,}".format, time=_time, hues=_hues)
    relevance = relevance_measure(figures.score_order)
    return templates.get_template("page.html").render(
        figures=figures,
        words=wording,
        relevance=relevance,
        curve_chart=relevance and curve_chart(figures, relevance),
        tuning_chart=tuning_chart,
    )


def _time(milliseconds: int) -> str:
    # Unlike datetime, NumPy can print a wild timestamp.
    return str(np.datetime64(milliseconds // 60_000, "m")).replace("T", " ")


def _hues(example: Example) -> dict[str, int]:
    """A hue for each category, the same in all of an example's feeds."""
    categories = dict.fromkeys(item.category for feed in example.feeds for item in feed if item.category)
    return {category: round(210 + _GOLDEN_ANGLE * index) % 360 for index, category in enumerate(categories)}
