import json
import subprocess
import sys

import pytest

from tests.support.messages import T, event, ids, request, scored
from tests.support.recordings import kcat, lines


def replay(*arguments, stdin=None):
    command = [sys.executable, "-m", "streams", "replay", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    return [json.loads(line) for line in done.stdout.splitlines()], done


def test_files_are_merged_in_time_order_with_their_catalog_and_params(tmp_path):
    lists, others, rewards = (tmp_path / name for name in ("lists.jsonl", "others.jsonl", "rewards.jsonl"))
    lists.write_text(lines(*(request(scored("abcd")[::-1], ts=T + step) for step in (20, 0))))
    switch = kcat("feedloom.params", "passthrough", {"type": "passthrough", "format": 1, "on": True}, T + 15)
    others.write_text(lines({"item_id": "a", "withdrawn": True}, event("hide", "b", ts=T + 10), switch))
    feeds, done = replay(lists, others, "--rewards", rewards)
    assert ([ids(feed) for feed in feeds], done.returncode) == ([["b", "c", "d"], ["d", "c"]], 0)
    assert json.loads(rewards.read_text().splitlines()[0])["impressions"] == 3


def test_bad_lines_are_named_and_the_rest_is_served():
    partly = request([{"item_id": "x", "score": "high"}, *scored("b")])
    text = "{\n" + lines(request(scored("a"), k=-1), partly, event("scroll", "a"), request(scored("c")))
    feeds, done = replay("-", stdin=text)
    assert ([ids(feed) for feed in feeds], done.returncode) == ([["b"], ["c"]], 1)
    for expected in (
        ":1: invalid_json",
        ":2: invalid_field",
        ":3: invalid_field: left out candidates[0]",
        "'scroll'",
    ):
        assert expected in done.stderr
    assert "Traceback" not in done.stderr


def test_catalog_changes_and_times_of_zero_are_ordered_as_a_worker_would():
    gone, listed = {"item_id": "a", "withdrawn": True}, request(scored("abc"))
    changes = kcat("items", "a", {"item_id": "a"}, T - 1, offset=1), kcat("items", "a", gone, T - 2, offset=2)
    console = 'b\t{"item_id":"b"}\nb\tnull\nb\t{"item_id":"b","withdrawn":true}\n'
    hide = kcat("events", "u", event("hide", "c", ts=0), T + 5000)
    feeds, _ = replay("-", stdin=console + lines(*changes, kcat("candidates", "u", listed), hide))
    assert [ids(feed) for feed in feeds] == [["c"]]


@pytest.mark.parametrize("inline", [False, True])
def test_vectors_replace_the_recorded_ones(tmp_path, inline):
    old = {"a": [1, 0], "b": [1, 0], "c": [-1, 0], "gone": [0, 1], "far": [0, 1]}
    new = old | {"b": [-1, 0], "c": [1, 0]}
    listed = scored(old, **({"embedding": old.get} if inline else {}))
    entries = [{"item_id": name, "embedding": old[name], "withdrawn": name == "gone"} for name in old]
    recording, vectors = tmp_path / "traffic.jsonl", tmp_path / "vectors.jsonl"
    recording.write_text(lines(*(kcat("items", e["item_id"], e, T - 1) for e in entries), request(listed)))
    vectors.write_text(lines(*({"item_id": name, "embedding": new[name]} for name in new)))

    (feed,), done = replay(recording, "--vectors", vectors, "--set", "diversity.theta=0")
    assert (ids(feed)[:2], "gone" in ids(feed), done.stderr) == (["a", "b"], False, "")
    (feed,), done = replay(recording, vectors, "--set", "diversity.theta=0")
    assert ids(feed)[:2] == ["a", "c"]
    (line,) = done.stderr.splitlines()
    assert "replaced 5 " in line and f"--vectors {vectors}" in line
