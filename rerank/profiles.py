"""A profile's settings, compiled once into the form that the kernels take."""

import json
import zlib

from rerank.diversity.slate import METHODS, blend_of
from rerank.recall.plan import Plan
from rerank.rules.book import Rulebook
from rerank.share import ShareController
from schemas.generations import Weights
from schemas.settings import DEFAULT_PROFILE, PASSTHROUGH_PROFILE, Ranking, Settings


class Profile:
    def __init__(self, name: str, ranking: Ranking, settings: Settings) -> None:
        diversity = ranking.diversity
        self.name = name
        self.passthrough = name == PASSTHROUGH_PROFILE
        self.tuned = name in settings.tuning.profiles
        self.hash = _hash(name, ranking, settings)
        self.method = METHODS[diversity.method]
        self.window = diversity.window
        self.blend = blend_of(**diversity.similarity.model_dump())
        self.weights = Weights(theta=diversity.theta, **ranking.retention.model_dump())
        recalls = ranking.recall.enabled and not self.passthrough
        self.recall = Plan(ranking.recall, ranking.rules.block) if recalls else None
        self.rules = Rulebook(ranking.rules)
        target = None if self.passthrough else ranking.value_share.target
        self.share = None if target is None else ShareController(target, ranking.value_share)
        self.span = max(diversity.window, self.rules.span)
        """How many shown items it looks back on."""


def compile_profiles(settings: Settings, passthrough: bool = False) -> dict[str, Profile]:
    """With `passthrough`, each profile's stand-in, which keeps nothing of it but its blocks."""
    rankings: dict[str, Ranking] = {DEFAULT_PROFILE: settings, PASSTHROUGH_PROFILE: settings}
    return {
        name: Profile(PASSTHROUGH_PROFILE if passthrough else name, ranking, settings)
        for name, ranking in (rankings | settings.profiles).items()
    }


def _hash(name: str, ranking: Ranking, settings: Settings) -> int:
    """Of all that decides a feed and nothing else, so that a worker and a replay agree."""
    deciding = [
        name == PASSTHROUGH_PROFILE,
        ranking.model_dump(mode="json", include=set(Ranking.model_fields)),
        settings.model_dump(mode="json", include={"memory", "events"}),
    ]
    return zlib.crc32(json.dumps(deciding, sort_keys=True).encode())
