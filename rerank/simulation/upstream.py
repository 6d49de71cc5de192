"""The recall and click model that a team would already have in front of the re-ranker.

It knows tastes roughly and items well. It knows nothing of mood, boredom, needs or the other items
on the page.
"""

from typing import NamedTuple

import numpy as np

from rerank.simulation import subjects
from rerank.simulation.draws import Floats, Indices, Purpose, noise, sigmoid, uniform
from rerank.simulation.people import CLICK_LOG_ODDS, INTERACTION_LOG_ODDS, People


class Predictions(NamedTuple):
    click: Floats
    interaction: Floats


class Upstream:
    def __init__(self, people: People, random: np.random.Generator) -> None:
        self._people, self._content, self._seed = people, people.content, people.seed
        size = len(self._content.ids)
        self._taste = (0.8 * people.taste + random.normal(0, 0.25, people.taste.shape)).astype(np.float32)
        self._appeal = self._content.appeal + random.normal(0, 0.15, size)
        self._talk = self._content.talk + random.normal(0, 0.3, size)
        self.value_supply = 1.0
        """Scales how much value content is recalled. It may be changed during a run."""

    def recall(self, who: Indices, count: int, day: int, visit: int, page: int) -> Indices:
        """`count` posts each, mostly from the topics that the person is thought to like."""
        weight = np.exp(1.5 * self._taste[who], dtype=np.float64)
        weight[:, subjects.IS_VALUE_TOPIC] *= 0.6 * self.value_supply
        # Each person's topics share one unit of a line. One draw from each equal stretch of that unit
        # picks a topic and, by where in the topic it falls, a post: so a list rarely holds one twice.
        width = (weight / weight.sum(axis=1, keepdims=True)).ravel()
        ends = width.cumsum()
        stretch = np.arange(count)
        drawn = uniform(self._seed, Purpose.RECALL, day, visit, page, who[:, None], stretch)
        point = np.arange(len(who))[:, None] + (stretch + drawn) / count
        cell = np.minimum(ends.searchsorted(point), len(ends) - 1)
        posts = self._content.posts_per_topic
        within = np.clip((ends[cell] - point) / width[cell] * posts, 0, posts - 1).astype(np.int64)
        rows: Indices = cell % len(subjects.TOPICS) * posts + within
        return rows

    def predict(self, who: Indices, items: Indices) -> Predictions:
        """Rates per impression for any items, a row a person."""
        person = who[:, None]
        error = 0.25 * noise(self._seed, Purpose.MISJUDGE, person, items)
        taste = self._taste[person, self._content.topic[items]]
        click = sigmoid(CLICK_LOG_ODDS + taste + self._appeal[items] + error)
        urge = INTERACTION_LOG_ODDS + self._talk[items] + 0.5 * self._people.sociability[person]
        return Predictions(click, click * sigmoid(urge))
