"""Simulated people as traffic: requests out, feeds in, events out, one day at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rerank.simulation import subjects
from rerank.simulation.content import DAY_MS, LISTINGS_PER_TOPIC, Content
from rerank.simulation.draws import Flags, Indices, Purpose, uniform
from rerank.simulation.people import People, Reactions
from rerank.simulation.upstream import Upstream
from schemas.messages import BareRequest, Candidate, Event, Feed, Item, Request

START = 1_736_121_600_000
"""Midnight UTC before Monday 6 January 2025."""

MINUTE_MS = 60_000
BROWSING_HOUR, VISIT_HOURS = 6, (8, 13, 20)
MAX_PAGES = 12
ROUND = 256
"""People who read side by side. More would only hold more messages in memory."""

INTERACTIONS = ("like", "like", "like", "comment", "share", "follow", "bookmark")


class Ranker(Protocol):
    """What people talk to. Messages come in time order."""

    def serve(self, requests: Sequence[Request]) -> Sequence[Feed]:
        """One feed for each request, in the same order."""

    def observe(self, events: Sequence[Event]) -> None: ...


@dataclass
class Diary:
    """One day as the population lived it, counted without the engine."""

    day: int
    visitors: Flags
    visits: int = 0
    requests: int = 0
    impressions: int = 0
    clicks: int = 0
    interactions: int = 0
    hides: int = 0
    value_impressions: int = 0
    value_clicks: int = 0
    categories: int = 0
    """Distinct categories on a page, summed over pages."""
    expected_clicks: float = 0.0
    """This and the next two sum true chances, so they lack the noise of the coin tosses."""
    expected_interactions: float = 0.0
    expected_returns: float = 0.0


class Population:
    """The same seed gives the same catalog, people and luck, whatever ranks their feeds."""

    def __init__(
        self,
        users: int,
        seed: int = 0,
        *,
        start: int = START,
        candidates: int = 50,
        k: int = 10,
        posts_per_topic: int = 100,
        impression_events: bool = False,
    ) -> None:
        if min(users, candidates, k, posts_per_topic) < 1 or seed < 0:
            raise ValueError("a population needs positive sizes and a seed of 0 or more")
        self.seed, self.start, self.candidates, self.k = seed, start, candidates, k
        self.impression_events = impression_events
        # A stream each, so that the catalog does not depend on the number of people.
        for_content, for_people, for_upstream = np.random.default_rng(seed).spawn(3)
        self.content = Content(posts_per_topic, start, for_content)
        self.people = People(users, self.content, seed, for_people)
        self.upstream = Upstream(self.people, for_upstream)
        self.user_ids = [f"user-{person}" for person in range(users)]
        self.day = 0
        """The next day to be lived, from 0."""

    def items(self) -> list[Item]:
        """The catalog: posts, and the listings that events from other business lines refer to."""
        return [self.content.item(row) for row in range(len(self.content.ids))]

    def requests(self, who: Indices, times: Indices, visit: int = 0, page: int = 0) -> list[Request]:
        """Today's scored lists for these people, best first. Nobody reads them, so nothing changes."""
        rows = self.upstream.recall(who, self.candidates, self.day, visit, page)
        click, interaction = self.upstream.predict(who, rows)
        order = np.argsort(-click, axis=1, kind="stable")
        lists = (
            np.take_along_axis(x, order, 1).tolist() for x in (rows, click.round(5), interaction.round(5))
        )
        ids = self.content.ids
        return [
            BareRequest(
                request_id=f"{self.seed}-{self.day}-{visit}-{page}-{person}",
                user_id=self.user_ids[person],
                ts=time,
                k=self.k,
                candidates=[
                    Candidate(item_id=ids[row], score=score, interaction=rate)
                    for row, score, rate in zip(*columns, strict=True)
                ],
            )
            for person, time, *columns in zip(who.tolist(), times.tolist(), *lists, strict=True)
        ]

    def live_day(self, ranker: Ranker) -> Diary:
        """Browse the other business lines, visit the feed up to three times, and sleep on it."""
        midnight = self.start + self.day * DAY_MS
        visits = self.people.visits(self.day)
        diary = Diary(self.day, visitors=np.asarray(visits.any(axis=0)), visits=int(visits.sum()))
        ranker.observe(self._browse_listings(midnight + BROWSING_HOUR * 60 * MINUTE_MS))
        for visit, hour in enumerate(VISIT_HOURS):
            readers: Indices = np.flatnonzero(visits[visit])
            self.people.arrive(readers)
            for page in range(MAX_PAGES):
                if not len(readers):
                    break
                rounds = np.array_split(readers, -(-len(readers) // ROUND))
                # A page has two minutes, which its rounds share, so that all messages are in time order.
                span = 2 * MINUTE_MS // len(rounds)
                opening = midnight + (hour * 60 + 2 * page) * MINUTE_MS
                staying = [
                    self._read_page(ranker, who, visit, page, opening + turn * span, span, diary)
                    for turn, who in enumerate(rounds)
                ]
                readers = np.concatenate(staying)
        self.people.sleep()
        self.day += 1
        diary.expected_returns = float(self.people.chance_of_coming(self.day)[diary.visitors].sum())
        return diary

    def _read_page(
        self, ranker: Ranker, who: Indices, visit: int, page: int, time: int, span: int, diary: Diary
    ) -> Indices:
        """Ask for a page each and react to it, within `span` ms. Returns those who want another."""
        requests = self.requests(who, time + np.arange(len(who)) * (span // 2) // len(who), visit, page)
        shown = np.full((len(who), self.k), -1)
        for places, feed in zip(shown, ranker.serve(requests), strict=True):
            places[: len(feed.items)] = [self.content.row_of[item.item_id] for item in feed.items]
        reactions = self.people.react(who, shown, self.day, visit, page)
        ranker.observe(self._events(requests, who, shown, reactions, time + span // 2, span // 2))

        is_value = self.content.is_value[shown] & (shown >= 0)
        categories = np.sort(np.where(shown >= 0, self.content.category[shown], -1), axis=1)
        diary.requests += len(who)
        diary.impressions += int((shown >= 0).sum())
        diary.clicks += int(reactions.opened.sum())
        diary.interactions += int(reactions.interacted.sum())
        diary.expected_clicks += reactions.expected_clicks
        diary.expected_interactions += reactions.expected_interactions
        diary.hides += int(reactions.hid.sum())
        diary.value_impressions += int(is_value.sum())
        diary.value_clicks += int((is_value & reactions.opened).sum())
        diary.categories += int(np.count_nonzero(np.diff(categories, axis=1, prepend=-1)))
        return who[reactions.goes_on]

    def _events(
        self, requests: list[Request], who: Indices, shown: Indices, did: Reactions, time: int, span: int
    ) -> list[Event]:
        # Place, then kind, then person: the order in which they happen.
        reported = (shown >= 0) & self.impression_events
        happened = np.stack([reported, did.opened, did.interacted, did.hid]).transpose(2, 0, 1)
        events = []
        for place, kind, reader in np.argwhere(happened).tolist():
            person, row, request_id = int(who[reader]), int(shown[reader, place]), requests[reader].request_id
            name = ("impression", "click", INTERACTIONS[(person + row) % len(INTERACTIONS)], "hide")[kind]
            events.append(
                Event(
                    event_id=f"{request_id}-{place}-{name}",
                    user_id=self.user_ids[person],
                    item_id=self.content.ids[row],
                    type=name,
                    ts=time + (4 * place + kind) * span // (4 * self.k),
                    request_id=request_id,
                )
            )
        return events

    def _browse_listings(self, time: int) -> list[Event]:
        """On three days in ten, a person with a need opens three listings, mostly on its very topic."""
        need, steps = self.people.need, np.arange(3)[:, None]
        browses = uniform(self.seed, Purpose.BROWSE, self.day, np.arange(len(need))) < 0.3
        who = np.flatnonzero(browses & (need >= 0))
        strays, other, which = (
            uniform(self.seed, Purpose.LISTING, self.day, n, steps, who) for n in range(3)
        )
        topics = np.flatnonzero(subjects.IS_VALUE_TOPIC)
        shelf = np.where(strays < 0.2, (other * len(topics)).astype(np.int64), topics.searchsorted(need[who]))
        rows = self.content.posts + shelf * LISTINGS_PER_TOPIC + (which * LISTINGS_PER_TOPIC).astype(np.int64)
        return [
            Event(
                event_id=f"{self.seed}-{self.day}-listing-{step}-{person}",
                user_id=self.user_ids[person],
                item_id=self.content.ids[row],
                type="click",
                ts=time + step * MINUTE_MS,
                domain=self.content.line(row),
            )
            for step, opened in enumerate(rows.tolist())
            for person, row in zip(who.tolist(), opened, strict=True)
        ]
