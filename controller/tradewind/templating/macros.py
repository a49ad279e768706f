"""Airflow's `macros` and filters. A module is here as chosen members, since a real one leads to every other."""

import json
import random
import time
import uuid
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo

import pendulum

from tradewind.templating.outputs import Piece, Spliced
from tradewind.templating.views import Attributes, View, constants

_WEEKDAYS = "MO TU WE TH FR SA SU"
_FREQUENCIES = "YEARLY MONTHLY WEEKLY DAILY HOURLY MINUTELY SECONDLY"


def ds_add(ds: Any, days: float) -> str:
    return (datetime.strptime(str(ds), "%Y-%m-%d") + timedelta(days)).strftime("%Y-%m-%d") if days else str(ds)  # noqa: DTZ007


def ds_format(ds: Any, input_format: str, output_format: str) -> str:
    return datetime.strptime(str(ds), input_format).strftime(output_format)  # noqa: DTZ007


def datetime_diff_for_humans(dt: datetime, since: pendulum.DateTime | None = None) -> str:
    return pendulum.instance(dt).diff_for_humans(since)


def _gettz(name: str = "UTC") -> ZoneInfo:
    return ZoneInfo(name)  # dateutil's own would open any path


def _uuid1() -> uuid.UUID:
    return uuid.uuid1(node=random.getrandbits(48) | 1 << 40)  # a random node, not the machine's address


def _safe_dump(data: Any, **options: Any) -> Any:
    # Through JSON, since PyYAML refuses subclasses of str.
    return import_module("yaml").safe_dump(json.loads(json.dumps(data)), None, **options)


def _module(name: str, members: str, **replacements: Any) -> Callable[[Any], View]:
    @cache
    def view() -> View:
        module = import_module(name)
        chosen = {member: getattr(module, member) for member in members.split()}
        return View(f"macros.{name}", constants(**chosen, **replacements))

    return lambda _: view()


_DATEUTIL = {
    "easter": _module("dateutil.easter", "easter"),
    "parser": _module("dateutil.parser", "parse isoparse"),
    "relativedelta": _module("dateutil.relativedelta", f"relativedelta {_WEEKDAYS}"),
    "rrule": _module("dateutil.rrule", f"rrule rrulestr {_FREQUENCIES} {_WEEKDAYS}"),
    "tz": _module("dateutil.tz", "UTC tzutc tzoffset", gettz=_gettz),
}

MACROS: Attributes = {
    **constants(
        datetime=datetime,
        timedelta=timedelta,
        random=random.random,
        ds_add=ds_add,
        ds_format=ds_format,
        datetime_diff_for_humans=datetime_diff_for_humans,
        dateutil=View("macros.dateutil", _DATEUTIL),
    ),
    "json": _module("json", "dumps loads"),
    "time": _module("time", "time time_ns gmtime localtime mktime strftime strptime ctime asctime"),
    "uuid": _module("uuid", "UUID uuid3 uuid4 uuid5 NAMESPACE_DNS NAMESPACE_URL NAMESPACE_OID", uuid1=_uuid1),
    "yaml": _module("yaml", "safe_load", dump=_safe_dump, safe_dump=_safe_dump),
}

# Given short arguments, each of these is quick.
QUICK_FUNCTIONS = (ds_add, ds_format, datetime, timedelta, random.random, time.time, uuid.uuid4)


def _formatted(pattern: str) -> Callable[[Any], Any]:
    return lambda date: None if date is None else date.strftime(pattern)


def _ts(date: Any) -> Any:
    return None if date is None else date.isoformat()


def _ts_nodash_with_tz(date: Any) -> Any:
    return None if date is None else date.isoformat().replace("-", "").replace(":", "")


def raw(value: Any) -> Spliced:
    """Makes a value part of the script. Values printed inside a macro or a block stay values."""
    return value if isinstance(value, Spliced) else Spliced.of(Piece(str(value), code=True))


DATE_FILTERS: dict[str, Callable[[Any], Any]] = {
    "ds": _formatted("%Y-%m-%d"),
    "ds_nodash": _formatted("%Y%m%d"),
    "ts": _ts,
    "ts_nodash": _formatted("%Y%m%dT%H%M%S"),
    "ts_nodash_with_tz": _ts_nodash_with_tz,
}
