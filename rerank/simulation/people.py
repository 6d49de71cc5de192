"""How simulated people behave. All they are told is which items they were shown, in what order."""

from typing import NamedTuple

import numpy as np

from rerank.simulation import subjects
from rerank.simulation.content import Content
from rerank.simulation.draws import Flags, Floats, Indices, Purpose, noise, sigmoid, uniform

VISITS_A_DAY = 3
"""Morning, midday and evening."""

CLICK_LOG_ODDS = -2.9
"""Of an average post on a topic that the person neither likes nor dislikes."""

ATTENTION_LOSS = 0.08
"""Place p of a page, from 0, is looked at with probability 1 / (1 + p times this)."""

TOPIC_BOREDOM, CATEGORY_BOREDOM, BOREDOM_KEPT = 0.25, 0.12, 0.85
"""Log-odds lost for each like item just scrolled past, and the share of that left one item later."""

INTERACTION_LOG_ODDS = -2.7
WEEKDAY_LOG_ODDS = (0.0, 0.0, 0.0, 0.0, 0.05, 0.15, 0.1)


class Reactions(NamedTuple):
    """What people did with one page each: a row a person, a column a place."""

    opened: Flags
    interacted: Flags
    hid: Flags
    goes_on: Flags
    """Whether each person asks for another page."""
    expected_clicks: float
    expected_interactions: float


class People:
    """Lasting traits and changing state, as arrays with a row a person."""

    def __init__(self, size: int, content: Content, seed: int, random: np.random.Generator) -> None:
        self.size, self.content, self.seed = size, content, seed
        categories, topics = len(subjects.CATEGORIES), len(subjects.TOPICS)
        self.taste: Floats = (
            random.normal(0, 0.55, (size, categories))[:, subjects.CATEGORY_OF_TOPIC]
            + random.normal(0, 0.4, (size, topics))
            - 0.3 * subjects.IS_VALUE_TOPIC  # Mortgages are dull until you need one.
        ).astype(np.float32)
        # Two in five are looking for a flat, a car, a job or a tradesman. The others have -1.
        wanted = random.choice(np.flatnonzero(subjects.IS_VALUE_TOPIC), size)
        self.need: Indices = np.where(random.random(size) < 0.4, wanted, -1)
        self.district = random.integers(len(subjects.DISTRICTS), size=size)
        self.loyalty = random.normal(-0.9, 0.9, size)
        self.patience = 0.3 * (self.loyalty + 0.9) + random.normal(0, 0.5, size)
        self.sociability = random.normal(0, 0.7, size)
        self.irritability = random.lognormal(0, 0.4, size)

        self.habit = np.zeros(size)
        """What past days add to the log-odds of coming."""
        self._satiety = np.zeros((size, topics), np.float32)
        self._boredom = np.zeros((size, topics), np.float32)
        self._seen = np.zeros((size, len(content.ids) // 8 + 1), np.uint8)
        self._pleasure, self._first, self._last = np.zeros((3, size))
        self._has_opened, self._came = np.zeros((2, size), np.bool_)

    def chance_of_coming(self, day: int) -> Floats:
        """Each person's chance of visiting on a day, given the days that have ended."""
        weather = 0.05 * noise(self.seed, Purpose.WEATHER, day)
        return sigmoid(self.loyalty + self.habit + WEEKDAY_LOG_ODDS[day % 7] + weather)

    def visits(self, day: int) -> Flags:
        """Who comes at each time of day: once for certain if at all, and the loyal more often."""
        everyone = np.arange(self.size)
        comes = uniform(self.seed, Purpose.COME, day, everyone) < self.chance_of_coming(day)
        wish = uniform(self.seed, Purpose.VISIT, day, np.arange(VISITS_A_DAY)[:, None], everyone)
        visits: Flags = comes & ((wish == wish.min(axis=0)) | (wish < sigmoid(self.loyalty - 0.5)))
        return visits

    def arrive(self, who: Indices) -> None:
        """Start a visit. Hours have passed, so nobody is still bored."""
        self._boredom[who] = 0
        self._came[who] = True

    def react(self, who: Indices, shown: Indices, day: int, visit: int, page: int) -> Reactions:
        """Scroll through one page each. `shown` holds rows of the content, and -1 past a page's end."""
        content, person = self.content, who[:, None]
        filled = shown >= 0
        category = content.category[shown]
        liking = self._liking(who, shown)
        mood = 0.4 * noise(self.seed, Purpose.MOOD, day, visit, person, category)
        boredom = self._scroll(who, shown) * self.irritability[person]
        repeated = (self._seen[person, shown >> 3] >> (shown & 7)) & 1
        attention = filled / (1 + ATTENTION_LOSS * np.arange(shown.shape[1]))

        def happens(purpose: Purpose, chance: Floats) -> Flags:
            return uniform(self.seed, purpose, day, visit, person, shown) < chance

        temptation = CLICK_LOG_ODDS + liking + mood + content.appeal[shown] - boredom - 1.5 * repeated
        chance_of_click = attention * sigmoid(temptation)
        opened = happens(Purpose.OPEN, chance_of_click)
        enjoyment = content.worth[shown] + 0.4 * liking - 0.3 * boredom
        urge = INTERACTION_LOG_ODDS + content.talk[shown] + self.sociability[person] + 0.5 * enjoyment
        interacted = opened & happens(Purpose.INTERACT, sigmoid(urge))
        hid = ~opened & happens(Purpose.HIDE, attention * sigmoid(-5.8 - liking + boredom + repeated))

        self._remember(who, shown, opened, enjoyment)
        tedium = (boredom * filled).sum(axis=1) / np.maximum(filled.sum(axis=1), 1)
        gained = (opened * enjoyment).sum(axis=1)
        # Replies to a comment and posts of a followed author are reasons to come back.
        self._pleasure[who] += gained + 0.8 * interacted.sum(axis=1) - 0.8 * hid.sum(axis=1) - 0.5 * tedium
        keenness = self.patience[who] + 0.4 * np.minimum(opened.sum(axis=1), 3) - tedium - hid.sum(axis=1)
        stays = uniform(self.seed, Purpose.GO_ON, day, visit, page, who) < sigmoid(keenness - 0.15 * page)
        expected = float(chance_of_click.sum()), float((chance_of_click * sigmoid(urge)).sum())
        return Reactions(opened, interacted, hid, stays & filled.any(axis=1), *expected)

    def sleep(self) -> None:
        """End a day. People remember its sum, and how it began and ended more than its middle."""
        memory = 0.3 * self._pleasure + 0.3 * self._first + 0.4 * self._last
        self.habit = 0.6 * self.habit + self._came * np.tanh(memory - 0.3)
        self._satiety *= 0.6
        for today in (self._pleasure, self._first, self._last, self._has_opened, self._came):
            today.fill(0)

    def _liking(self, who: Indices, shown: Indices) -> Floats:
        """Taste, plus what a need and the person's own district add, minus a surfeit from past days."""
        content, person, topic = self.content, who[:, None], self.content.topic[shown]
        need = self.need[person]
        related = (need >= 0) & (subjects.CATEGORY_OF_TOPIC[need] == content.category[shown])
        nearby = content.is_value[shown] & (content.district[shown] == self.district[person])
        practical = 1.0 * related + 0.6 * (need == topic) + 0.4 * nearby
        liking: Floats = self.taste[person, topic] + practical - self._satiety[person, topic]
        return liking

    def _scroll(self, who: Indices, shown: Indices) -> Floats:
        """The boredom that each place meets, given all that came before it in the visit."""
        category = subjects.CATEGORY_OF_TOPIC
        spread = TOPIC_BOREDOM * np.eye(len(category)) + CATEGORY_BOREDOM * (category[:, None] == category)
        spread = spread.astype(np.float32)
        level, met = self._boredom[who], np.zeros(shown.shape)
        for place, items in enumerate(shown.T):
            reading = np.flatnonzero(items >= 0)
            topic = self.content.topic[items[reading]]
            met[reading, place] = level[reading, topic]
            level[reading] = BOREDOM_KEPT * level[reading] + spread[topic]
        self._boredom[who] = level
        return met

    def _remember(self, who: Indices, shown: Indices, opened: Flags, enjoyment: Floats) -> None:
        for items, is_open, enjoyed in zip(shown.T, opened.T, enjoyment.T, strict=True):
            reader, item = who[items >= 0], items[items >= 0]
            self._seen[reader, item >> 3] |= (1 << (item & 7)).astype(np.uint8)
            self._satiety[reader, self.content.topic[item]] += 0.015
            is_first = is_open & ~self._has_opened[who]
            self._first[who[is_first]] = enjoyed[is_first]
            self._last[who[is_open]] = enjoyed[is_open]
            self._has_opened[who[is_open]] = True
