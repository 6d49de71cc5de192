"""The simulated catalog: posts for the feed, and the listings of the other business lines."""

import numpy as np

from rerank.simulation import subjects
from rerank.simulation.draws import Flags, Floats, Indices
from schemas.messages import Item

DAY_MS = 86_400_000
LISTINGS_PER_TOPIC = 15
AUTHORS_PER_CATEGORY = 12
DIMENSIONS = 16


class Content:
    """Items as parallel arrays: posts in topic order, then listings in topic order."""

    def __init__(self, posts_per_topic: int, start: int, random: np.random.Generator) -> None:
        topics = np.arange(len(subjects.TOPICS))
        self.posts_per_topic = posts_per_topic
        self.posts = posts_per_topic * len(topics)
        self.topic: Indices = np.concatenate(
            [topics.repeat(posts_per_topic), topics[subjects.IS_VALUE_TOPIC].repeat(LISTINGS_PER_TOPIC)]
        )
        size = len(self.topic)
        self.category: Indices = subjects.CATEGORY_OF_TOPIC[self.topic]
        self.is_value: Flags = subjects.IS_VALUE_TOPIC[self.topic]
        self.ids = [f"{'post' if row < self.posts else 'listing'}-{row}" for row in range(size)]
        self.row_of = {item_id: row for row, item_id in enumerate(self.ids)}

        self.district = random.integers(len(subjects.DISTRICTS), size=size)
        self.format = random.choice(len(subjects.FORMATS), size, p=(0.45, 0.25, 0.2, 0.1))
        self.angle = random.integers(len(subjects.ANGLES), size=size)
        # Squaring makes a few authors of each category write most of it.
        self.author = (AUTHORS_PER_CATEGORY * random.random(size) ** 2).astype(np.int64)
        age_days = random.uniform(0, 30, size)
        self.published = start - (age_days * DAY_MS).astype(np.int64)

        traits = np.array([(kind.appeal, kind.worth, kind.talk) for kind in subjects.CATEGORIES])
        appeal, worth, talk = traits[self.category].T
        is_question = self.format == subjects.FORMATS.index("question")
        self.appeal: Floats = appeal + random.normal(0, 0.35, size) - 0.01 * (age_days - 15)
        self.worth: Floats = worth + random.normal(0, 0.3, size)
        self.talk: Floats = talk + random.normal(0, 0.6, size) + 0.7 * is_question

        self.embedding = np.round(
            random.normal(0, 0.2, (len(subjects.CATEGORIES), DIMENSIONS))[self.category]
            + random.normal(0, 0.15, (len(topics), DIMENSIONS))[self.topic]
            + random.normal(0, 0.1, (size, DIMENSIONS)),
            3,
        )

    def line(self, row: int) -> str:
        """The root of an item's category path."""
        return subjects.CATEGORIES[self.category[row]].line

    def item(self, row: int) -> Item:
        """The catalog message of one item. Its appeal, worth and talk stay hidden."""
        category = subjects.CATEGORIES[self.category[row]]
        topic, district = subjects.TOPICS[self.topic[row]], subjects.DISTRICTS[self.district[row]]
        if row >= self.posts:
            kind, headline = "listing", "Listing: {topic} in {district}"
        else:
            headlines = subjects.VALUE_HEADLINES if self.is_value[row] else subjects.ENTERTAINMENT_HEADLINES
            kind, headline = subjects.FORMATS[self.format[row]], headlines[self.angle[row]]
        return Item(
            item_id=self.ids[row],
            type=kind,
            category=[category.line, category.name, topic],
            tags=[topic, category.name, subjects.ANGLES[self.angle[row]]],
            author=f"{category.name.replace(' ', '-')}-{self.author[row]}",
            attributes={"district": district, "topic": topic},
            embedding=self.embedding[row].tolist(),
            published_at=int(self.published[row]),
            title=headline.format(topic=topic, Topic=topic.capitalize(), district=district, n=3 + row % 29),
        )
