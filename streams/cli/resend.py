"""`feedloom resend`."""

import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.options import Files, with_settings

if TYPE_CHECKING:
    from schemas.settings import Settings


@with_settings
def resend(
    settings: "Settings",
    files: Files,
    cause: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Send only this cause; repeatable.")
    ] = None,
) -> None:
    """Send mended dead letters, from `record --topic dead-letters`, back to their own topics."""
    import uvloop

    from streams.dead_letters import originals
    from streams.recordings import BadLines, read
    from streams.recordings.transfer import publish_entries

    bad_lines, skipped = BadLines(), Counter[str]()
    entries = originals(read(files, settings, bad_lines, "Sending"), settings, cause or (), skipped)
    print(f"Sent {uvloop.run(publish_entries(settings, entries, bad_lines)):,} records.", file=sys.stderr)
    for reason, count in skipped.items():
        print(f"Skipped {count:,}: {reason}.", file=sys.stderr)
    bad_lines.raise_if_any()
