"""`feedloom replay`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from streams.cli.options import Config, Files, Set, Vectors
from streams.files import refuse_to_replace, writing

Rewards = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the rewards, as JSON Lines.")]


def replay(
    files: Files,
    file: Config = None,
    assignments: Set = None,
    rewards: Rewards = None,
    vectors: Vectors = None,
) -> None:
    """Run recordings through the engine. Feeds go to standard output as JSON Lines."""
    import msgspec

    from streams.config import load_settings
    from streams.recordings import BadLines
    from streams.replay import engine_for, results
    from streams.vectors import read_with_vectors

    settings = load_settings(file, assignments)
    if rewards:
        refuse_to_replace([*files, vectors, file], rewards)
    engine, bad = engine_for(settings), BadLines()
    encode, write = msgspec.json.Encoder().encode, sys.stdout.buffer.write
    entries, unknown = read_with_vectors(files, vectors, settings, bad, "Replaying"), 0
    with writing(rewards) if rewards else nullcontext() as rewards_file:
        for entry, result in results(engine, entries, bad):
            if result.feed:
                write(encode(result.feed) + b"\n")
            if rewards_file:
                rewards_file.writelines(encode(reward) + b"\n" for reward in result.rewards)
            if result.ignored == "unknown_event":
                unknown += 1
                if unknown == 1:
                    name = engine.world.read_event(entry.record.value).type
                    print(f"{entry.file}:{entry.line}: ignoring the event type {name!r}", file=sys.stderr)
    if unknown:
        print(f"Events of unknown types: {unknown:,}. The setting events.types maps them.", file=sys.stderr)
    sys.stdout.flush()
    bad.raise_if_any()
