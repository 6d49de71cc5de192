from itertools import combinations

import numpy as np
import pytest

from rerank.learning.ranking.network import (
    BOTTOM,
    EXPERTS,
    Architecture,
    Fields,
    Inputs,
    initial_weights,
    logits,
)

ARCHITECTURES = [
    Architecture(head="esmm"),
    Architecture(head="mmoe", clicks="mean"),
    Architecture(head="shared-bottom", clicks="none", crossing=False),
]


def random_case(parts):
    rng = np.random.default_rng(0)

    def floats(*shape):
        return rng.normal(size=shape).astype(np.float32)

    likeness = floats(2, 3, 5, 4)
    likeness[..., 0] = 1
    likeness[0, :, 3:] = likeness[1] = 0  # Three clicks, and none.
    inputs = Inputs(
        Fields(rng.integers(9, size=(2, 1, 2)), floats(2, 1, 2, 3)),
        Fields(rng.integers(9, size=(2, 3, 4)), floats(2, 3, 4, 3)),
        floats(2, 1, 4),
        floats(2, 3, 2),
        rng.integers(9, size=(2, 5, 3)),
        likeness,
    )
    return {
        name: 0.2 * floats(*w.shape) for name, w in initial_weights(parts, inputs, 9, rng).items()
    }, inputs


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def by_the_papers(parts, w, inputs, b, c):
    """One candidate's chances, with every sum written out."""
    asking, offered = w["embeddings"][inputs.request.rows[b, 0]], w["embeddings"][inputs.candidate.rows[b, c]]
    query, interest, alike = offered[:3].sum(0), np.zeros(offered.shape[1]), np.zeros(4)
    clicks = [h for h in range(5) if inputs.likeness[b, c, h, 0] and parts.clicks != "none"]
    for h in clicks:
        item, pair, weight = w["embeddings"][inputs.clicked[b, h]].sum(0), inputs.likeness[b, c, h], 1
        if parts.clicks == "attention":
            layer = np.vstack(
                [w[f"attention_{name}"] for name in ("product", "query", "clicked", "likeness")]
            )
            weight += np.maximum(np.r_[query * item, query, item, pair] @ layer, 0) @ w["attention_out"][:, 0]
        interest, alike = interest + weight * item / len(clicks), alike + weight * pair / len(clicks)
    request = np.r_[inputs.request.evidence[b, 0].ravel(), inputs.amounts[b, 0]]
    candidate = np.r_[inputs.candidate.evidence[b, c].ravel(), inputs.upstream[b, c], alike]
    out = w["bias"] + np.r_[request, candidate] @ np.vstack([w["wide_request"], w["wide_candidate"]])
    if parts.crossing:
        out += sum(left * right for left, right in combinations([*asking, *offered], 2)) @ w["crossing"]
    everything = np.r_[request, asking.ravel(), candidate, offered.ravel(), interest]
    bottom = everything @ np.vstack([w["deep_request"], w["deep_candidate"]]) + w["deep_bias"]
    for task in range(2):
        view = np.maximum(bottom[:BOTTOM], 0)
        if parts.head == "mmoe":
            gates = np.exp(np.split(bottom[BOTTOM:], 2)[task])
            view = sum(
                g * expert for g, expert in zip(gates / gates.sum(), np.split(view, EXPERTS), strict=True)
            )
        out[task] += np.maximum(view @ w["tower"][task] + w["tower_bias"][task], 0) @ w["tower_out"][task]
    return np.cumprod(sigmoid(out)) if parts.head == "esmm" else sigmoid(out)


@pytest.mark.parametrize("parts", ARCHITECTURES, ids=lambda parts: parts.head)
def test_the_forward_pass_is_the_textbook_one(parts):
    weights, inputs = random_case(parts)
    expected = [[by_the_papers(parts, weights, inputs, b, c) for c in range(3)] for b in range(2)]
    np.testing.assert_allclose(sigmoid(logits(np, parts, weights, inputs)), expected, rtol=1e-4)


@pytest.mark.parametrize("parts", ARCHITECTURES[:2], ids=lambda parts: parts.head)
def test_jax_and_numpy_agree(parts):
    jax = pytest.importorskip("jax")
    weights, inputs = random_case(parts)
    traced = jax.jit(lambda weights, inputs: logits(jax.numpy, parts, weights, inputs))(weights, inputs)
    np.testing.assert_allclose(traced, logits(np, parts, weights, inputs), atol=1e-4)
