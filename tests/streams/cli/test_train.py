import sys

import msgspec
import pytest

import rerank.learning.ranking
from schemas.settings import Settings
from streams import models
from streams.cli.train import train
from streams.errors import UserError
from streams.examples import read_examples
from streams.recordings import BadLines
from tests.support.recordings import T, kcat, lines
from tests.support.tastes import START, catalog, traffic, trained, write


def test_a_bad_line_is_named_and_fails_the_command_but_the_model_is_written(tmp_path, capsys):
    pytest.importorskip("jax")
    recording = write(
        tmp_path / "traffic.jsonl", [{"user_id": "u", "item_id": "i1", "type": []}, *trained().messages]
    )
    with pytest.raises(UserError, match="1 bad line"):
        train([str(recording)], tmp_path / "model")
    printed = capsys.readouterr()
    # The same seed and messages give the same model, from a file as from memory.
    assert models.load(tmp_path / "model").id == trained().model.id
    assert f"{trained().held_out['click'].auc:.3f}" in printed.out
    assert printed.err.count("traffic.jsonl:1: ") == 1
    assert "every candidate counted as shown" in printed.err


def test_a_failed_run_leaves_the_old_model(tmp_path):
    pytest.importorskip("jax")
    recording, out = write(tmp_path / "items.jsonl", catalog()), tmp_path / "model"
    out.write_bytes(b"old")
    with pytest.raises(UserError, match="nothing to learn"):
        train([str(recording)], out)
    with pytest.raises(UserError, match="would replace the input"):
        train([str(recording)], recording)
    with pytest.raises(UserError, match="cannot write"):
        train([str(recording)], tmp_path / "absent" / "model")
    assert out.read_bytes() == b"old" and set(tmp_path.iterdir()) == {recording, out}


def test_without_jax_the_error_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    monkeypatch.delitem(sys.modules, "rerank.learning.ranking.training", raising=False)
    monkeypatch.delattr(rerank.learning.ranking, "training", raising=False)
    with pytest.raises(UserError, match=r"needs jax: pip install '.\[train\]'"):
        train(["-"], tmp_path / "model")


def test_recorded_feeds_and_tombstones_are_read(tmp_path):
    candidates = [{"item_id": item, "score": 1} for item in "ab"]
    request = {"request_id": "r", "user_id": "u", "ts": START, "candidates": candidates}
    feed = {
        "request_id": "r",
        "user_id": "u",
        "ts": START,
        "items": [{"item_id": "a", "rank": 1, "score": 1}],
    }
    (tmp_path / "all.jsonl").write_text(
        lines(
            kcat("feedloom.items", "a", {"item_id": "a", "author": "ann"}, START - 2),
            kcat("feedloom.items", "a", None, START - 1),
            kcat("feedloom.candidates", "u", request, START),
            kcat("feedloom.feeds", "u", feed, START + 1),
        )
    )
    examples = read_examples([tmp_path / "all.jsonl"], Settings(), BadLines())
    assert (examples.source, len(examples.times)) == ("feeds", 1)
    assert not examples.seen.candidate[0, 0, 1:].any()


@pytest.mark.parametrize(
    ("ts", "spelt"),
    [(1_700_000_000, str), ("2023-11-14T23:13:20+01:00", str), ("1700000000000", int), (None, int)],
)
def test_a_recorded_feed_is_read_in_any_spelling(tmp_path, ts, spelt):
    items = [{"item_id": spelt(number), "rank": number, "score": 1} for number in (1, 2)]
    feed = {"request_id": spelt(7), "user_id": spelt(8), "ts": ts, "items": items}
    click = {"request_id": "7", "user_id": "8", "item_id": "2", "type": "click", "ts": T + 5}
    (tmp_path / "all.jsonl").write_text(lines(kcat("feedloom.feeds", "8", feed, T), click))
    examples = read_examples([tmp_path / "all.jsonl"], Settings(), bad := BadLines())
    assert (bad.count, examples.source, examples.times.tolist()) == (0, "feeds", [T, T])
    assert examples.outcomes[examples.labels].tolist() == [T + 5]


def test_vectors_outlast_later_entries_of_their_items(tmp_path):
    entries = [
        kcat("feedloom.items", item.item_id, msgspec.to_builtins(item), START - 1) for item in catalog()
    ]
    recording = write(tmp_path / "traffic.jsonl", entries + traffic(2)[0])
    vectors = write(tmp_path / "vectors.jsonl", [{"item_id": i.item_id, "embedding": [1]} for i in catalog()])
    likeness = read_examples([recording], Settings(), BadLines(), vectors=vectors).seen.likeness
    assert likeness[..., 0].any() and (likeness[..., -1] == likeness[..., 0]).all()
    with pytest.raises(UserError, match="has an `embedding`"):
        read_examples([recording], Settings(), BadLines(), vectors=recording)
