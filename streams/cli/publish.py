"""`feedloom publish`."""

import logging
import sys
from typing import Annotated

import typer

from streams.cli.options import Brokers, Config, Files, Redis, Set


def publish(
    files: Files,
    topic: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="Send only this topic, such as items; repeatable."),
    ] = None,
    restamp: Annotated[
        bool, typer.Option("--restamp", help="Use the present as Kafka timestamp, not the recorded time.")
    ] = False,
    file: Config = None,
    assignments: Set = None,
    brokers: Brokers = None,
    redis: Redis = None,
) -> None:
    """Send recordings to this namespace's topics in time order, creating those that are missing."""
    import uvloop

    from schemas.settings import TOPIC_KINDS
    from streams.config import load_settings
    from streams.recordings import BadLines, read
    from streams.recordings.transfer import chosen_kinds, publish_entries

    settings = load_settings(file, assignments, brokers=brokers, redis=redis)
    kinds = chosen_kinds(topic, TOPIC_KINDS)
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # It narrates retries; failures reach us.
    bad_lines = BadLines()
    entries = (entry for entry in read(files, settings, bad_lines, "Publishing") if entry.kind in kinds)
    count = uvloop.run(publish_entries(settings, entries, bad_lines, restamp))
    print(f"Published {count:,} records.", file=sys.stderr)
    bad_lines.raise_if_any()
