"""Durations as users write them: `90s`, `1h30m`, `2d`, or a number of seconds. The controller reads them here too."""

from __future__ import annotations

import re
from datetime import timedelta
from decimal import Decimal

_MICROSECOND = timedelta(microseconds=1)
_MICROSECONDS = {"w": 604_800 * 10**6, "d": 86_400 * 10**6, "h": 3_600 * 10**6, "m": 60 * 10**6, "s": 10**6, "ms": 1000}
_NUMBER = r"[0-9]{1,30}(?:\.[0-9]{1,30})?"
_PART = rf"({_NUMBER})(ms|[wdhms])"

WITH_UNITS = rf"^(?:{_PART} ?){{1,6}}$"
SECONDS = rf"^{_NUMBER}$"


def microseconds_in(value: object) -> Decimal | None:
    """None if the value is no duration. The number may be negative or huge."""
    if isinstance(value, str):
        text = value.strip()
        sign, text = (-1, text[1:]) if text.startswith("-") else (1, text)
        if re.fullmatch(SECONDS, text):
            text += "s"
        if re.fullmatch(WITH_UNITS, text):
            return sign * sum((Decimal(n) * _MICROSECONDS[unit] for n, unit in re.findall(_PART, text)), Decimal())
    elif isinstance(value, (int, float)) and not isinstance(value, bool) and not Decimal(value).is_nan():
        return Decimal(value) * _MICROSECONDS["s"]
    return None


def format_duration(duration: timedelta) -> str:
    """The text that reads back as the same duration, largest unit first."""
    rest = abs(duration) // _MICROSECOND
    text = ""
    for unit in ("d", "h", "m", "s"):
        count, rest = divmod(rest, _MICROSECONDS[unit])
        if count:
            text += f"{count}{unit}"
    if rest:
        text += f"{rest / _MICROSECONDS['ms']:g}ms"
    return f"-{text}" if duration < timedelta() else text or "0s"
