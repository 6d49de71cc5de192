"""Writes a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streams.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft with the same extension, which takes the place of `path` if the block ends well.

    Enter it before the long work: a destination that cannot be written is refused at once.
    """
    if path.exists() and not path.is_file():
        raise UserError(f"cannot write {path}: it is not a regular file")
    draft = path.parent / f".{uuid.uuid4().hex}.partial{path.suffix}"
    try:
        draft.touch()
        try:
            yield draft
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from None
