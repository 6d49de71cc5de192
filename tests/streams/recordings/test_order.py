import json
import random
import time
import tracemalloc

import pytest

from schemas.settings import Settings
from streams.recordings import read, sorting, splitting
from tests.support.recordings import CLICK, T, kcat, lines, text


def event(name, ts=None):
    return CLICK | {"event_id": name, "ts": ts}


def names(entries):
    messages = [json.loads(entry.record.value) for entry in entries]
    return [message.get("event_id", message.get("item_id")) for message in messages]


def test_files_merge_by_time_however_it_is_spelt(load):
    first = lines(
        event("d", T + 3000), event("e"), {"item_id": "late", "ts": T + 1500}, event("b", T / 1000 + 1)
    )
    second = lines(event("c", str(T + 2000)), {"item_id": "untimed"}, event("a", "2023-11-14T23:13:20+01:00"))
    entries, _ = load(first, second)
    assert names(entries) == ["untimed", "a", "b", "late", "c", "d", "e"]
    assert [e.record.timestamp - T for e in entries] == [0, 0, 1000, 1500, 2000, 3000, 3000]


def test_a_bare_lines_kafka_timestamp_is_never_in_the_future(load):
    (entry,), _ = load(lines(event("a", 4 * T)))
    assert T < entry.record.timestamp <= time.time() * 1000


def test_an_envelope_is_placed_by_its_own_time_unless_that_is_absent_or_wild(load):
    stamped = [(event("c"), T + 2), (event("a", T), T + 9), (event("b", 4 * T), T + 1)]
    assert names(load(lines(*(kcat("events", "u", m, ts) for m, ts in stamped)))[0]) == ["a", "b", "c"]


def test_in_a_backfill_items_keep_their_place_among_the_traffic(load):
    later = T + 10**10
    traffic = lines(
        kcat("events", "u", event("a", T), later + 1), kcat("events", "u", event("b", T + 1), later + 3)
    )
    items = lines(
        kcat("items", "i", {"item_id": "old"}, later), kcat("items", "i", {"item_id": "new"}, later + 2)
    )
    assert names(load(traffic, items)[0]) == ["old", "a", "new", "b"]


def test_a_catalog_newer_than_all_traffic_comes_first_but_a_late_change_does_not(load):
    newer = lines(kcat("items", "i", {"item_id": "newer"}, T + 10**10))
    assert names(load(lines(event("a", T)), newer)[0]) == ["newer", "a"]
    assert names(load(lines({"item_id": "first"}, event("a", T)), newer)[0]) == ["first", "a", "newer"]


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(sorting, "MEMORY_BYTES", 50_000)
    monkeypatch.setattr(sorting, "BLOCK_BYTES", 5_000)
    monkeypatch.setattr(sorting, "MOST_RUNS", 4)


@pytest.mark.parametrize("disorder", [0, 30, 10_000])
def test_sorting_on_disk_is_stable(load, little_memory, disorder):
    chance = random.Random(disorder)
    events = [event(n, T + (n + chance.randint(0, disorder)) // 20) for n in range(2000)]
    entries, _ = load(lines(*events[:700]), lines(*events[700:]))
    assert names(entries) == [e["event_id"] for e in sorted(events, key=lambda e: e["ts"])]


@pytest.mark.parametrize("form", [lambda events: lines(*events), text], ids=["lines", "one-line array"])
def test_memory_stays_far_below_the_size_of_the_recording(tmp_path, little_memory, monkeypatch, form):
    monkeypatch.setattr(splitting, "LONGEST_LINE", 20_000)
    path = tmp_path / "large"
    path.write_text(form([event(n, T - n) | {"padding": "x" * 5000} for n in range(3000)]))
    settings = Settings()
    tracemalloc.start()
    try:
        assert sum(1 for _ in read([path], settings, pytest.fail)) == 3000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 8
    finally:
        tracemalloc.stop()
