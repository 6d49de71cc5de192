"""The tuner's settings."""

from schemas.settings.base import Section


class Tuning(Section):
    profiles: tuple[str, ...] = ("default",)
    """The profiles that are tuned."""
