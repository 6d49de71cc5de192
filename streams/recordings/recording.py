"""Topics to a recording."""

from collections.abc import Sequence
from pathlib import Path

from schemas.settings import Settings
from streams.errors import UserError
from streams.files import writing
from streams.kafka import clients
from streams.kafka.follower import following
from streams.progress import progress
from streams.recordings.lines import envelope_line

INPUTS = ("items", "params", "candidates", "events")


async def record_topics(settings: Settings, kinds: Sequence[str], out: str | Path, follow: bool) -> int:
    """Writes what the topics hold now, or goes on until cancelled. Returns the number of records."""
    topics = [settings.topic(kind) for kind in kinds]
    async with clients.admin(settings) as admin:
        existing = set(await admin.list_topics())
    if existing.isdisjoint(topics):
        raise UserError(f"{settings.brokers} has no topic {' or '.join(topics)}; is the namespace right?")
    # One topic after another, so that of two records with the same time, the list precedes its click.
    rounds = [topics] if follow else [[topic] for topic in topics if topic in existing]
    with (
        writing(out, in_place=follow) as file,
        progress("Recording", unit="records") as shown,
    ):
        for names in rounds:
            async with following(settings, names) as follower:
                async for records in follower.follow(4096) if follow else follower.catch_up():
                    file.writelines(map(envelope_line, records))
                    shown.advance(len(records))
                    if follow:
                        file.flush()
    return shown.done
