"""The filters that templates have beside Jinja's own."""

from collections.abc import Callable
from typing import Any

from tradewind.templating.pieces import Piece, Spliced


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
