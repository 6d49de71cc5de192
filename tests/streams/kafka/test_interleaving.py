from aiokafka import TopicPartition
from hypothesis import given
from hypothesis import strategies as st

from schemas.messages import Record
from streams.kafka.interleaving import PATIENCE_SECONDS, Interleaver

LISTS, EVENTS = TopicPartition("lists", 0), TopicPartition("events", 0)


def records(at, times):
    return [Record(*at, offset, time, None, None) for offset, time in enumerate(times)]


def read_all(times, fetch_sizes):
    log = {at: records(at, times[number]) for number, at in enumerate([LISTS, EVENTS])}
    interleaver, read = Interleaver(["lists", "events"], lambda at: bool(log[at])), []
    for _ in range(sum(map(len, times)) + 1):
        fetched = {}
        for at, size in zip(log, fetch_sizes, strict=True):
            if log[at] and at not in interleaver.held:
                fetched[at], log[at] = log[at][:size], log[at][size:]
        read += interleaver.release(fetched, now=0)
    return read


sizes = st.tuples(st.integers(1, 9), st.integers(1, 9))


@given(st.lists(st.booleans(), max_size=40), sizes)
def test_a_backlog_is_read_in_time_order_whatever_a_fetch_holds(is_list, fetch_sizes):
    times = [[time for time, one in enumerate(is_list) if one == wanted] for wanted in (True, False)]
    assert [record.timestamp for record in read_all(times, fetch_sizes)] == list(range(len(is_list)))


@given(st.tuples(*[st.lists(st.integers(-1, 9), max_size=20)] * 2), sizes)
def test_wild_times_lose_nothing_and_keep_each_partition_in_order(times, fetch_sizes):
    read = read_all(times, fetch_sizes)
    for at, own in zip([LISTS, EVENTS], times, strict=True):
        assert [record for record in read if record.topic == at.topic] == records(at, own)


def test_a_silent_partition_holds_up_only_its_sibling_and_not_for_long():
    interleaver = Interleaver(["lists", "events"], lambda at: at == EVENTS)
    other = TopicPartition("lists", 1)
    fetched = {at: records(at, [5]) for at in (LISTS, other)}
    assert interleaver.release(fetched, now=0) == fetched[other]
    assert interleaver.release({}, now=PATIENCE_SECONDS) == fetched[LISTS]
    assert interleaver.release({LISTS: fetched[LISTS]}, now=PATIENCE_SECONDS) == fetched[LISTS]
