"""Recorded topics in files: reading them in time order, and writing them."""

from streams.recordings.entries import BadLine, BadLines, Entry
from streams.recordings.reader import read
from streams.recordings.writer import Writer

__all__ = ["BadLine", "BadLines", "Entry", "Writer", "read"]
