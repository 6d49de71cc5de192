"""Recorded topics in files: reading them in time order, and writing them."""

from streams.recordings.entries import BadLine, BadLines, Entry
from streams.recordings.lines import envelope_line
from streams.recordings.reader import read

__all__ = ["BadLine", "BadLines", "Entry", "envelope_line", "read"]
