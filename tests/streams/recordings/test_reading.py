import bz2
import gzip
import json
import lzma
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.messages import Record
from schemas.settings import Settings
from streams.errors import UserError
from streams.files import writing
from streams.recordings import envelope_line, read, splitting
from tests.support.recordings import CLEAN, CLICK, ITEM, LIST, T, kcat, lines, text


def rpk(kind, key, message):
    return {"topic": kind, "key": key, "value": text(message), "timestamp": T, "partition": 0, "offset": 7}


def each(form):
    return "".join(form(kind, key, message) + "\n" for kind, key, message in CLEAN)


@pytest.fixture(params=["whole", "in small parts"])
def reads(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(splitting, "READ_BYTES", 3)
        monkeypatch.setattr(splitting, "LONGEST_LINE", 5)


BARE = lines(ITEM, LIST, CLICK)
FORMS = {
    "bare": BARE,
    "no last newline": BARE.rstrip(),
    "bom, crlf and blank lines": "\ufeff" + BARE.replace("\n", "\r\n \r\n"),
    "files with boms joined": each(lambda kind, key, message: "\ufeff" + text(message)),
    "reversed": lines(CLICK, LIST, ITEM),
    "array": text([ITEM, LIST, CLICK]),
    "pretty array": text([ITEM, LIST, CLICK], indent=2),
    "array of lines": f"[\n{text(ITEM)},\n{text(LIST)},\n{text(CLICK)}\n]\n",
    "pretty": each(lambda kind, key, message: text(message, indent="\t")),
    "kcat": each(lambda kind, key, message: text(kcat(f"prod.eu.{kind}", key, message))),
    "kcat, other topics": each(lambda kind, key, message: text(kcat(kind[::-1], key, message))),
    "kcat through jq": each(lambda *m: text(kcat(*m) | {"payload": m[2]}, indent=2)),
    "kcat, numbers as strings": each(lambda *m: text(kcat(*m, ts=str(T), offset="7"))),
    "kcat, framed": each(lambda kind, key, message: text(kcat("t", key, "\0\0\0\0\x07" + text(message)))),
    "rpk": each(lambda *m: text(rpk(*m), indent=2)),
    "console": BARE + "Processed a total of 3 messages\n",
    "console, keys": each(lambda kind, key, message: f"{key}\t{text(message)}"),
    "console, times": each(lambda kind, key, message: f"CreateTime:{T}\t{text(message)}"),
    "console, all columns": each(
        lambda kind, key, message: f"CreateTime:{T}\tPartition:1\tOffset:9\ta:1,b:2\t{key}\t{text(message)}"
    ),
    "console, no keys": each(lambda kind, key, message: f"NO_TIMESTAMP\tNO_HEADERS\tnull\t{text(message)}"),
    "console, schema id 10": each(lambda kind, key, message: f"\0\0\0\0\n{text(message)}"),
    "console, schema id 9": each(lambda kind, key, message: f"{key}\t\0\0\0\0\t{text(message)}"),
    "gzip": gzip.compress(BARE.encode()),
    "bzip2": bz2.compress(BARE.encode()),
    "xz": lzma.compress(BARE.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_messages(load, reads, form):
    entries, bad = load(FORMS[form])
    assert bad == []
    unframed = [e.record.value[5:] if e.record.value[0] == 0 else e.record.value for e in entries]
    found = [(e.kind, e.record.key.decode(), json.loads(v)) for e, v in zip(entries, unframed, strict=True)]
    assert found == CLEAN


def test_compressed_standard_input_is_read():
    script = (
        "from schemas.settings import Settings; from streams.recordings import read\n"
        "for entry in read(['-'], Settings(), print): print(entry.file, entry.line, entry.kind)"
    )
    done = subprocess.run([sys.executable, "-c", script], input=FORMS["gzip"], capture_output=True)
    assert done.stdout == b"<stdin> 1 items\n<stdin> 2 candidates\n<stdin> 3 events\n"


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ({"request_id": "r", "user_id": "u", "items": []}, "feeds"),
        ({"request_id": "r", "user_id": "u"}, "candidates"),
        ({"request_id": "r", "candidates": [{"item_id": 1, "score": float("nan")}]}, "candidates"),
        ({"type": "generation", "format": 1, "generation": 2}, "params"),
        ({"format": 1, "user_id": "u", "day": 3}, "rewards"),
        ({"item_id": 1, "type": "Click", "ts": T}, "events"),
        ({"item_id": 1, "type": "comment"}, "items"),
        ({"item_id": 1, "user_id": None, "candidates": None}, "items"),
        ({"item_id": 1, "topic": "sport", "value": 3, "payload": "x"}, "items"),
    ],
)
def test_a_bare_lines_fields_tell_its_kind(load, message, kind):
    assert [entry.kind for entry in load(lines(message))[0]] == [kind]


def test_a_configured_topic_name_wins_over_its_ending(load):
    entries, _ = load(lines(kcat("app.events", "u", "broken")), topics={"candidates": "app.events"})
    assert [(e.kind, e.record.value) for e in entries] == [("candidates", b"broken")]


@pytest.mark.parametrize(
    "line",
    [
        text(kcat("x.items", "a1", None)),
        text(kcat("catalog", "a1", None)),
        text({"topic": "x.items", "key": "a1", "timestamp": T, "partition": 0, "offset": 1}),
        "a1\tnull",
    ],
)
def test_tombstones_are_kept(load, line):
    assert [(e.kind, e.record.key, e.record.value) for e in load(line)[0]] == [("items", b"a1", None)]


def test_a_null_among_clicks_forgets_no_item(load):
    entries, _ = load(lines(kcat("clicks", "42", CLICK), kcat("clicks", "42", None)))
    assert [entry.kind for entry in entries] == ["events", "events"]


@pytest.mark.parametrize(
    "headers",
    [["a", "1", "a", None], {"a": ["1", None]}, [{"key": "a", "value": "1"}, {"key": "a"}]],
)
def test_headers_are_read_in_each_tools_form(load, headers):
    (entry,), _ = load(lines(kcat("events", "u", CLICK, headers=headers)))
    assert list(entry.record.headers) == [("a", b"1"), ("a", None)]


def test_the_raw_bytes_that_kcat_prints_are_kept(load):
    (entry,), _ = load(b'{"topic":"events","offset":1,"key":"\xff\xfe","payload":"caf\xe9 \xc3\xa9"}\n')
    assert (entry.record.key, entry.record.value) == (b"\xff\xfe", b"caf\xe9 \xc3\xa9")


SOME_BYTES = st.none() | st.binary(max_size=20) | st.text(max_size=20).map(str.encode)


@given(key=SOME_BYTES, value=SOME_BYTES, headers=st.lists(st.tuples(st.text(), SOME_BYTES), max_size=3))
def test_any_record_survives_being_written_and_read(tmp_path_factory, key, value, headers):
    path = tmp_path_factory.getbasetemp() / "round-trip.jsonl.zst"
    record = Record("feedloom.dead-letters", 3, 2**40, T, key, value, tuple(headers))
    with writing(path) as writer:
        writer.write(envelope_line(record))
    assert [entry.record for entry in read([path], Settings(), pytest.fail)] == [record]


def test_the_stored_recording_still_opens():
    sample = Path(__file__).parents[2] / "stored" / "recording.jsonl"
    assert [entry.record for entry in read([sample], Settings(), pytest.fail)] == [
        Record("feedloom.items", 0, 0, T, b"a1", None),
        Record("feedloom.events", 2, 5, T + 1, b"\xff", b"caf\xe9", (("trace", b"t1"), ("empty", None))),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"request_id":"r0","candidates":[', "invalid_json"),
        ('{"request_id":"r0","candidates":[{"item_id":"a"}', "invalid_json"),
        ('{"request_id":"r', "invalid_json"),
        ("{", "invalid_json"),
        ("[2024-01-01 10:00:00] WARN broker gone", "invalid_json"),
        ("[1, 2]", "invalid_json"),
        ("null", "invalid_json"),
        pytest.param('{"a":' * 50_000, "invalid_json", id="deep"),
        ('{"hello":"world"}', "unknown_kind"),
        (text(kcat("elsewhere", "k", "plain text")), "invalid_json"),
        (text(kcat("events", "k", CLICK, offset=2**70)), "invalid_envelope"),
        (text(kcat("events", "k", CLICK, headers=["odd"])), "invalid_envelope"),
        (text({"topic": "items", "key": "a", "ts": T, "offset": 1}), "invalid_envelope"),
        (text({"topic": "items", "key": "a", "value_size": 9, "offset": 1}), "invalid_envelope"),
    ],
)
def test_a_bad_line_is_named_and_costs_only_itself(load, reads, line, cause):
    entries, bad = load(lines(ITEM) + line + "\n" + lines(LIST, CLICK))
    assert [(Path(b.file).name, b.line, b.cause) for b in bad] == [("file0", 2, cause)]
    assert [(e.kind, e.line) for e in entries] == [("items", 1), ("candidates", 3), ("events", 4)]


@pytest.mark.parametrize("array", [False, True])
def test_a_broken_pretty_object_is_named_once_and_its_candidates_do_not_become_items(load, reads, array):
    pretty = text([LIST, CLICK], indent=2) if array else text(LIST, indent=2) + "\n" + text(CLICK, indent=2)
    entries, bad = load(pretty.replace('"r1"', "r1"))
    assert [(b.line, b.cause) for b in bad] == [(1 + array, "invalid_json")]
    assert [(e.kind, e.line) for e in entries] == [("events", 12 + array)]


def test_a_truncated_archive_gives_what_it_holds_and_says_so(load):
    whole = gzip.compress(lines(*(CLICK | {"event_id": n} for n in range(20_000))).encode())
    entries, bad = load(whole[: len(whole) // 2])
    assert len(entries) > 5000
    assert [(b.line, b.cause) for b in bad] == [(len(entries) + 1, "unreadable")]


@pytest.mark.parametrize("stamp", [T, T // 1000, T / 1000, str(T), "2023-11-14T22:13:20Z"])
def test_an_envelopes_timestamp_may_be_spelt_like_any_time(load, stamp):
    assert [e.record.timestamp for e in load(lines(kcat("events", "u", CLICK, stamp)))[0]] == [T]


def test_an_empty_file_gets_a_warning(load, capsys):
    assert load("\n") == ([], [])
    assert "file0 holds no records" in capsys.readouterr().err


def test_utf16_is_named(load):
    entries, (bad,) = load(BARE.encode("utf-16"))
    assert entries == []
    assert "UTF-16" in bad.detail


@pytest.mark.parametrize("name", ["missing.jsonl", "."])
def test_a_path_that_cannot_be_opened_stops_before_any_entry(tmp_path, name):
    (tmp_path / "good").write_text(BARE)
    with pytest.raises(UserError, match="cannot read"):
        next(read([tmp_path / "good", tmp_path / name], Settings(), pytest.fail))


JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(st.characters(), max_size=4) | st.just("events"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("key"), inner),
    max_leaves=3,
)
NAMES = st.sampled_from([*kcat("", "", None), *LIST, *CLICK, "value", "timestamp", "headers", "format"])


@given(st.lists(st.binary() | st.dictionaries(NAMES, JSON).map(lambda m: json.dumps(m).encode())))
def test_no_content_stops_the_reading(load, junk):
    entries, _ = load(b"\n".join([b"", *junk, b"\n\n\n\n", lines(CLICK).encode()]))
    assert text(CLICK).encode() in [entry.record.value for entry in entries]
