"""The trade between relevance and diversity over theta, and the point on it to recommend."""

from collections.abc import Sequence
from typing import NamedTuple

from rerank.evaluation.bench import Trial
from rerank.evaluation.estimates import FEWEST_USERS, Estimate, Ratio
from rerank.evaluation.figures import Measure, Outcome, Recommendation
from rerank.evaluation.quality import Judge

# The methods' penalties have different scales, so each does its useful work over another range.
THETAS = {
    "dpp": (0.3, 0.5, 0.6, 0.7, 0.8, 0.9),
    "mmr": (0.15, 0.3, 0.4, 0.5, 0.65, 0.8),
    "ssd": (0.1, 0.2, 0.3, 0.4, 0.55, 0.7),
}


class Point(NamedTuple):
    outcome: Outcome
    ratios: dict[str, Ratio]


def assess(judge: Judge, name: str, trial: Trial, baseline: Point | None = None) -> Point:
    """Without a baseline, the trial is taken to be score order."""
    ratios, measures = judge.ratios(trial.served), {}
    for measure, ratio in ratios.items():
        if level := ratio.estimate():
            measures[measure] = Measure(level, baseline and ratio.change_from(baseline.ratios[measure]))
    for measure, share in judge.coverage(trial.served).items():
        before = baseline.outcome.measures[measure].level.value if baseline else 0
        measures[measure] = Measure(Estimate(share), Estimate(share / before - 1) if before else None)
    diversity = trial.engine.world.settings.diversity
    method, theta = (diversity.method, diversity.theta) if baseline else ("none", 1.0)
    return Point(Outcome(name, method, theta, measures), ratios)


def relevance_measure(outcome: Outcome) -> str | None:
    """Logged clicks where enough users made some, and otherwise the upstream scores."""
    present = [name for name in ("ndcg", "score_kept") if name in outcome.measures]
    sound = (name for name in present if outcome.measures[name].level.low is not None)
    return next(sound, present[-1] if present else None)


def recommend(points: Sequence[Point], max_loss: float) -> Recommendation | None:
    """The most diverse point that, at the cautious end of its interval, loses no more than `max_loss`.

    The loss is from the most relevant point, not from score order: logged clicks favour whatever ranker
    made the log, and that surplus must not be spent on yet more diversity. Ties go to the earlier point.
    """
    relevance = relevance_measure(points[0].outcome)
    points = [point for point in points if {relevance, "distance"} <= point.outcome.measures.keys()]
    if not (relevance and points) or (points[0].ratios[relevance].bases > 0).sum() < FEWEST_USERS:
        return None

    def level(point: Point, measure: str) -> float:
        return point.outcome.measures[measure].level.value

    def is_affordable(point: Point) -> bool:
        change = point.ratios[relevance].change_from(top.ratios[relevance])
        return bool(change and change.low is not None and change.low >= -max_loss)

    top = max(points, key=lambda point: level(point, relevance))
    chosen = max(filter(is_affordable, points), key=lambda point: level(point, "distance"), default=top)
    return Recommendation(chosen.outcome, relevance, max_loss)
