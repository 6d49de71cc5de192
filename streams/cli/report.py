"""`feedloom report`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from streams.cli.options import Brokers, Set, Vectors
from streams.errors import UserError
from streams.files import refuse_to_replace, replacing, temporary_folder


def report(
    out: Annotated[Path, typer.Option(metavar="PAGE.html", help="The page; PAGE.json gets its figures.")],
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE...", help="Recordings; - is standard input. With none, Kafka is read."),
    ] = None,
    configs: Annotated[
        list[Path] | None,
        typer.Option("--config", metavar="FILE.toml", help="A settings file; repeat it to compare several."),
    ] = None,
    assignments: Set = None,
    lists: Annotated[int, typer.Option(min=1, help="Past this many lists, users are sampled.")] = 3000,
    max_loss: Annotated[
        float, typer.Option(min=0, max=1, help="The share of relevance that a recommendation may give up.")
    ] = 0.02,
    vectors: Vectors = None,
    brokers: Brokers = None,
    redis: Annotated[
        str | None, typer.Option(metavar="URL", help="Take the tuner's history from here.")
    ] = None,
) -> None:
    """Compare settings on recorded or live traffic, in one HTML page."""

    import msgspec
    import uvloop

    from streams.config import load_settings
    from streams.recordings import BadLines
    from streams.report.page import render
    from streams.report.study import study
    from streams.vectors import read_with_vectors

    paths: list[Path | None] = [*dict.fromkeys(configs)] if configs else [None]
    compared = {
        name: load_settings(path, assignments, brokers=brokers, redis=redis)
        for name, path in zip(_names(paths, assignments), paths, strict=True)
    }
    first, figures_file = next(iter(compared.values())), out.parent / f"{out.stem}.json"
    if (files and brokers) or not (files or "brokers" in first.model_fields_set):
        raise UserError("give either recordings, or --brokers to read a running system")
    if out == figures_file:
        raise UserError(f"--out would write both the page and its figures to {out}; choose another")
    refuse_to_replace([*(files or ()), vectors, *paths], out, figures_file)
    has_history = bool(redis) or (not files and "redis" in first.model_fields_set)
    sources = [_printable(name) for name in files] if files else [f"{first.namespace} on {first.brokers}"]

    bad, tuning = BadLines(), None
    with ExitStack() as stack:
        page_draft, figures_draft = (stack.enter_context(replacing(path)) for path in (out, figures_file))
        if has_history or not files:
            from streams.report import live

            tuning = uvloop.run(live.stored_tuning(first)) if has_history else None
            if not files:
                recording = stack.enter_context(temporary_folder()) / "topics.jsonl.zst"
                uvloop.run(live.record_traffic(first, recording, rewards=not has_history))
                files = [str(recording)]
        entries = read_with_vectors(files, vectors, first, bad, "Sampling")
        figures = study(entries, sources, compared, bad, lists, max_loss)
        figures.tuning = tuning or figures.tuning
        page_draft.write_text(render(figures), "utf-8")
        figures_draft.write_bytes(msgspec.json.format(msgspec.json.encode(figures)))
    print(f"Wrote {out} and {figures_file}, from {figures.traffic.lists:,} lists.", file=sys.stderr)
    bad.raise_if_any()


def _names(paths: list[Path | None], assignments: list[str] | None) -> list[str]:
    """Each settings file's name, with its folder where two are called the same."""
    names = [path.name if path else "your settings" if assignments else "defaults" for path in paths]
    return [_printable(n if names.count(n) == 1 else str(path)) for n, path in zip(names, paths, strict=True)]


def _printable(file_name: str) -> str:
    return file_name.encode(errors="replace").decode()
