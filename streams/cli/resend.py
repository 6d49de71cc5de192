"""`feedloom resend`."""

import sys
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

    from streams.dead_letters import resend_letters
    from streams.recordings import BadLines, read

    bad_lines = BadLines()
    letters = read(files, settings, bad_lines, "Sending")
    sent, skipped = uvloop.run(resend_letters(settings, letters, cause or (), bad_lines))
    print(f"Sent {sent:,} records.", file=sys.stderr)
    for reason, count in skipped.items():
        print(f"Skipped {count:,}: {reason}.", file=sys.stderr)
    bad_lines.raise_if_any()
