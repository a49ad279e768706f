"""Partition keys, and the dates and periods that they name."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal, NamedTuple

from tradewind.scheduling.errors import RuleError, shown
from tradewind.scheduling.ticks import Ticks
from tradewind.scheduling.zones import instant_of

MAX_KEY_BYTES = 250  # it shares an index entry with a dataset's key and a DAG's id

Period = Literal["minute", "hour", "day", "week", "month", "quarter", "year"]

TIMESTAMP = "%Y-%m-%dT%H:%M:%S"
FORMATS: dict[Period, str] = {
    "minute": "%Y-%m-%dT%H:%M",
    "hour": "%Y-%m-%dT%H",
    "day": "%Y-%m-%d",
    "week": "%Y-%m-%d (W%V)",
    "month": "%Y-%m",
    "quarter": "%Y-Q{quarter}",
    "year": "%Y",
}

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_QUARTER = "{quarter}"
_DIRECTIVES = re.compile("(?:[^%]|%[YymdjHMSzGVuaAbB%])*")
_SAMPLE = datetime(2024, 11, 23, 17, 45, 30, tzinfo=UTC)


class Partition(NamedTuple):
    key: str
    date: datetime | None = None


def check_key(key: str) -> str:
    if not key or key != key.strip() or not key.isprintable():
        raise RuleError(f"{shown(key)} is no partition key", "write one line of text, with no space at either end")
    if len(key.encode()) > MAX_KEY_BYTES:
        raise RuleError(f"the partition key {shown(key)} is past the limit of {MAX_KEY_BYTES} bytes", "shorten it")
    return key


@dataclass(frozen=True, slots=True)
class KeyFormat:
    """A `strftime` format, in which `{quarter}` is 1 to 4."""

    text: str
    zone: tzinfo = UTC

    def write(self, moment: datetime) -> str:
        """As its own clock shows it."""
        return moment.strftime(self.text).replace(_QUARTER, str((moment.month + 2) // 3))

    def read(self, key: str) -> datetime:
        """In the format's zone."""
        # `strptime` takes an ISO week only with its own year and a weekday.
        text, monday = (f"{self.text} %u", " 1") if "%G" in self.text and "%u" not in self.text else (self.text, "")
        text = text if "%G" in text else text.replace("%V", "%W")
        for quarter in range(1, 5) if _QUARTER in text else [1]:
            try:
                moment = datetime.strptime(key + monday, text.replace(_QUARTER, str(quarter)))  # noqa: DTZ007
                moment = moment.replace(month=max(moment.month, 3 * quarter - 2))
            except (ValueError, re.error):
                continue
            if 1000 <= moment.year <= 9000:
                return moment.astimezone(self.zone) if moment.tzinfo else on_the_clock(moment, self.zone)
        raise RuleError(f"the partition key {shown(key)} is not a date as {shown(self.text)}", "change one of them")


def check_format(text: str) -> str:
    key_format = KeyFormat(text)
    if not _DIRECTIVES.fullmatch(text) or not text.isprintable():
        raise RuleError(f"{shown(text)} is not a format of dates", "use %Y, %m, %d, %H, %M, %S and the like")
    key = check_key(key_format.write(_SAMPLE))
    try:
        if key_format.write(key_format.read(key)) == key:
            return text
    except RuleError:
        pass
    raise RuleError(f"no date can be read back from {shown(text)}", "name each part once, and a week as %G-W%V")


def on_the_clock(wall: datetime, zone: tzinfo) -> datetime:
    return instant_of(wall, zone).astimezone(zone)


def start_of(period: Period, moment: datetime) -> datetime:
    moment = moment.replace(second=0, microsecond=0)
    if period in ("minute", "hour"):
        return moment if period == "minute" else moment.replace(minute=0)
    day = moment.replace(hour=0, minute=0)
    if period in _MONTHS:
        return day.replace(day=1, month=day.month - (day.month - 1) % _MONTHS[period])
    return day - timedelta(days=day.weekday()) if period == "week" else day


def steps(start: datetime, over: Period, every: Period, *, backward: bool = False) -> list[datetime]:
    """The wall times in the period that begins with `start`, or that ends with it."""
    first, end = (_moved(_moved(start, over, -1), every, 1), _moved(start, every, 1)) if backward else (start, None)
    end, found = end or _moved(start, over, 1), []
    while first < end:
        found.append(first)
        first = _moved(first, every, 1)
    return found


def _moved(moment: datetime, period: Period, count: int) -> datetime:
    if period not in _MONTHS:
        return moment + timedelta(**{f"{period}s": count})
    year, month = divmod(moment.year * 12 + moment.month - 1 + count * _MONTHS[period], 12)
    return moment.replace(year=year, month=month + 1)


@dataclass(frozen=True, slots=True)
class ScheduledKeys:
    """How a DAG's scheduled runs get their partitions."""

    format: KeyFormat
    ticks: Ticks
    offset: int = 0

    def of(self, logical_date: datetime) -> Partition:
        date, ticks = logical_date, self.ticks.counted_from(logical_date)
        # A run that begins between two ticks, after an edit, is offset from the tick before it.
        is_between = self.offset < 0 and ticks.at_or_before(date) < date
        for _ in range(abs(self.offset) + is_between):
            moved = ticks.after(date) if self.offset > 0 else ticks.before(date)
            date = moved if 1 < moved.year < 9999 else date  # at the ends of the calendar, a zone would overflow
        return Partition(self.format.write(date.astimezone(self.format.zone)), date)
