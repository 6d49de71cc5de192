"""`feedloom record`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.options import with_settings

if TYPE_CHECKING:
    from schemas.settings import Settings


@with_settings
def record(
    settings: "Settings",
    out: Annotated[
        str, typer.Option(metavar="FILE", help="Where to write; .gz, .zst, .xz and .bz2 compress.")
    ] = "-",
    topic: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="A topic, such as feeds; repeatable. Default: what replay reads."),
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep recording until stopped.")] = False,
) -> None:
    """Write topics to a recording, from their beginning to their present end."""
    from streams.errors import UserError
    from streams.recordings.transfer import INPUTS, chosen_kinds, record_topics
    from streams.service import run_until_stopped

    kinds = chosen_kinds(topic, INPUTS)
    count = None

    async def run() -> None:
        nonlocal count
        count = await record_topics(settings, kinds, out, follow)

    run_until_stopped(run())
    if count is not None:
        print(f"Recorded {count:,} records.", file=sys.stderr)
    elif not follow:
        raise UserError("stopped before the end of the topics; no whole recording was written")
