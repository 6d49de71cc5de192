"""Cuts a stream into pieces: its lines, or the objects of pretty-printed JSON and of arrays.

Nothing is judged here. What is not JSON is passed on too, so that the parser can name its fault.
"""

import json
import re
from collections.abc import Generator, Iterator
from typing import BinaryIO

READ_BYTES = 1 << 16
LONGEST_LINE = 1 << 20
"""A longer one, such as a whole array on one line, is read in parts."""
LARGEST_PIECE = 1 << 28

_BETWEEN_PIECES = re.compile(r"(?:[ \t\r\n,\]\x1e]|\xef\xbb\xbf|\[(?=\s*(?:[{\]]|\Z)))*+")
# The console consumer prints Schema Registry's frame as it is, and a schema id can hold a line feed.
_PLAIN_LINE = re.compile(r"(?:[^\n\0]++|\0\0[\s\S]{3}(?=\{)|\0)*+")
_skip_json = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode


def split(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each piece, with the number of the line on which it starts."""
    number = 1
    readline = stream.readline
    while line := readline(LONGEST_LINE):
        if line.startswith(b"{") and line.endswith((b"}\n", b"}\r\n")):
            yield number, line.rstrip()
            number += 1
        else:
            number = yield from _Scanner(stream, line, number).pieces()


class _Scanner:
    """Scans until a piece ends where the text read so far ends. In Latin-1 a character is a byte."""

    def __init__(self, stream: BinaryIO, start: bytes, line: int) -> None:
        self._stream = stream
        self._text = start.decode("latin-1")
        self._at = 0
        self._line = line

    def pieces(self) -> Generator[tuple[int, bytes], None, int]:
        while True:
            self._take(self._match(_BETWEEN_PIECES))
            if self._at < len(self._text):
                length = self._object_length() if self._text[self._at] == "{" else self._line_length()
                yield self._line, self._take(length).rstrip("\r\n").encode("latin-1")
            elif self._text.endswith("\n") or not self._read_more():
                return self._line

    def _object_length(self) -> int:
        while True:
            try:
                return _skip_json(self._text, self._at)[1] - self._at
            except RecursionError:
                return self._broken_length()
            except json.JSONDecodeError as error:
                may_go_on = self._text.find("\n", error.pos) < 0
                if not (may_go_on and self._read_more()):
                    return self._broken_length()

    def _broken_length(self) -> int:
        """A broken line costs only itself, and a broken pretty-printed object only its own lines."""
        length = self._line_length()
        if self._text[self._at : self._at + length].strip() != "{":
            return length
        # Its lines are those that are indented as far as its first field, and the closing brace.
        body = re.compile(r"\{\s*?\n([ \t]+).*(?:\n\1.*)*+(?:\n[ \t]*\})?")
        while len(self._text) - self._at - self._match(body) <= 1 and self._read_more():
            pass
        return self._match(body) or length

    def _line_length(self) -> int:
        while True:
            length = self._match(_PLAIN_LINE)
            end = self._at + length
            may_go_on = end == len(self._text) or "\0" in self._text[max(end - 4, self._at) : end]
            if not (may_go_on and len(self._text) - end < 6 and self._read_more()):
                return length

    def _match(self, pattern: re.Pattern[str]) -> int:
        found = pattern.match(self._text, self._at)
        return found.end() - self._at if found else 0

    def _take(self, length: int) -> str:
        taken = self._text[self._at : self._at + length]
        self._at += length
        self._line += taken.count("\n")
        return taken

    def _read_more(self) -> bool:
        waiting = len(self._text) - self._at
        if waiting > LARGEST_PIECE:
            return False
        # Doubling keeps the repeated scans of one long piece linear.
        more = self._stream.read(max(READ_BYTES, waiting)) + self._stream.readline(LONGEST_LINE)
        self._text, self._at = self._text[self._at :] + more.decode("latin-1"), 0
        return bool(more)
