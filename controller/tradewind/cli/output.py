"""How commands print: data to standard output, errors to standard error."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

if TYPE_CHECKING:
    from tradewind.local.files import Loaded

BAD_INPUT = 2


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"
    PLAIN = "plain"


def emit(data: Sequence[Mapping[str, Any]] | Mapping[str, Any], format: Format) -> None:
    """Print rows, or one mapping."""
    as_json = json.dumps(data, indent=2, ensure_ascii=False, default=_jsonable)
    if format is Format.JSON:
        print(as_json)
    elif format is Format.YAML:
        import yaml

        print(yaml.safe_dump(json.loads(as_json), sort_keys=False, allow_unicode=True), end="")
    elif data:
        _print_columns(json.loads(as_json), ruled=format is Format.TABLE)


def fail(errors: Iterable[object]) -> NoReturn:
    """Print each error, and exit as for bad input."""
    for error in errors:
        print(error, file=sys.stderr)
    raise typer.Exit(BAD_INPUT)


def load_or_fail(paths: Sequence[Path]) -> Loaded:
    from tradewind.local.files import load

    loaded = load(paths)
    if loaded.errors:
        fail(loaded.errors)
    return loaded


def _jsonable(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    return value.isoformat() if isinstance(value, date) else str(value)


def _print_columns(data: list[dict[str, Any]] | dict[str, Any], *, ruled: bool) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = [{"field": name, "value": value} for name, value in _flattened(data)] if isinstance(data, dict) else data
    table = Table(box=box.SIMPLE_HEAD if ruled else None, show_edge=False, pad_edge=False)
    for name in rows[0]:
        table.add_column(Text(name), overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(row.get(name))) for name in rows[0]))
    # Only a table for a person may wrap its values.
    Console(width=None if ruled and sys.stdout.isatty() else sys.maxsize, no_color=not ruled).print(table)


def _flattened(mapping: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, Any]]:
    for name, value in mapping.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
