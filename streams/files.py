"""Writes a file whole or not at all, and leaves nothing else behind."""

import os
import shutil
import signal
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from streams.errors import UserError

_drafts: set[Path] = set()
_folders: set[Path] = set()


def refuse_to_replace(inputs: Iterable[str | Path | None], *outputs: Path) -> None:
    read = {Path(name).resolve() for name in inputs if name and name != "-"}
    for output in outputs:
        if output.resolve() in read:
            raise UserError(f"the output would replace the input {output}; choose another")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft with the same extension, which takes the place of `path` if the block ends well.

    Enter it before the long work: a destination that cannot be written is refused at once.
    """
    if path.exists() and not path.is_file():
        raise UserError(f"cannot write {path}: it is not a regular file")
    target = path.resolve()  # A link stays a link.
    draft = target.parent / f".{uuid.uuid4().hex}.partial{path.suffix}"
    _drafts.add(draft)
    try:
        draft.touch()
        try:
            yield draft
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        _drafts.remove(draft)


@contextmanager
def writing(path: str | Path, in_place: bool = False) -> Iterator[IO[bytes]]:
    """Compressed as its extension says. `-` is standard output, and a pipe or device is written in place."""
    from xopen import xopen

    if str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    path = Path(path)
    with ExitStack() as stack:
        if not (in_place or path.is_fifo() or path.is_char_device()):
            path = stack.enter_context(replacing(path))
        try:
            file = stack.enter_context(xopen(path, "wb", threads=0))
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror or error}") from None
        yield file


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="feedloom-") as name:
        _folders.add(Path(name))
        yield Path(name)


def die_without_drafts(number: int, _: object) -> None:
    """A signal handler. It raises nothing, since compiled code would garble or swallow an exception."""
    for draft in _drafts:
        draft.unlink(missing_ok=True)
    for folder in _folders:
        shutil.rmtree(folder, ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
