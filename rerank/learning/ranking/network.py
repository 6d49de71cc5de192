"""The forward pass, written once over an array namespace: NumPy to serve, `jax.numpy` to train.

Axes: B requests, C candidates, H recent clicks, F fields. Serving has B = 1, training has C = 1.
"""

from functools import cache
from types import ModuleType
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
import numpy as np

Array: TypeAlias = Any
Weights: TypeAlias = dict[str, Array]
Head: TypeAlias = Literal["shared-bottom", "esmm", "mmoe"]
Pooling: TypeAlias = Literal["attention", "mean", "none"]

TASKS = ("click", "interaction")
WIDTH = 8  # of an embedding
BOTTOM = 64
EXPERTS = 4
TOWER = 16
ATTENTION = 8


class Architecture(msgspec.Struct, frozen=True, kw_only=True):
    head: Head = "esmm"
    crossing: bool = True
    """DeepFM's pairwise products of the fields' embeddings."""
    clicks: Pooling = "attention"
    """How recent clicks are pooled: DIN's attention, their plain mean, or not used."""


class Fields(NamedTuple):
    rows: Array  # [B, C or 1, F] into the embeddings; row 0 stands for every rare or absent value
    evidence: Array  # [B, C or 1, F, E] from the counts


class Inputs(NamedTuple):
    request: Fields
    candidate: Fields
    amounts: Array  # [B, 1, A] from the request's context
    upstream: Array  # [B, C, N]
    clicked: Array  # [B, H, f] embedding rows of a clicked item's first f fields
    likeness: Array  # [B, C, H, P]; column 0 is 1 for a click and 0 for padding


def logits(xp: ModuleType, parts: Architecture, weights: Weights, inputs: Inputs) -> Array:
    """[B, C, 2] log-odds of a click and of an interaction."""
    table = weights["embeddings"]
    asking, offered = (xp.take(table, side.rows, axis=0) for side in (inputs.request, inputs.candidate))
    interest, likeness = _recent_interest(xp, parts, weights, inputs, offered)

    # The request's share of each layer is worked out once and broadcast over its candidates.
    request = xp.concatenate([_flat(inputs.request.evidence), inputs.amounts], axis=-1)
    candidate = xp.concatenate([_flat(inputs.candidate.evidence), inputs.upstream, likeness], axis=-1)
    linear = _dot(request, weights["wide_request"]) + _dot(candidate, weights["wide_candidate"])
    bottom = (
        _dot(xp.concatenate([request, _flat(asking)], axis=-1), weights["deep_request"])
        + _dot(xp.concatenate([candidate, _flat(offered), interest], axis=-1), weights["deep_candidate"])
        + weights["deep_bias"]
    )
    total = weights["bias"] + linear + _towers(xp, parts, weights, bottom)
    if parts.crossing:
        # The sum of e_i * e_j over all pairs of fields is ((sum e)^2 - sum e^2) / 2.
        summed = _field_sum(asking) + _field_sum(offered)
        squares = _field_sum(asking * asking) + _field_sum(offered * offered)
        total = total + _dot((summed * summed - squares) / 2, weights["crossing"])
    return _chained(xp, total) if parts.head == "esmm" else total


def _recent_interest(
    xp: ModuleType, parts: Architecture, weights: Weights, inputs: Inputs, offered: Array
) -> tuple[Array, Array]:
    """The clicked items' embeddings and their likeness to each candidate, pooled over the clicks."""
    present = inputs.likeness[..., 0] * (parts.clicks != "none")
    share = present / xp.maximum(present.sum(-1, keepdims=True), 1)
    clicked = _field_sum(xp.take(weights["embeddings"], inputs.clicked, axis=0))
    if parts.clicks == "attention":
        # One layer over (query * clicked, likeness, query, clicked), each part at its own size.
        query = _field_sum(offered[:, :, : inputs.clicked.shape[-1]])[:, :, None]
        hidden = (
            _dot(query * clicked[:, None], weights["attention_product"])
            + _dot(inputs.likeness, weights["attention_likeness"])
            + _dot(query, weights["attention_query"])
            + _dot(clicked[:, None], weights["attention_clicked"])
        )
        # As in DIN there is no softmax, so that the strength of an interest survives.
        share = share * (1 + _dot(xp.maximum(hidden, 0), weights["attention_out"])[..., 0])
    return share @ clicked, (share[:, :, None] @ inputs.likeness)[:, :, 0]


def _towers(xp: ModuleType, parts: Architecture, weights: Weights, bottom: Array) -> Array:
    shared = xp.maximum(bottom[..., :BOTTOM], 0)
    if parts.head == "mmoe":
        gates = bottom[..., BOTTOM:].reshape(*bottom.shape[:2], len(TASKS), EXPERTS)
        gates = xp.exp(gates - gates.max(-1, keepdims=True))
        mixed = (gates / gates.sum(-1, keepdims=True)) @ shared.reshape(*bottom.shape[:2], EXPERTS, -1)
        views = [mixed[:, :, task] for task in range(len(TASKS))]
    else:
        views = [shared] * len(TASKS)
    hidden = [_dot(view, weights["tower"][task]) for task, view in enumerate(views)]
    return (xp.maximum(xp.stack(hidden, axis=-2) + weights["tower_bias"], 0) * weights["tower_out"]).sum(-1)


def _chained(xp: ModuleType, total: Array) -> Array:
    """ESMM: P(interaction) = P(click) * P(interaction | click), from log-odds to log-odds."""
    click, given_click = total[..., 0], total[..., 1]
    both = click + given_click - xp.logaddexp(0, xp.logaddexp(click, given_click))
    return xp.stack([click, both], axis=-1)


def _dot(values: Array, matrix: Array) -> Array:
    """One matrix product, where NumPy would loop over the leading axes."""
    return (values.reshape(-1, matrix.shape[0]) @ matrix).reshape(*values.shape[:-1], matrix.shape[1])


def _field_sum(embeddings: Array) -> Array:
    """`embeddings.sum(-2)` as a matrix product, which NumPy does several times faster."""
    return _dot(_flat(embeddings), _stacked_identities(embeddings.shape[-2]))


@cache
def _stacked_identities(count: int) -> Array:
    return np.tile(np.eye(WIDTH, dtype=np.float32), (count, 1))


def _flat(values: Array) -> Array:
    return values.reshape(*values.shape[:2], -1)


def initial_weights(
    parts: Architecture, sample: Inputs, vocabulary: int, rng: np.random.Generator
) -> Weights:
    """Output layers start at zero, so the network starts as a constant and adds what the data supports."""
    tasks, pair = len(TASKS), sample.likeness.shape[-1]
    request = _flat(sample.request.evidence).shape[-1] + sample.amounts.shape[-1]
    candidate = _flat(sample.candidate.evidence).shape[-1] + sample.upstream.shape[-1] + pair
    deep_request = request + sample.request.rows.shape[-1] * WIDTH
    deep_candidate = candidate + (sample.candidate.rows.shape[-1] + 1) * WIDTH
    deep_scale = (deep_request + deep_candidate) ** -0.5
    bottom, view = (BOTTOM + tasks * EXPERTS, BOTTOM // EXPERTS) if parts.head == "mmoe" else (BOTTOM, BOTTOM)
    shapes_and_scales = {
        "embeddings": ((vocabulary, WIDTH), 0.01),
        "bias": ((tasks,), 0),
        "wide_request": ((request, tasks), 0),
        "wide_candidate": ((candidate, tasks), 0),
        "crossing": ((WIDTH, tasks), 0.5),
        "deep_request": ((deep_request, bottom), deep_scale),
        "deep_candidate": ((deep_candidate, bottom), deep_scale),
        "deep_bias": ((bottom,), 0),
        "tower": ((tasks, view, TOWER), view**-0.5),
        "tower_bias": ((tasks, TOWER), 0),
        "tower_out": ((tasks, TOWER), 0),
        "attention_product": ((WIDTH, ATTENTION), 0.5),
        "attention_likeness": ((pair, ATTENTION), 0.5),
        "attention_query": ((WIDTH, ATTENTION), 0.5),
        "attention_clicked": ((WIDTH, ATTENTION), 0.5),
        "attention_out": ((ATTENTION, 1), 0),
    }
    return {
        name: (scale * rng.standard_normal(shape)).astype(np.float32)
        for name, (shape, scale) in shapes_and_scales.items()
    }
