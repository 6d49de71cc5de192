import json
import sys
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rerank import Engine
from schemas.decoding import decode_event, decode_item, decode_request
from schemas.errors import BadRecord
from schemas.messages import Record
from tests.support.messages import T, event, request, scored

ITEM = {
    "item_id": "a",
    "type": "video",
    "category": ["jobs", 7],
    "tags": ["x", 2],
    "author": "acme",
    "attributes": {"city": "Leeds"},
    "embedding": [0.1, 0.7],
    "published_at": T,
    "title": "A",
    "withdrawn": False,
}
CANDIDATE = ITEM | {"score": 0.3, "interaction": 0.1, "source": "cf"}
REQUEST = request([CANDIDATE], k=2, context={"a": 1}, explain=True, profile="default", deadline_ms=5)
EVENT = event("click", "a", event_id="e", request_id="r", domain="feed")


def dumps(message):
    return json.dumps(message).encode()


@pytest.mark.parametrize(
    "ts", [T, T // 1000, T / 1000, str(T), "2023-11-14T22:13:20Z", "2023-11-14T23:13:20.000+01:00"]
)
def test_every_spelling_of_a_time_is_the_same_millisecond(ts):
    assert decode_request(dumps(request([], ts=ts))).ts == T
    assert decode_event(dumps(event("click", "a", ts=ts))).ts == T
    assert decode_item(dumps({"item_id": "a", "published_at": ts})).published_at == T


@pytest.mark.parametrize("ts", ["2023-11-14T22:13:20", "yesterday", "nan", -1, T * 1000, True, [T]])
def test_an_ambiguous_time_is_refused_by_name(ts):
    with pytest.raises(BadRecord, match="ts"):
        decode_request(dumps(request([], ts=ts)))


@pytest.mark.parametrize("other", [1, "b", 2**70])
def test_integer_ids_and_numbers_in_strings_are_read(other):
    candidates = [{"item_id": 42, "score": "0.5"}, {"item_id": other, "score": 1}]
    decoded = decode_request(dumps(request(candidates, request_id=7, user_id=0, k="3")))
    assert (decoded.request_id, decoded.user_id, decoded.k) == ("7", "0", 3)
    assert [(c.item_id, c.score) for c in decoded.candidates] == [("42", 0.5), (str(other), 1)]


def test_null_means_absent_and_unknown_fields_are_ignored():
    nulls = dict.fromkeys([*ITEM, "interaction", "source", "colour"]) | {"item_id": "a", "score": 1}
    message = dict.fromkeys(REQUEST) | {"request_id": "r", "candidates": [nulls], "extra": [1]}
    feed = Engine().rank(message)
    assert feed["items"] == [{"item_id": "a", "rank": 1, "score": 1}]
    assert "context" not in feed


@pytest.mark.parametrize("prefix", [b"\x00\x00\x00\x00\x07", b"\x00\x00\x01\xff\x80", b"\xef\xbb\xbf"])
def test_a_schema_registry_frame_or_byte_order_mark_is_passed_over(prefix):
    assert decode_event(prefix + dumps(EVENT)) == decode_event(dumps(EVENT))


@pytest.mark.parametrize(
    ("at", "past", "named"),
    [
        (request(scored(range(10_000))), request(scored(range(10_001))), "10,000"),
        (request(scored(["é" * 512])), request(scored(["é" * 512 + "x"])), "1,024 bytes"),
        (request([], user_id="x" * 1024), request([], user_id="x" * 1025), "1,024 bytes"),
        (request([], request_id="x" * 1024), request([], request_id="x" * 1025), "1,024 bytes"),
    ],
)
def test_a_limit_is_met_and_then_named(at, past, named):
    assert len(decode_request(dumps(at)).candidates) == len(at["candidates"])
    with pytest.raises(BadRecord, match=named) as refusal:
        decode_request(dumps(past))
    assert refusal.value.cause == "limit"


@pytest.mark.parametrize(
    "unusable",
    [
        None,
        7,
        {"score": 1},
        {"item_id": "x"},
        {"item_id": "", "score": 1},
    ]
    + [
        {"item_id": "x", "score": score}
        for score in (float("nan"), float("inf"), "high", "nan", 10**400, True)
    ],
)
def test_an_unusable_candidate_costs_only_itself(unusable):
    problems = []
    decoded = decode_request(dumps(request([*scored("a"), unusable, *scored("b")])), problems)
    assert [candidate.item_id for candidate in decoded.candidates] == ["a", "b"]
    assert [(problem.served, "candidates[1]" in problem.detail) for problem in problems] == [(True, True)]


@pytest.mark.parametrize("embedding", [[float("nan")], [1, None], "0.1,0.2", [[1]], [0.0] * 4097])
def test_an_unusable_embedding_costs_only_itself(embedding):
    problems = []
    item = decode_item(dumps(ITEM | {"embedding": embedding}), problems)
    (candidate,) = decode_request(dumps(request([CANDIDATE | {"embedding": embedding}])), problems).candidates
    assert (item.embedding, item.author, candidate.embedding, candidate.author) == (
        None,
        "acme",
        None,
        "acme",
    )
    assert ["embedding" in problem.detail for problem in problems] == [True, True]
    assert ("4,096" in problems[0].detail) == (len(embedding) == 4097)


def test_half_an_emoji_or_nan_in_passing_costs_nothing():
    passing = {"title": "cut \ud83d", "extra": float("nan"), "note": 'NaN \\ud83d "😀'}
    problems = []
    assert decode_item(dumps(ITEM | passing), problems).title == "cut \ufffd"
    assert decode_event(dumps(EVENT | passing)) == decode_event(dumps(EVENT))
    listed = decode_request(dumps(request([CANDIDATE | passing], context=passing["note"])), problems)
    assert (len(listed.candidates), json.loads(bytes(listed.context)), problems) == (1, passing["note"], [])


def test_half_an_emoji_in_a_user_id_is_refused():
    with pytest.raises(BadRecord, match="user_id"):
        decode_event(dumps(EVENT | {"user_id": "\ud83d"}))


def test_an_unusable_candidate_leaves_the_context_as_it_was_written():
    value = (
        b'{"request_id":1,"context":[1e999,0.10000000000000000001],"candidates":[7,{"item_id":1,"score":1}]}'
    )
    assert bytes(decode_request(value).context) == b"[1e999,0.10000000000000000001]"


@pytest.mark.parametrize("field", ["attributes", "title", "context", "tags", "unknown"])
def test_no_depth_of_nesting_gets_past_decoding_and_fails_later(field):
    engine = Engine()
    for depth in range(sys.getrecursionlimit() - 150, sys.getrecursionlimit()):
        nested = b'"%b":{"a":%b}' % (field.encode(), b"[" * depth + b"]" * depth)
        item = b'{"item_id":1,"score":1,%b}' % nested
        listed = b'{"request_id":%d,%b,"candidates":[%b]}' % (depth, nested, item)
        engine.world.apply("items", [Record("items", 0, 0, T, b"1", item)])
        with suppress(BadRecord):
            assert len(engine.process("candidates", Record("c", 0, 0, T, None, listed)).feed.items) == 1


@pytest.mark.parametrize("decode", [decode_request, decode_event, decode_item])
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "empty"),
        (b"{", "invalid_json"),
        (b'{"x":"\xff"}', "invalid_utf8"),
        (b'{"x":' + b"[" * 100_000, "invalid_json"),
        (b"[]", "invalid_field"),
        (b"{}", "invalid_field"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_value_has_a_cause(decode, value, cause):
    with pytest.raises(BadRecord) as refusal:
        decode(value)
    assert refusal.value.cause == cause


_awkward = [
    2**63,
    -(2**63) - 1,
    2**64,
    10**400,
    1e308,
    -1e308,
    5e-324,
    "",
    "\ud800",
    "\x00",
    '"]}\\',
    "x" * 1025,
]
_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.sampled_from(_awkward),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


def _spoilt(message):
    return st.dictionaries(st.sampled_from(list(message)), _values, max_size=2).map(message.__or__)


@settings(max_examples=300)
@given(
    st.lists(_spoilt(ITEM), max_size=2),
    _spoilt(REQUEST),
    st.lists(_spoilt(CANDIDATE), max_size=3),
    _spoilt(EVENT),
)
def test_any_record_is_served_or_refused_and_the_engine_goes_on(items, listed, candidates, clicked):
    engine = Engine()
    engine.world.apply("items", [Record("items", 0, 0, T, b"a", dumps(item)) for item in items])
    if listed["candidates"] == [CANDIDATE]:
        listed |= {"candidates": candidates}
    for kind, message in ("candidates", listed), ("events", clicked):
        with suppress(BadRecord):
            result = engine.process(kind, Record(kind, 0, 0, T, None, dumps(message)))
            assert json.loads(msgspec.json.encode([result.feed, result.rewards]))
    assert msgspec.msgpack.encode(list(engine.users.values()))
    assert len(engine.rank(request(scored("xy")))["items"]) == 2


@settings(max_examples=300)
@given(st.sampled_from([ITEM, REQUEST, EVENT]), st.integers(0, 400), st.integers(0, 5), st.binary(max_size=4))
def test_damaged_bytes_raise_nothing_but_a_bad_record(message, at, cut, noise):
    value = dumps(message)[:at] + noise + dumps(message)[at + cut :]
    for decode in decode_item, decode_request, decode_event:
        with suppress(BadRecord):
            assert json.loads(msgspec.json.encode(decode(value)))
