"""`feedloom publish`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.options import Files, with_settings

if TYPE_CHECKING:
    from schemas.settings import Settings


@with_settings
def publish(
    settings: "Settings",
    files: Files,
    topic: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="Send only this topic, such as items; repeatable."),
    ] = None,
    restamp: Annotated[
        bool, typer.Option("--restamp", help="Use the present as Kafka timestamp, not the recorded time.")
    ] = False,
) -> None:
    """Send recordings to this namespace's topics in time order, creating those that are missing."""
    import uvloop

    from schemas.settings import TOPIC_KINDS
    from streams.recordings import BadLines, read
    from streams.recordings.transfer import chosen_kinds, publish_entries

    kinds = chosen_kinds(topic, TOPIC_KINDS)
    bad_lines = BadLines()
    entries = (entry for entry in read(files, settings, bad_lines, "Publishing") if entry.kind in kinds)
    count = uvloop.run(publish_entries(settings, entries, bad_lines, restamp))
    print(f"Published {count:,} records.", file=sys.stderr)
    bad_lines.raise_if_any()
