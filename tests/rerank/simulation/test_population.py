from collections import Counter

import msgspec
import numpy as np
import pytest

from rerank.simulation.draws import Purpose, noise, uniform
from rerank.simulation.population import Population
from rerank.simulation.subjects import VALUE_LINES
from schemas.decoding import decode_event, decode_item, decode_request
from schemas.messages import Feed, FeedItem


class FirstCandidates:
    """Shows the first k candidates, or the last k, and keeps all that it hears."""

    def __init__(self, direction=1):
        self.direction, self.heard, self.feeds, self.events = direction, [], [], []

    def serve(self, requests):
        self.heard += requests
        for request in requests:
            chosen = request.candidates[:: self.direction][: request.k]
            items = [FeedItem(item.item_id, rank, item.score) for rank, item in enumerate(chosen, 1)]
            self.feeds.append(Feed(request.request_id, request.user_id, request.ts, items))
        return self.feeds[-len(requests) :]

    def observe(self, events):
        self.heard += events
        self.events += events


def live(users, seed, days=1, direction=1):
    population, ranker = Population(users, seed), FirstCandidates(direction)
    return population, ranker, [population.live_day(ranker) for _ in range(days)]


@pytest.fixture(scope="module")
def one_day():
    return live(3000, seed=5)


def test_a_seed_gives_the_same_traffic_and_another_seed_does_not():
    first, again, other = (msgspec.json.encode(live(100, seed, days=2)[1].heard) for seed in (1, 1, 2))
    assert first == again != other


def test_messages_are_valid_distinct_and_in_time_order(one_day):
    population, ranker, _ = one_day
    times = [message.ts for message in ranker.heard]
    assert times == sorted(times)
    assert len({event.event_id for event in ranker.events}) == len(ranker.events)
    assert len({feed.request_id for feed in ranker.feeds}) == len(ranker.feeds)
    assert max(item.published_at for item in population.items()) <= times[0]
    request = population.requests(np.arange(1), np.array([population.start]))[0]
    for decode, message in (
        (decode_item, population.items()[0]),
        (decode_request, request),
        (decode_event, ranker.events[-1]),
    ):
        decoded = decode(msgspec.json.encode(message))
        assert msgspec.convert(msgspec.to_builtins(decoded), type(message)) == message


def test_people_react_only_to_what_they_were_shown_and_the_diary_counts_it(one_day):
    _, ranker, (diary,) = one_day
    shown = {(feed.request_id, feed.user_id, item.item_id) for feed in ranker.feeds for item in feed.items}
    own = [event for event in ranker.events if event.domain is None]
    assert {(event.request_id, event.user_id, event.item_id) for event in own} <= shown
    kinds = Counter(event.type for event in own)
    assert (diary.clicks, diary.hides) == (kinds.pop("click"), kinds.pop("hide"))
    assert diary.interactions == kinds.total() > 0
    assert diary.visitors.sum() == len({feed.user_id for feed in ranker.feeds})


def test_score_order_shows_about_an_eighth_value_content(one_day):
    population, ranker, (diary,) = one_day
    value = {item.item_id for item in population.items() if item.category[0] in VALUE_LINES}
    count = sum(item.item_id in value for feed in ranker.feeds for item in feed.items)
    assert count == diary.value_impressions
    assert 0.10 < count / diary.impressions < 0.14


def test_other_business_lines_reveal_what_people_will_click():
    population, ranker, _ = live(2000, seed=3, days=4)
    category = {item.item_id: item.category[1] for item in population.items()}
    browsed = {(event.user_id, category[event.item_id]) for event in ranker.events if event.domain}
    wanted = {kind for _, kind in browsed}
    shown = [(feed.user_id, category[item.item_id]) for feed in ranker.feeds for item in feed.items]
    clicked = [(e.user_id, category[e.item_id]) for e in ranker.events if e.type == "click" and not e.domain]
    shown, clicked = (
        Counter(pair in browsed for pair in pairs if pair[1] in wanted) for pairs in (shown, clicked)
    )
    assert clicked[True] / shown[True] > 1.3 * clicked[False] / shown[False]


def test_worse_feeds_meet_the_same_visitors_but_lose_clicks_and_returns(one_day):
    (good,), (bad,) = one_day[2], live(3000, seed=5, direction=-1)[2]
    assert (good.visitors == bad.visitors).all()
    assert bad.clicks < 0.6 * good.clicks
    assert bad.expected_returns < 0.95 * good.expected_returns


def clicks_by_place(topics):
    population, who = Population(20_000, seed=1), np.arange(20_000)
    random = np.random.default_rng(0)
    shown = topics(random) * 100 + random.integers(100, size=(20_000, 10))
    return population.people.react(who, shown, 0, 0, 0).opened.sum(axis=0)


def test_later_places_get_fewer_clicks_and_sameness_fewer_still():
    varied = clicks_by_place(lambda random: random.integers(32, size=(20_000, 10)))
    same = clicks_by_place(lambda random: random.integers(32, size=(20_000, 1)))
    assert same[0] == pytest.approx(varied[0], rel=0.1)
    assert varied[-1] < 0.7 * varied[0]
    assert same[-1] < 0.5 * varied[-1]


def test_an_empty_feed_ends_the_visit():
    ranker = FirstCandidates()
    ranker.serve = lambda requests: [Feed(r.request_id, r.user_id, r.ts, []) for r in requests]
    diary = Population(200).live_day(ranker)
    assert diary.requests == diary.visits > 0
    assert diary.impressions == diary.clicks == diary.hides == diary.categories == 0


def test_draws_are_uniform_independent_and_tied_to_their_coordinates():
    grid = uniform(1, Purpose.OPEN, np.arange(300)[:, None], np.arange(300))
    assert np.histogram(grid, 10, (0, 1))[0] == pytest.approx(9000, rel=0.04)
    assert abs(np.corrcoef(grid[:-1].ravel(), grid[1:].ravel())[0, 1]) < 0.015
    assert uniform(1, Purpose.OPEN, 7, 9)[0] == grid[7, 9] != grid[9, 7]
    assert noise(1, Purpose.MOOD, np.arange(50_000)).std() == pytest.approx(1, abs=0.02)


def test_a_population_of_nobody_is_refused():
    with pytest.raises(ValueError, match="positive sizes"):
        Population(0)
