"""Awkward records and requests, all sent to one worker that must outlive them."""

import time
import uuid

import orjson
import pytest
import redis

from tests.faults.traffic import START, list_value
from tests.support.broker import Broker, until
from tests.support.workers import WorkerProcess

TRACE = [("traceparent", b"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")]


@pytest.fixture(scope="module")
def broker(servers):
    broker = Broker(servers.brokers, f"test-{uuid.uuid4().hex}")
    broker.create("candidates")
    broker.create("events")
    broker.create("replies", 3)
    broker.create("feeds", max_message_bytes=100_000)
    broker.create("dead-letters", max_message_bytes=20_000)
    return broker


@pytest.fixture(scope="module")
def worker(servers, broker, tmp_path_factory):
    settings = {
        "topics.replies": f"{broker.name('replies')},{broker.name('absent')}",
        "profiles.spread.rules.limit.authors": '{per = "author", at_most = 1, within = 3}',
    }
    directory = tmp_path_factory.mktemp("worker")
    with WorkerProcess(directory, servers.brokers, servers.redis, broker.namespace, settings) as worker:
        yield worker.ready()


@pytest.fixture
def ask(broker, worker):
    """Sends values, and returns by topic all that they caused."""
    reader = broker.reader("feeds", "replies", "rewards", "dead-letters")
    producer = broker.producer()
    reader.rest()

    def ask(*values, kind="candidates", **options):
        broker.send(kind, values, producer, **options)
        records = []
        # Batches are delivered in order, so the second of these comes after all that went before.
        for last in (uuid.uuid4().hex.encode(), uuid.uuid4().hex.encode()):
            broker.send(kind, [b"end " + last], producer)
            while not any(last in (record.value() or b"") for record in records):
                records += reader.take(1)
        outputs = {}
        for record in records + reader.rest():
            if not (record.value() or b"").startswith(b"end "):
                outputs.setdefault(record.topic().rpartition(".")[2], []).append(record)
        return outputs

    with reader:
        yield ask


def request(user=None, **fields):
    return list_value(uuid.uuid4().hex, user, START, 0, **fields)


def body(records):
    (record,) = records
    return orjson.loads(record.value())


def headers(records):
    (record,) = records
    return {name: value.decode() for name, value in record.headers()}


def test_a_feed_is_keyed_by_its_user_and_carries_the_trace(ask):
    (feed,) = ask(request("ann"), headers=[*TRACE, ("other", b"x")])["feeds"]
    assert (feed.key(), feed.headers()) == (b"ann", TRACE)


def test_a_reply_goes_only_to_the_named_partition(ask, broker):
    outputs = ask(request(reply_topic=broker.name("replies"), reply_partition=2))
    assert list(outputs) == ["replies"]
    assert (outputs["replies"][0].partition(), len(body(outputs["replies"])["items"])) == (2, 3)


def test_a_refused_request_gets_an_error_reply(ask, broker):
    outputs = ask(request(reply_topic=broker.name("replies"), k="many"))
    assert body(outputs["replies"])["error"].startswith("invalid_field")
    assert headers(outputs["dead-letters"])["cause"] == "invalid_field"


@pytest.mark.parametrize(
    ("topic", "partition", "cause"),
    [("events", None, "reply_topic"), ("absent", None, "undeliverable"), ("replies", 2**40, "undeliverable")],
)
def test_a_reply_with_nowhere_to_go_becomes_a_dead_letter(ask, broker, topic, partition, cause):
    outputs = ask(request(reply_topic=broker.name(topic), reply_partition=partition))
    assert list(outputs) == ["dead-letters"]
    assert headers(outputs["dead-letters"])["cause"] == cause


def test_a_list_past_its_deadline_is_answered_as_expired_and_changes_nothing(ask):
    outputs = ask(request("late", deadline_ms=100))
    assert list(outputs) == ["feeds"]
    assert body(outputs["feeds"])["error"] == "expired"

    timely = ask(list_value("timely", "late", int(time.time() * 1000), 0, deadline_ms=60_000))
    assert body(timely["feeds"])["items"] == body(ask(request())["feeds"])["items"]
    assert body(timely["rewards"])["lists"] == 1


@pytest.mark.parametrize(
    "options", [{}, {"key": b"k" * 30_000}, {"headers": [("traceparent", b"t" * 30_000)]}], ids=list
)
def test_a_dead_letter_too_large_for_its_topic_is_cut_and_says_where_the_whole_is(ask, broker, options):
    value = b"not json " * 10_000
    letters = ask(value, **options)["dead-letters"]
    assert value.startswith(letters[0].value())
    assert headers(letters)["truncated"] == str(len(value))
    assert broker.read("candidates")[int(headers(letters)["offset"])].value() == value


def test_a_feed_too_large_for_its_topic_is_refused_before_it_counts(ask):
    outputs = ask(request("wordy", context="x" * 200_000))
    assert list(outputs) == ["dead-letters"]
    assert headers(outputs["dead-letters"])["cause"] == "too_large"
    assert body(ask(request("wordy"))["rewards"])["lists"] == 1


@pytest.mark.parametrize("kind", ["candidates", "events"])
def test_every_malformed_value_reaches_the_dead_letters_as_it_came(ask, kind):
    values = [
        None,
        b"",
        b"\x00",
        b"\xff\xfe",
        b"[" * 15_000,
        b"1e999",
        b"null",
        b'{"ts": 1%b}' % (b"0" * 5000),
    ]
    values += [b'{"request_id": "\\ud800", "user_id": "\\ud800", "candidates": []}', request("u" * 1025)]
    outputs = ask(*values, kind=kind, key=b"\xff")
    assert [(r.key(), r.value()) for r in outputs.pop("dead-letters")] == [(b"\xff", v) for v in values]
    assert not outputs


def test_a_list_at_the_limit_is_served_and_one_past_it_is_named(ask):
    candidates = [{"item_id": n, "score": n} for n in range(10_001)]
    assert len(body(ask(request(candidates=candidates[1:]))["feeds"])["items"]) == 3
    assert "10,000" in headers(ask(request(candidates=candidates))["dead-letters"])["detail"]


def test_an_unreadable_value_is_set_aside_and_its_user_served(ask, broker, worker, servers):
    store = redis.Redis.from_url(servers.redis)
    store.set(f"{broker.namespace}:user:damaged", b"garbage")
    assert len(body(ask(request("damaged"))["feeds"])["items"]) == 3
    assert store.get(f"{broker.namespace}:unreadable:user:damaged") == b"garbage"
    assert worker.logged("unreadable")
    assert worker.metric("feedloom_unreadable_users_total") == 1


def test_a_value_of_a_newer_format_is_never_overwritten(ask, broker, servers):
    store, key, newer = (
        redis.Redis.from_url(servers.redis),
        f"{broker.namespace}:user:ahead",
        b"\xfe\xed\x7f" * 9,
    )
    store.set(key, newer)
    assert len(body(ask(request("ahead"))["feeds"])["items"]) == 3
    click = orjson.dumps({"user_id": "ahead", "item_id": "i1", "type": "click"})
    assert headers(ask(click, kind="events")["dead-letters"])["cause"] == "newer_format"
    assert store.get(key) == newer


def test_a_withdrawal_and_a_passthrough_take_effect_while_running(ask, broker, worker):
    def served():
        candidates = [{"item_id": name, "score": score} for score, name in enumerate("abc")]
        return "".join(
            item["item_id"] for item in body(ask(request(candidates=candidates))["feeds"])["items"]
        )

    assert served() == "cba"
    broker.send("items", [b'{"item_id": "b", "withdrawn": true}'], key=b"b")
    until(lambda: served() == "ca")
    for on, expected in [(True, "ac"), (False, "ca")]:
        broker.send(
            "params", [orjson.dumps({"type": "passthrough", "format": 1, "on": on})], key=b"passthrough"
        )
        until(lambda expected=expected: served() == expected)


def test_metrics_count_what_happened(ask, worker):
    wanted = [
        ("feedloom_records_total", {"topic": "candidates"}, 5),  # With the two that `ask` adds.
        ("feedloom_feeds_total", {}, 2),
        ("feedloom_retries_total", {}, 1),
        ("feedloom_catalog_misses_total", {}, 24 + 3),
        ("feedloom_dead_letters_total", {"cause": "invalid_json"}, 2),
        ("feedloom_rules_gave_way_total", {"profile": "spread", "rule": "limit.authors"}, 1),
    ]
    before = [worker.metric(name, **labels) for name, labels, _ in wanted]
    one_author = [{"item_id": f"x{n}", "score": n, "author": "a"} for n in range(3)]
    ask(again := request("counted"), again, request(candidates=one_author, profile="spread"))
    until(lambda: worker.metric(wanted[0][0], **wanted[0][1]) >= before[0] + 5)

    rises = [
        worker.metric(name, **labels) - old for (name, labels, _), old in zip(wanted, before, strict=True)
    ]
    assert rises == [rise for *_, rise in wanted]
    assert worker.metric("feedloom_latency_seconds_count") > 0
    assert worker.metric("feedloom_feed_categories_count", order="score") > 0
    until(lambda: worker.metric("feedloom_lag_records") == 0)
