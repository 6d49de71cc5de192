"""Greedy selection by its definition: a determinant in float64 for every candidate at every pick."""

import numpy as np

TOLERANCE = 1e-4


def cosine_matrix(vectors):
    vectors = np.asarray(vectors, np.float64)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    unit = vectors / np.where(lengths > 0, lengths, 1)
    matrix = 0.999 * (1 + unit @ unit.T) / 2
    np.fill_diagonal(matrix, 1)
    return matrix


def penalties(method, matrix, shown, window, rows, overlap=None):
    """Of each of the rows, after those that were `shown`."""
    recent = list(shown if window is None else shown[max(len(shown) - window, 0) :])
    if method == "none" or (method == "mmr" and not recent):
        return np.zeros(len(rows))
    hidden = overlap(len(recent))[rows] if overlap else 0
    if method == "mmr":
        return matrix[np.ix_(rows, recent)].max(axis=1) + hidden
    sets = np.array([[*recent, row] for row in rows])
    with_row = np.linalg.slogdet(matrix[sets[:, :, None], sets[:, None, :]]).logabsdet
    residuals = np.exp(with_row - np.linalg.slogdet(matrix[np.ix_(recent, recent)]).logabsdet) - hidden
    return -np.log(residuals) if method == "dpp" else 1 - np.sqrt(residuals)


def shortfalls(method, picks, scores, matrix, theta, window=None, history=0, rivals=None, overlap=None):
    """How far each pick's gain is below the best. `rivals(earlier_picks, left)` narrows the choice."""
    picks, left, found = list(picks), list(range(len(scores))), []
    for place, pick in enumerate(picks):
        choice = np.array(rivals(picks[:place], left) if rivals else left)
        assert pick in choice, f"place {place} went to {pick}, which is not one of {choice}"
        shown = [*range(history), *(history + earlier for earlier in picks[:place])]
        costs = penalties(method, matrix, shown, window, history + choice, overlap)
        gains = theta * np.asarray(scores, np.float64)[choice] - (1 - theta) * costs
        found.append(gains.max() - gains[choice == pick][0])
        left.remove(pick)
    return np.array(found)
