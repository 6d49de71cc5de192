"""LightGBM on KuaiRand, as a practitioner would set it up: target encodings, raw columns, early stopping."""

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.ranking_data import AMOUNTS, ATTRIBUTES, LABELS

TASKS = ["click", "interaction"]
ENCODED = ["user_id", "video_id", "author_id", "category", "tag", "video_type", "hour", *ATTRIBUTES, *LABELS]
RAW = ["video_duration", *AMOUNTS, "hour"]
FOLDS, PRIOR = 5, 20
PARAMETERS = {  # The best of three settings on the two days before the test day.
    "objective": "binary",
    "learning_rate": 0.05,
    "num_leaves": 15,
    "extra_trees": True,
    "min_data_in_leaf": 200,
    "feature_fraction": 0.3,
    "lambda_l2": 10,
    "max_bin": 63,
    "num_threads": 1,
    "verbose": -1,
}


def predict(log: pd.DataFrame, known: int, seed: int) -> NDArray[np.float64]:
    """Chances for the rows after the first `known`, the last tenth of which sets the number of trees."""
    features, labels = _features(log, known, seed), log[TASKS].to_numpy(np.float32)
    parameters, cut, chances = PARAMETERS | {"seed": seed}, known * 9 // 10, []
    for label in labels.T:
        early = lightgbm.Dataset(features[:cut], label[:cut])
        late = early.create_valid(features[cut:known], label[cut:known])
        stop = lightgbm.early_stopping(50, verbose=False)
        trees = lightgbm.train(parameters, early, 1_000, [late], callbacks=[stop]).best_iteration
        booster = lightgbm.train(parameters, lightgbm.Dataset(features[:known], label[:known]), trees)
        chances.append(booster.predict(features[known:]))
    return np.stack(chances, axis=1)


def _features(log: pd.DataFrame, known: int, seed: int) -> NDArray[np.float32]:
    """Each known row is encoded from the other folds, and each later row from all the known ones."""
    log = log.assign(hour=log.hourmin // 100)
    labels = log[TASKS].to_numpy(np.float64)[:known]
    folds = np.full(len(log), FOLDS)
    folds[:known] = np.random.default_rng(seed).integers(FOLDS, size=known)
    columns = [log[name].to_numpy(np.float64) for name in RAW]
    for name in ENCODED:
        codes, values = pd.factorize(log[name], use_na_sentinel=False)
        sums = np.zeros((3, FOLDS + 1, len(values)))
        for total, amounts in zip(sums, [1, *labels.T], strict=True):
            np.add.at(total, (folds[:known], codes[:known]), amounts)
        shown, *hits = (sums.sum(axis=1, keepdims=True) - sums)[:, folds, codes]
        columns += [
            (hit + PRIOR * rate) / (shown + PRIOR) for hit, rate in zip(hits, labels.mean(0), strict=True)
        ]
        if name.endswith("_id"):  # Later rows are counted from five folds and known rows from four.
            columns.append(shown * np.where(folds == FOLDS, 1 - 1 / FOLDS, 1))
    return np.stack(columns, axis=1, dtype=np.float32)
