"""The ranking model's settings."""

from pathlib import Path

from pydantic import Field

from schemas.settings.base import Section


class Model(Section):
    path: Path | None = None
    """A file from `feedloom train`. With one, its predictions rank the candidates and `score` is optional."""
    check_seconds: float = Field(5.0, gt=0)
    """How often a worker looks whether the file has been replaced."""
