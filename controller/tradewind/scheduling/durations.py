"""Durations as users write them: `90s`, `1h30m`, `2d`, or a number of seconds."""

import re
from datetime import timedelta
from decimal import Decimal

from tradewind.scheduling.errors import RuleError, shown

MAX_DURATION = timedelta(days=36525)

_MICROSECOND = timedelta(microseconds=1)
_MICROSECONDS = {"w": 604_800 * 10**6, "d": 86_400 * 10**6, "h": 3_600 * 10**6, "m": 60 * 10**6, "s": 10**6, "ms": 1000}
_NUMBER = r"[0-9]{1,30}(?:\.[0-9]{1,30})?"
_PART = re.compile(rf"({_NUMBER})(ms|[wdhms])")
_PARTS = re.compile(rf"(?:{_PART.pattern} ?){{1,6}}")
_SECONDS = re.compile(_NUMBER)
_FIX = "write a duration such as 90s, 1h30m or 2d (units: ms, s, m, h, d, w), or a number of seconds"


def parse_duration(value: str | int | float) -> timedelta:
    microseconds = _microseconds(value)
    if microseconds < 0:
        raise RuleError("a duration cannot be negative", _FIX)
    if microseconds > MAX_DURATION // _MICROSECOND:
        raise RuleError("a duration cannot be longer than 100 years", "use a shorter one")
    return timedelta(microseconds=round(microseconds))


def _microseconds(value: object) -> Decimal:
    if isinstance(value, str):
        text = value.strip()
        sign, text = (-1, text[1:]) if text.startswith("-") else (1, text)
        if _SECONDS.fullmatch(text):
            text += "s"
        if _PARTS.fullmatch(text):
            return sign * sum((Decimal(n) * _MICROSECONDS[unit] for n, unit in _PART.findall(text)), Decimal())
    elif isinstance(value, int | float) and not isinstance(value, bool) and not Decimal(value).is_nan():
        return Decimal(value) * _MICROSECONDS["s"]
    raise RuleError(f"{shown(value)} is not a duration", _FIX)


def format_duration(duration: timedelta) -> str:
    """The text that `parse_duration` reads back as the same duration, largest unit first."""
    rest = abs(duration) // _MICROSECOND
    text = ""
    for unit in ("d", "h", "m", "s"):
        count, rest = divmod(rest, _MICROSECONDS[unit])
        if count:
            text += f"{count}{unit}"
    if rest:
        text += f"{rest / _MICROSECONDS['ms']:g}ms"
    return f"-{text}" if duration < timedelta() else text or "0s"
