"""The value of a native template, as JSON."""

import json
from collections.abc import Iterable, Mapping
from datetime import date, time, timedelta
from typing import Any

import orjson

from tradewind.templating.outputs import TemplateError


def as_json(value: Any) -> str:
    text = json.dumps(value, default=_plain, ensure_ascii=False, separators=(",", ":"))
    if not isinstance(value, str):
        try:
            orjson.dumps(json.loads(text))  # it writes to the store, and has limits that `json` lacks
        except orjson.JSONEncodeError as error:
            raise TemplateError(f"the value cannot be stored as JSON: {error}", fix="simplify it") from None
    return text


def _plain(value: Any) -> Any:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes | timedelta):  # pendulum's spans list their days
        return list(value)
    return str(value)
