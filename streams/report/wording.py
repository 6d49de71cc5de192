"""How the report names and prints its figures."""

from rerank.evaluation.estimates import Estimate
from rerank.evaluation.figures import Outcome

_MEASURES = {
    "ndcg": ("nDCG@10 on clicks", ".3f", "How high the logged clicks stand"),
    "score_kept": ("Upstream score kept", ".1%", "The same, with your scores in place of clicks"),
    "categories": ("Categories per feed", ".2f", "Distinct whole category paths"),
    "distance": ("Intra-list distance", ".3f", "Mean dissimilarity of two items of a feed"),
    "repeats": ("Repeats across pages", ".1%", "Places holding an item the user was served before"),
    "item_coverage": ("Item coverage", ".1%", "Offered items that were served at least once"),
    "category_coverage": ("Category coverage", ".1%", "Offered categories that were served at least once"),
    "value_share": ("Value share", ".1%", "Places holding the content named by value_share"),
}
LABELS = {name: label for name, (label, _, _) in _MEASURES.items()}
MEANINGS = {name: meaning for name, (_, _, meaning) in _MEASURES.items()}
METRICS = {"retention": "Next-day retention", "clicks": "Click rate", "interactions": "Interaction rate"}


def letter(index: int) -> str:
    return chr(ord("A") + index) if index < 26 else str(index + 1)


def setting(outcome: Outcome) -> str:
    return (
        "no diversification"
        if outcome.method == "none"
        else f"{outcome.method.upper()}, theta {outcome.theta:g}"
    )


def level(value: float, measure: str) -> str:
    return format(value, _MEASURES[measure][1])


def signed(share: float) -> str:
    return f"{share:+z.1%}".replace("-", "\N{MINUS SIGN}")


def interval(change: Estimate) -> str:
    return (
        "" if change.low is None or change.high is None else f"{signed(change.low)} to {signed(change.high)}"
    )


def tone(change: Estimate, measure: str) -> str:
    """Better or worse only where the interval leaves out zero. A value share is neither: it has a target."""
    if (
        change.low is None
        or change.high is None
        or change.low <= 0 <= change.high
        or measure == "value_share"
    ):
        return "level"
    return "better" if (change.value > 0) != (measure == "repeats") else "worse"
