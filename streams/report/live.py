"""What a report needs from a running system. It only reads, and joins no consumer group."""

from pathlib import Path

from rerank.evaluation.figures import Tuning
from rerank.evaluation.generations import from_history
from schemas.settings import Settings
from streams.recordings.recording import INPUTS, record_topics
from streams.tuner.store import read_history


async def record_traffic(settings: Settings, path: Path, *, rewards: bool) -> None:
    await record_topics(settings, [*INPUTS, "rewards"] if rewards else INPUTS, path, follow=False)


async def stored_tuning(settings: Settings) -> list[Tuning]:
    """The tuner's own history, which goes back further than Kafka keeps rewards."""
    found = []
    for profile in settings.tuning.profiles:
        found += from_history(profile, await read_history(settings, profile))
    return found
