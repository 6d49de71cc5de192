"""Event time to numbered days. Day 0 starts at local midnight on 1 January 1970."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from schemas.settings.ranking import Days

_EPOCH = datetime(1970, 1, 1)
_MILLISECOND = timedelta(milliseconds=1)
_QUARTER_HOUR = 900_000
_YEAR_9999 = 253_370_764_800_000
_CLOCK_SKEW = 3_600_000


def event_time(ts: int | None, record_timestamp: int) -> int:
    """A message's own time, unless it has none or claims to be over an hour newer than its record."""
    if ts is None or 0 < record_timestamp < ts - _CLOCK_SKEW:
        return min(max(record_timestamp, 0), _YEAR_9999)
    return min(max(ts, 0), _YEAR_9999)


class Calendar:
    def __init__(self, days: Days) -> None:
        self.length = days.length_seconds * 1000
        self._zone = ZoneInfo(days.timezone)
        self._offsets: dict[int, int] = {}

    def day(self, time: int) -> int:
        quarter = min(time, _YEAR_9999) // _QUARTER_HOUR  # Clocks change only on the quarter hour.
        offset = self._offsets.get(quarter)
        if offset is None:
            if len(self._offsets) > 10_000:
                self._offsets.clear()
            local = datetime.fromtimestamp(quarter * 900, self._zone)
            offset = self._offsets[quarter] = (local.utcoffset() or timedelta()) // _MILLISECOND
        return (time + offset) // self.length

    def start(self, day: int) -> int:
        """The first millisecond of a day."""
        local = (_EPOCH + day * self.length * _MILLISECOND).replace(tzinfo=self._zone)
        return (local - _EPOCH.replace(tzinfo=UTC)) // _MILLISECOND
