"""Which cron expressions are accepted: croniter's, less those that surprise or cannot be repeated."""

import re
from datetime import datetime

from croniter import CroniterBadDateError, croniter

from tradewind.scheduling.errors import RuleError, did_you_mean, shown

MAX_LENGTH = 512
PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}

_FIELDS = {
    "minute": "0-59",
    "hour": "0-23",
    "day of month": "1-31, L or 15W",
    "month": "1-12 or JAN-DEC",
    "day of week": "0-7 or SUN-SAT, or else only forms such as FRI#3 and L5",
}
_RANDOM = re.compile(r"(?:^|,)[hr](?![a-z])")
_RANGE = re.compile(r"(\w+)-(\w+)")
_ANY_TIME = datetime.fromisoformat("2000-01-01")


def parse_cron(text: str) -> "croniter[datetime]":
    """An iterator over the wall-clock times that a cron expression or a preset names."""
    fields = _split(text)
    for index, field in enumerate(fields):
        _refuse_surprises(index, field)
    try:
        times = croniter(" ".join(fields), _ANY_TIME, ret_type=datetime)
        times.get_next()
    except CroniterBadDateError:
        raise RuleError(f"{shown(text)} never fires", "name a day that exists; L is the last day of a month") from None
    except ValueError:
        raise _bad_field(text, fields) from None
    return times


def _split(text: str) -> list[str]:
    if len(text) > MAX_LENGTH:
        raise RuleError(f"the schedule is longer than {MAX_LENGTH} characters", "shorten it with ranges and steps")
    expression = PRESETS.get(text.lower(), text.lower())
    if expression.startswith("@"):
        known = [*PRESETS, "@once", "@every 90m"]
        raise RuleError(f"unknown preset {shown(text)}", did_you_mean(text, known) or f"use one of {', '.join(known)}")
    fields = expression.split()
    if len(fields) == len(_FIELDS):
        return fields
    if len(fields) in (6, 7):
        fix = "drop the seconds and the year; for less than a minute, write '@every 30s'"
    else:
        fix = f"write {', '.join(_FIELDS)}, as in '0 7 * * *'; or '@daily', or '@every 90m'; or leave the schedule out"
    raise RuleError(f"a cron expression has 5 fields, and {shown(text)} has {len(fields)}", fix)


def _refuse_surprises(index: int, field: str) -> None:
    name = list(_FIELDS)[index]
    if _RANDOM.search(field):
        raise RuleError(f"the {name} field asks for a random or hashed value (R or H)", "write a fixed value")
    names = croniter.ALPHACONV[index]
    for low, high in _RANGE.findall(field):
        # croniter reads `5-5` as `*`; other crons read it as `5`.
        if str(names.get(low, low)).lstrip("0") == str(names.get(high, high)).lstrip("0"):
            raise RuleError(
                f"the range {low}-{high} in the {name} field is ambiguous",
                f"write {low} for that one value, or * for every value",
            )


def _bad_field(text: str, fields: list[str]) -> RuleError:
    for index, (name, allowed) in enumerate(_FIELDS.items()):
        alone = ["*"] * len(fields)
        alone[index] = fields[index]
        try:
            croniter.expand(" ".join(alone))
        except ValueError:
            return RuleError(f"{shown(fields[index])} is not a valid {name} in {shown(text)}", f"use {allowed}")
    return RuleError(f"{shown(text)} is not a valid cron expression", "write one such as '0 7 * * *'")
