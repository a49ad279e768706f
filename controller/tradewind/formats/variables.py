"""Airflow's variables file: one JSON object, in which a value that is JSON stands as JSON.

Airflow 3 writes a Variable that has a description as `{"description": ..., "value": ...}`. Airflow 2 has no such form.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from tradewind.formats.documents import Document, check_kind, kind_of, read_json


def read_variables(file: Document, *, descriptions: bool = True) -> list[dict[str, Any]]:
    """Without `descriptions`, each entry is a value, whatever its fields."""
    content = read_json(file, '{"key": "value"}')
    check_kind(file, content, "Variable")
    variables = []
    for key, entry in content.items():
        is_wrapped = descriptions and kind_of(entry) == "Variable" and isinstance(entry["description"], str | None)
        value, description = (entry["value"], entry["description"]) if is_wrapped else (entry, None)
        text = value if isinstance(value, str) else as_stored(value)
        variables.append({"key": key, "value": text, "description": description or None})
    return variables


def as_stored(value: object) -> str:
    return json.dumps(value, indent=2)


def format_variables(variables: Iterable[Mapping[str, Any]], *, descriptions: bool = False) -> str:
    """Airflow 2 would store a description as a part of the value."""
    content = {}
    for variable in sorted(variables, key=lambda variable: variable["key"]):
        value, description = _exported(variable["value"]), descriptions and variable["description"]
        content[variable["key"]] = {"description": description, "value": value} if description else value
    return json.dumps(content, indent=4) + "\n"


def _exported(text: str) -> object:
    """What an import would not give back stays text: `1.10`, `"a"`, or an object that Airflow 3 would unwrap."""
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        again = json.dumps(value, allow_nan=False)
        if isinstance(value, dict):
            return text if "value" in value or kind_of(value) else value
        if isinstance(value, list) or (again == text and not isinstance(value, str)):
            return value
    return text
