import io
from collections import Counter

from schemas.messages import Candidate, Event, Record, Request
from streams.recordings import Entry
from streams.report.sample import Sample


def sampled(users, limit, candidates=1):
    """How many lists and events each user has left, when each of `users` stands for one of both."""
    sample, listed = Sample(io.BytesIO(), limit), [Candidate("a")] * candidates
    for user in users:
        record = Record("t", 0, 0, 0, user.encode(), None)
        sample.add_request(Entry("candidates", record, "f", 1), Request("r", listed, user))
        sample.add_event(Entry("events", record, "f", 1), Event(user, "a", "click"))
    assert sample.recorded_lists == len(users)
    return Counter(entry.record.key.decode() for entry in sample)


def test_keeps_whole_users_up_to_the_limit_in_whatever_order_they_come():
    users = [str(number) for number in range(300)] * 5
    kept = sampled(users, limit=200)
    assert (len(kept), set(kept.values())) == (40, {10})
    assert sampled(sorted(users), limit=200) == kept


def test_long_lists_count_as_several():
    assert len(sampled([str(number) for number in range(300)], limit=200, candidates=1000)) == 20


def test_a_crawler_cannot_crowd_out_the_others():
    kept = sampled([name for number in range(500) for name in (str(number), *["crawler"] * 10)], limit=1000)
    assert len(kept) == 501
    assert kept["crawler"] <= 200


def test_one_user_alone_is_kept_up_to_the_limit():
    assert 590 < sampled(["only"] * 1000, limit=300)["only"] <= 600


def test_a_user_who_is_cut_short_keeps_the_clicks_of_the_sampled_lists():
    sample, record = Sample(io.BytesIO(), 3), Record("t", 0, 0, 0, None, None)
    for number in range(5):
        sample.add_request(Entry("candidates", record, "list", number), Request(str(number), [], "u"))
        sample.add_event(Entry("events", record, "unnamed", number), Event("u", "a", "click"))
    for number in range(5):
        sample.add_event(
            Entry("events", record, "late", number), Event("u", "a", "click", request_id=str(number))
        )
    kept = {(entry.file, entry.line) for entry in sample}
    assert kept == {(name, number) for name in ("list", "unnamed", "late") for number in range(3)}
    assert (sample.lists, sample.users_cut_short) == (3, 1)
