"""An external merge sort, so that a recording may be far larger than memory."""

import heapq
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import msgspec

from streams.errors import UserError
from streams.recordings.entries import Entry

Row = tuple[int, int, int, Entry]
"""Sorted as it stands: a time, a Kafka timestamp, and a unique position that keeps the sort stable."""

MEMORY_BYTES = 32 << 20
BLOCK_BYTES = 64 << 10
MOST_RUNS = 512
_ROW_BYTES = 500

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[Row]).decode


class _Run(NamedTuple):
    """Sorted rows in the spill file, as blocks that each start with their length."""

    start: int
    end: int
    last: tuple[int, ...]


class Sorter:
    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._size = 0
        self._runs: list[_Run] = []
        self._spill: BinaryIO | None = None

    def add(self, row: Row) -> None:
        self._rows.append(row)
        self._size += _ROW_BYTES + len(row[3].record.value or b"")
        if self._size >= MEMORY_BYTES:
            self._rows.sort()
            run = self._write(self._rows)
            if self._runs and self._runs[-1].last < self._rows[0][:3]:  # In order, so one run goes on.
                run = run._replace(start=self._runs.pop().start)
            self._runs.append(run)
            self._rows, self._size = [], 0

    def sorted(self) -> Iterator[Row]:
        self._rows.sort()
        runs = self._runs
        while len(runs) > MOST_RUNS:
            runs = [*runs[MOST_RUNS:], self._write(heapq.merge(*map(self._read, runs[:MOST_RUNS])))]
        return heapq.merge(*map(self._read, runs), self._rows) if runs else iter(self._rows)

    def close(self) -> None:
        if self._spill:
            with suppress(OSError):  # A full disk has been reported, and would fail the last flush too.
                self._spill.close()

    def _write(self, rows: Iterable[Row]) -> _Run:
        try:
            spill = self._spill = self._spill or tempfile.TemporaryFile(prefix="feedloom-")  # noqa: SIM115
            start = spill.tell()
            for block in _blocks(rows):
                encoded = _encode(block)
                spill.write(len(encoded).to_bytes(8))
                spill.write(encoded)
            spill.flush()
        except OSError as error:
            raise UserError(f"cannot sort in {tempfile.gettempdir()} (set TMPDIR): {error}") from error
        return _Run(start, spill.tell(), block[-1][:3])

    def _read(self, run: _Run) -> Iterator[Row]:
        assert self._spill
        at, file = run.start, self._spill.fileno()
        while at < run.end:
            length = int.from_bytes(os.pread(file, 8, at))
            yield from _decode(os.pread(file, length, at + 8))
            at += 8 + length


def _blocks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    block: list[Row] = []
    size = 0
    for row in rows:
        if size >= BLOCK_BYTES:
            yield block
            block, size = [], 0
        block.append(row)
        size += _ROW_BYTES + len(row[3].record.value or b"")
    yield block
