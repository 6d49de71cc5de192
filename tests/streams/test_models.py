import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rerank import Engine
from rerank.items import describe
from streams import models
from streams.errors import UserError
from tests.support.messages import request, scored
from tests.support.tastes import START, catalog

STORED = Path(__file__).parents[1] / "stored" / "model-v1.npz"


def chances(model):
    items, scores = catalog(), np.array([0.1, np.nan, 0.9])
    candidates, clicked = describe(items[:3]), describe(items[7:9] + items[13:14])
    return np.array(model.predict(candidates, clicked, "u0-5", START, {"tab": "home"}, scores, scores))


def bolder(model):
    return replace(model, calibration=model.calibration + np.array([[0], [1]]))


def rewritten(path, **changes):
    with np.load(STORED) as arrays, path.open("wb") as file:
        np.savez(
            file, **{name: array for name, array in (dict(arrays) | changes).items() if array is not None}
        )


def header(**fields):
    return np.frombuffer(json.dumps(fields).encode(), np.uint8)


def test_a_version_1_file_predicts_what_it_did_when_it_was_written():
    expected = [[0.31, 0.60215, 0.32749], [0.00867, 0.16621, 0.01493]]
    np.testing.assert_allclose(chances(models.load(STORED)), expected, atol=1e-4)


def test_a_saved_model_comes_back_the_same(tmp_path):
    model = bolder(models.load(STORED))
    models.save(model, tmp_path / "model")
    loaded = models.load(tmp_path / "model")
    assert loaded.id == model.id != models.load(STORED).id
    assert (chances(loaded) == chances(model)).all()
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_the_hash_on_a_feed_tells_models_apart():
    model = models.load(STORED)
    engines = [Engine(model=one) for one in (None, model, bolder(model), models.load(STORED))]
    hashes = [engine.rank(request(scored("ab")))["settings"] for engine in engines]
    assert (len(set(hashes)), hashes[1]) == (3, hashes[3])


def test_serving_imports_no_training_framework():
    code = "import sys, pathlib, streams.models as m; m.load(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, STORED], text=True)
    assert not {"jax", "optax"} & set(loaded.split())


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda _: b"{}", lambda content: content[:-99], flipped])
def test_a_damaged_file_is_refused(tmp_path, damage):
    (tmp_path / "model").write_bytes(damage(STORED.read_bytes()))
    with pytest.raises(UserError, match="is damaged, or is not a model"):
        models.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"header": header(version=2, architecture="new")}, "format 2.*upgrade feedloom"),
        ({"header": header(version=1, architecture={}, layout={"tags": 5})}, "damaged"),
        ({"totals": np.array([{"an": "object"}])}, "allow_pickle"),
        ({"weights.bias": np.array([np.nan, 0])}, "not finite"),
        ({"weights.embeddings": np.zeros((1, 8), np.float32)}, "do not match"),
        ({"knots": np.zeros((2, 3))}, "do not match"),
        ({"weights.tower": None}, "damaged"),
    ],
)
def test_a_whole_file_that_cannot_serve_is_refused(tmp_path, changes, reason):
    rewritten(tmp_path / "model", **changes)
    with pytest.raises(UserError, match=reason):
        models.load(tmp_path / "model")


def test_the_watcher_needs_a_good_file_to_start(tmp_path):
    with pytest.raises(UserError, match="cannot read the model"):
        models.ModelWatcher(tmp_path / "model")


def test_the_watcher_swaps_good_files_and_outlives_bad_ones(tmp_path, caplog):
    path, first = tmp_path / "model", models.load(STORED)
    models.save(first, path)
    watcher = models.ModelWatcher(path)
    assert not watcher.poll()
    for refusals, spoil in enumerate([lambda: path.write_bytes(b"half a file"), path.unlink], 1):
        spoil()
        assert not watcher.poll() and not watcher.poll()
        assert (watcher.model.id, watcher.refused) == (first.id, refusals)
    assert caplog.text.count(f"keeping model {first.id}") == 2
    models.save(bolder(first), path)
    assert watcher.poll() and not watcher.poll()
    assert (chances(watcher.model) > chances(first)).all()
