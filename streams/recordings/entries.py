"""What reading a recording gives: entries, and lines that could not become one."""

import sys
from typing import NamedTuple

from msgspec import Struct

from schemas.errors import BadRecord
from schemas.messages import Record
from schemas.settings import TopicKind
from streams.errors import UserError


class Entry(Struct, gc=False, array_like=True):
    kind: TopicKind
    record: Record
    file: str
    line: int
    opening: bool = False
    """An item that comes first because it has no time."""


class BadLine(NamedTuple):
    file: str
    line: int
    cause: str
    detail: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}: {self.detail}"


class BadLines:
    """A command's `on_bad_line`: names each on standard error, so that the command can fail at its end."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, bad: BadLine) -> None:
        self.count += 1
        print(bad, file=sys.stderr)

    def refuse(self, entry: Entry, error: BadRecord) -> None:
        """Report an entry that was read, but whose message is bad."""
        self(BadLine(entry.file, entry.line, error.cause, error.detail))

    def raise_if_any(self) -> None:
        if self.count:
            raise UserError(f"{self.count:,} bad {'line' if self.count == 1 else 'lines'}, named above")
