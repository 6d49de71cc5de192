import gzip
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from streams.cli.app import build
from streams.errors import UserError

TS = 1_700_000_000_000


def visits(*sessions, repeats=20, **fields):
    return [
        {"user_id": f"u{n}", "item_id": item, "type": "click", "ts": TS + step * 1000, **fields}
        for n, session in enumerate(sessions * repeats)
        for step, item in enumerate(session)
    ]


def catalog(item_ids):
    return [{"item_id": item_id} for item_id in item_ids]


@pytest.fixture
def embed(tmp_path):
    def run(messages, *flags, out="out.jsonl"):
        lines = (line if isinstance(line, str) else json.dumps(line) for line in messages)
        (tmp_path / "in.jsonl").write_text("\n".join(lines))
        arguments = ["--out", out if out == "-" else str(tmp_path / out), "--walks", "200", "--threads", "1"]
        return CliRunner().invoke(build(), ["embed", str(tmp_path / "in.jsonl"), *arguments, *flags])

    return run


def written(text):
    return {str(item["item_id"]): item for item in map(json.loads, text.splitlines())}


def test_the_latest_message_of_each_item_keeps_every_other_field(embed, tmp_path):
    odd = {
        "title": '夜班\n"',
        "own": {"big": 2**70, "none": None},
        "published_at": "2023-01-01T00:00:00+02:00",
    }
    items = [{"item_id": 1, "category": "x", **odd}, {"item_id": "cold", "category": "x", "withdrawn": True}]
    tombstone = {
        "topic": "feedloom.items",
        "partition": 0,
        "offset": 0,
        "ts": TS,
        "key": "gone",
        "payload": None,
    }
    stale = [{"item_id": "1", "title": "old"}, {"item_id": "gone"}, {"item_id": "bare", "embedding": [1, 2]}]
    result = embed([*stale, *items, tombstone, *visits(["1", "gone"], "yz")], "--dimensions", "8", out="o.gz")

    found = written(gzip.decompress((tmp_path / "o.gz").read_bytes()).decode())
    vectors = [found[item_id].pop("embedding") for item_id in ("1", "cold")]
    assert found == {"1": items[0], "cold": items[1], "bare": {"item_id": "bare"}}
    assert np.shape(vectors) == (2, 8)
    assert np.dot(*vectors) > 0.8
    assert "3 items: 1 learnt from behaviour, 1 from attributes alone, 1 with neither" in result.stderr


def test_other_business_lines_and_mapped_types_teach_but_impressions_and_hides_do_not(embed):
    events = visits("aJb", "cKd", domain="jobs", type="Apply")
    events += visits("ac", "bd", repeats=200, type="impression") + visits("ac", repeats=200, type="hide")
    result = embed(catalog("abcd") + events, "--set", "events.types.apply=click", out="-")
    a, b, c, d = (np.array(item["embedding"]) for item in written(result.stdout).values())
    assert min(a @ b, c @ d) > 0.3 > 0 > a @ c


def test_a_repeated_event_counts_once(embed):
    events = [event | {"event_id": n} for n, event in enumerate(visits("ab", "bc", "cd"))]
    again = [event | {"ts": TS + 9000} for event in events[::2]]
    once, twice = (embed(catalog("abcd") + given, out="-").stdout for given in (events, events + again))
    assert len(written(once)) == 4
    assert once == twice


def test_items_outside_the_catalog_are_written_only_when_asked_for(embed):
    request = {"request_id": "r", "ts": TS, "candidates": [{"item_id": "a", "score": 1, "tags": ["t"]}]}
    assert "--uncatalogued" in str(embed(visits("ab")).exception)
    bare = request | {"candidates": [{"item_id": "b", "score": 1}]}
    found = written(embed([request, bare, *visits("ab")], "--uncatalogued", out="-").stdout)
    assert {name: sorted(item) for name, item in found.items()} == {
        "a": ["embedding", "item_id", "tags"],
        "b": ["embedding", "item_id"],
    }


def test_bad_lines_are_named_and_the_rest_is_still_written(embed, tmp_path):
    result = embed([*catalog("ab"), "{broken", {"item_id": "c", "tags": {}}, *visits("ab")])
    assert str(result.exception).startswith("2 bad lines")
    assert "in.jsonl:3:" in result.stderr
    assert set(written((tmp_path / "out.jsonl").read_text())) == {"a", "b"}


@pytest.mark.parametrize(
    ("events", "flags", "out", "message"),
    [
        ([], [], "out.jsonl", "nothing to learn"),
        (visits("a", "b"), [], "out.jsonl", "--session-minutes"),
        (visits("ab"), ["--ignore", "colour"], "out.jsonl", "attributes.NAME"),
        (visits("ab"), [], "in.jsonl", "would replace the input"),
        (visits("ab"), [], "missing/out.jsonl", "cannot write"),
    ],
)
def test_a_refusal_says_why_and_leaves_the_old_output(embed, tmp_path, events, flags, out, message):
    (tmp_path / "out.jsonl").write_text("old")
    error = embed(catalog("ab") + events, *flags, out=out).exception
    assert isinstance(error, UserError)
    assert message in str(error)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.jsonl", "out.jsonl"]
    assert (tmp_path / "out.jsonl").read_text() == "old"
