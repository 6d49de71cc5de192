"""`feedloom embed`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.options import Config, Files, Set
from streams.errors import UserError
from streams.files import refuse_to_replace, writing

if TYPE_CHECKING:
    from streams.embeddings import Corpus

_FIELDS = ("type", "category", "tags", "author")


def embed(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="ITEMS.jsonl", help="Where to write; - is standard output.")],
    dimensions: Annotated[int, typer.Option(min=2, max=4096, help="The length of a vector.")] = 64,
    session_minutes: Annotated[
        int, typer.Option(min=1, max=10**8, help="A longer pause ends a user's session.")
    ] = 30,
    walks: Annotated[
        int | None, typer.Option(min=1, help="Walks from each item. [default: by the amount of data]")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD", help="Do not learn from type, category, tags, author or attributes.NAME."
        ),
    ] = None,
    uncatalogued: Annotated[
        bool, typer.Option("--uncatalogued", help="Also write the items that only events and lists name.")
    ] = False,
    threads: Annotated[
        int | None, typer.Option(min=1, help="Only 1 gives the same vectors each time. [default: all cores]")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the walks and the starting vectors.")] = 0,
    file: Config = None,
    assignments: Set = None,
) -> None:
    """Learn item embeddings from the events and the catalog in recordings."""
    from numba import config

    from rerank.learning.eges.features import features_of
    from rerank.learning.eges.training import Options, train, walks_over
    from streams.config import load_settings
    from streams.embeddings import Corpus
    from streams.progress import progress, track
    from streams.recordings import BadLines, read

    settings = load_settings(file, assignments)
    for field in ignore or ():
        if field not in _FIELDS and not field.startswith("attributes."):
            raise UserError(f"--ignore takes {', '.join(_FIELDS)} or attributes.NAME, not {field!r}")
    refuse_to_replace([*files, file], out)
    threads = threads or config.NUMBA_DEFAULT_NUM_THREADS
    options = Options(dimensions, session_minutes, walks=walks, seed=seed, threads=threads)
    corpus, bad_lines = Corpus(settings.events, uncatalogued), BadLines()

    with writing(out) as output:
        corpus.read(read(files, settings, bad_lines, "Collecting"), bad_lines)
        _mention_unknown_types(corpus)
        if not uncatalogued and not any(corpus.catalog.values()):
            raise UserError("the recordings hold no items: add the catalog, or pass --uncatalogued")
        behaviour = corpus.behaviour()
        with progress("Walking the graph"):
            paths = walks_over(behaviour, len(corpus.numbers), options)
        if not len(paths):
            raise UserError(
                f"nothing to learn: among {len(behaviour.items):,} clicks and interactions, no user has "
                f"two items within {session_minutes:,} minutes (--session-minutes)"
            )
        features = features_of(
            track(corpus.items(), "Describing", len(corpus.numbers), "items"), ignore or ()
        )
        with progress("Training", len(paths), "walks") as shown:
            vectors = train(paths, features, options, shown.advance)
        output.writelines(track(corpus.lines(vectors), "Writing", unit="items"))

    print(corpus.summary(vectors, paths), file=sys.stderr)
    bad_lines.raise_if_any()


def _mention_unknown_types(corpus: "Corpus") -> None:
    if corpus.unknown_types:
        counts = ", ".join(f"{count:,} {name!r}" for name, count in corpus.unknown_types.most_common(5))
        print(f"Skipped events of unknown types ({counts}); `events.types` maps them.", file=sys.stderr)
