"""Reads recordings."""

import codecs
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from xopen import xopen

from schemas.errors import BadRecord
from schemas.settings import Settings
from streams.errors import UserError
from streams.progress import progress, track
from streams.recordings.entries import BadLine, Entry
from streams.recordings.parsing import Parser
from streams.recordings.splitting import split
from streams.recordings.timeline import Timeline

OnBadLine = Callable[[BadLine], None]


def read(
    paths: Iterable[str | Path], settings: Settings, on_bad_line: OnBadLine, doing: str | None = None
) -> Iterator[Entry]:
    """The entries of all files in time order. `doing` names the progress shown while they are consumed.

    The last line may be the earliest, so all input is read before the first entry is given.
    """
    names = [os.fspath(path) for path in paths]
    for name in names:
        if name != "-" and not Path(name).exists():
            raise UserError(f"cannot read {name}: no such file")
    with closing(Timeline()) as timeline:
        for name in names:
            _load(name, Parser(settings), timeline, on_bad_line)
        yield from track(timeline, doing, len(timeline), "records") if doing else timeline


def _load(path: str, parser: Parser, timeline: Timeline, on_bad_line: OnBadLine) -> None:
    file = "<stdin>" if path == "-" else path.encode(errors="replace").decode()
    timeline.start_file()
    with progress(f"Reading {file}", unit="lines") as shown:
        for line, piece in _pieces(path, file, on_bad_line):
            shown.done = line
            try:
                parsed = parser.parse(piece, len(timeline))
            except BadRecord as error:
                on_bad_line(BadLine(file, line, error.cause, error.detail))
                continue
            if parsed:
                timeline.add(Entry(parsed[0], parsed[1], file, line), parsed[2])
    if not shown.done:
        print(f"warning: {file} holds no records", file=sys.stderr)


def _pieces(path: str, file: str, on_bad_line: OnBadLine) -> Iterator[tuple[int, bytes]]:
    try:
        opened: Any = xopen(path, "rb", threads=0)
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror or error}") from error
    line = 0
    with io.BufferedReader(opened, 1 << 16) as stream:
        try:
            if stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise ValueError("it is UTF-16; save it as UTF-8")
            for line, piece in split(stream):
                yield line, piece
        except Exception as error:  # Each decompressor has an exception of its own.
            on_bad_line(BadLine(file, line + 1, "unreadable", f"cannot read on from here: {error}"))
