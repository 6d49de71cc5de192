"""What is wrong with a record."""


class BadRecord(ValueError):
    """`cause` is one of a few fixed words, fit for a metric's label; `detail` is for people."""

    def __init__(self, cause: str, detail: str, served: bool = False) -> None:
        self.cause = cause
        self.detail = detail[:500].encode(errors="replace").decode()
        self.served = served  # Only a part was unusable, and the rest of the record took effect.
        super().__init__(f"{cause}: {self.detail}")

    @classmethod
    def of_parts(cls, parts: list["BadRecord"]) -> "BadRecord":
        """One report for all the unusable parts of a record."""
        more = f" (and {len(parts) - 1} more)" if len(parts) > 1 else ""
        return cls(parts[0].cause, f"left out {parts[0].detail}{more}", served=True)
