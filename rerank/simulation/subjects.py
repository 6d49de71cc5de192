"""What a local community posts about: a tree of lines, categories and topics."""

from typing import NamedTuple

import numpy as np

VALUE_LINES = ("housing", "cars", "jobs", "local life")


class Category(NamedTuple):
    line: str
    name: str
    topics: str
    """Comma-separated."""
    appeal: float
    """How tempting it looks, in log-odds of a click."""
    worth: float
    """How glad people are afterwards that they opened it."""
    talk: float
    """How readily they like, comment or share, in log-odds."""


CATEGORIES = (
    Category("entertainment", "comedy", "pranks,sketches,stand-up,memes", 0.3, -0.1, 0.0),
    Category("entertainment", "celebrities", "gossip,red carpets,talent shows,influencers", 0.4, -0.3, -0.3),
    Category("entertainment", "screen", "new films,crime dramas,cartoons,documentaries", 0.1, 0.3, -0.2),
    Category("entertainment", "sport", "football,basketball,running,fishing", 0.0, 0.2, 0.3),
    Category("entertainment", "pets", "cats,dogs,parrots,aquariums", 0.2, 0.2, 0.4),
    Category("entertainment", "music", "street music,karaoke,guitars,dance", -0.1, 0.1, 0.0),
    Category("entertainment", "games", "phone games,board games,chess,esports", 0.0, 0.0, 0.1),
    Category("entertainment", "cooking", "dumplings,baking,barbecues,quick dinners", 0.1, 0.3, 0.1),
    Category("housing", "renting", "flat shares,deposits,landlords", -0.2, 0.3, 0.2),
    Category("housing", "buying", "mortgages,viewings,new builds", -0.3, 0.3, -0.1),
    Category("cars", "used cars", "hatchbacks,electric cars,vans", -0.2, 0.2, -0.1),
    Category("cars", "upkeep", "tyres,car insurance,garages", -0.4, 0.3, -0.2),
    Category("jobs", "openings", "driving jobs,night shifts,office work", -0.3, 0.4, 0.0),
    Category("jobs", "careers", "interviews,pay rises,apprenticeships", -0.2, 0.3, 0.3),
    Category("local life", "services", "plumbers,removals,childcare", -0.3, 0.3, 0.2),
    Category("local life", "going out", "markets,cafes,park walks", 0.0, 0.3, 0.5),
)

TOPICS = tuple(topic for category in CATEGORIES for topic in category.topics.split(","))
CATEGORY_OF_TOPIC = np.repeat(
    np.arange(len(CATEGORIES)), [len(category.topics.split(",")) for category in CATEGORIES]
)
IS_VALUE_CATEGORY = np.array([category.line in VALUE_LINES for category in CATEGORIES])
IS_VALUE_TOPIC = IS_VALUE_CATEGORY[CATEGORY_OF_TOPIC]

DISTRICTS = ("Riverside", "Old Town", "Northgate", "Mill Quarter", "Harbour", "Hillcrest")
FORMATS = ("video", "photo", "article", "question")
ANGLES = ("beginners", "tips", "stories", "reviews", "news", "ranked")

ENTERTAINMENT_HEADLINES = (
    "{Topic} for beginners, part {n}",
    "{n} tricks for fans of {topic}",
    "My {n} weeks with {topic}",
    "{Topic}: {n} honest reviews",
    "Week {n} in {topic}",
    "The top {n} in {topic}",
)
"""One for each angle."""

VALUE_HEADLINES = (
    "{Topic} in {district}: a first guide",
    "{n} things to ask about {topic}",
    "What {topic} taught me in {district}",
    "{Topic} in {district}, compared",
    "{district} news on {topic}",
    "{n} picks for {topic} near {district}",
)
