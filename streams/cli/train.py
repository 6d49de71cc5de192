"""`feedloom train`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from streams.cli.options import Config, Files, Set, Vectors
from streams.errors import UserError
from streams.files import refuse_to_replace, replacing

if TYPE_CHECKING:
    from rerank.learning.ranking.quality import Quality


def train(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write or replace.")],
    head: Annotated[
        Literal["shared-bottom", "esmm", "mmoe"], typer.Option(help="How the two predictions share layers.")
    ] = "esmm",
    crossing: Annotated[bool, typer.Option(help="DeepFM's products of pairs of fields.")] = True,
    clicks: Annotated[
        Literal["attention", "mean", "none"], typer.Option(help="How recent clicks are pooled.")
    ] = "attention",
    vectors: Vectors = None,
    max_examples: Annotated[int, typer.Option(min=1, help="Learn from the newest this many.")] = 1_000_000,
    seed: Annotated[int, typer.Option(min=0, help="The same seed and input give the same model.")] = 0,
    file: Config = None,
    assignments: Set = None,
) -> None:
    """Train a model of clicks and interactions from recordings."""
    from streams.config import load_settings

    settings = load_settings(file, assignments)
    refuse_to_replace([*files, vectors, file], out)
    try:
        from rerank.learning.ranking import training
    except ModuleNotFoundError as error:
        raise UserError(f"training needs {error.name}: pip install '.[train]'") from None
    from rerank.learning.ranking.examples import NothingToLearn
    from rerank.learning.ranking.network import Architecture
    from streams import models
    from streams.examples import read_examples
    from streams.progress import progress
    from streams.recordings import BadLines

    bad_lines, architecture = BadLines(), Architecture(head=head, crossing=crossing, clicks=clicks)
    try:
        with replacing(out) as draft:
            examples = read_examples(files, settings, bad_lines, vectors=vectors, limit=max_examples)
            with progress("Training", unit="steps") as steps:
                trained = training.train(examples, architecture, seed, steps.advance)
            models.save(trained.model, draft)
    except NothingToLearn as error:
        raise UserError(f"nothing to learn: {error}") from None

    print(f"Wrote model {trained.model.id} to {out}.")
    print(f"It was fitted to {trained.fitted:,} examples from {examples.source}.")
    print(_table(trained.held_out))
    if examples.source == "lists":
        print("No impressions or feeds were recorded, so every candidate counted as shown.", file=sys.stderr)
    bad_lines.raise_if_any()


def _table(held_out: dict[str, "Quality"]) -> str:
    lines = ["held out, newest  examples  positives    AUC  log loss  predicted  observed"]
    for task, found in held_out.items():
        lines.append(
            f"{task:16}{found.examples:10,}{found.positives:11,}{found.auc:7.3f}{found.log_loss:10.4f}"
            f"{found.predicted_rate:11.2%}{found.positives / found.examples:10.2%}"
        )
    return "\n".join(lines)
