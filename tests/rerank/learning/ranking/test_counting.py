import math

import numpy as np
import pytest

from rerank.learning.ranking.counting import encode_in_time
from rerank.learning.ranking.examples import NEVER
from schemas.messages import Event
from tests.support.tastes import START, catalog, examples_of, traffic


def evidence(examples, frozen=None):
    last = len(examples.times) - 1
    inputs = encode_in_time(examples, last, frozen or last)[1]
    return np.concatenate([inputs.request.evidence, inputs.candidate.evidence], axis=2)[:, 0]


@pytest.fixture(scope="module")
def examples():
    return examples_of(catalog() + traffic(20)[0])


def test_no_outcome_reaches_a_feature_before_it_has_happened(examples):
    moment = examples.times[len(examples.times) // 2]
    # Whatever was not clicked by then is clicked just then, earlier lists included.
    late = np.maximum(examples.times, moment)[:, None]
    altered = examples._replace(outcomes=np.where(examples.outcomes < moment, examples.outcomes, late))
    unchanged = (evidence(examples) == evidence(altered)).all(axis=(1, 2))
    assert unchanged[examples.times <= moment].all()
    assert not unchanged[-1]


def test_held_out_rows_learn_nothing_from_each_other(examples):
    frozen = len(examples.times) // 2
    outcomes = examples.outcomes.copy()
    outcomes[frozen:] = NEVER
    assert (evidence(examples, frozen) == evidence(examples._replace(outcomes=outcomes), frozen)).all()


def test_evidence_is_the_smoothed_log_odds_against_the_overall_rate():
    messages = [Event(f"u{n}", "a" if n < 4 else "b", "impression", ts=START) for n in range(10)]
    messages += [Event(f"u{n}", "a", "click", ts=START + 1) for n in range(3)]
    messages += [Event("u0", "a", "click", ts=START + 2, domain="jobs")]
    examples = examples_of([*messages, Event("new", "a", "impression", ts=START + 9)])
    item = encode_in_time(examples, 10, 11)[1].candidate.evidence[-1, 0, 0]

    overall = (3 + 1) / (10 + 2)
    rate = (3 + 3 * overall) / (4 + 3)
    assert item[0] == pytest.approx(math.log(rate / (1 - rate) * (1 - overall) / overall), rel=1e-5)
    assert item[-2:] == pytest.approx([4 / (4 + 10), 1 / (1 + 3)])
