"""Merges a task's `pod` field into its Pod."""

from collections.abc import Mapping
from typing import Any


def merge(base: Any, overlay: Any, key: str = "") -> Any:
    """Maps merge deeply and lists of named things by name, null removes, and anything else replaces.

    The answer shares nothing mutable with `overlay`, which belongs to the DAG.
    """
    if isinstance(overlay, Mapping):
        merged = dict(base) if isinstance(base, Mapping) else {}
        for name, value in overlay.items():
            if value is None:
                merged.pop(name, None)
            else:
                merged[name] = merge(merged.get(name), value, name)
        return merged
    if not isinstance(overlay, list | tuple):
        return overlay
    if not (base and _all_named(base) and _all_named(overlay)):
        return [merge(None, item) for item in overlay]
    by_name = {item["name"]: item for item in base}
    for item in overlay:
        # A variable is replaced whole, since `value` and `valueFrom` exclude each other.
        by_name[item["name"]] = merge(None if key == "env" else by_name.get(item["name"]), item)
    return list(by_name.values())


def _all_named(items: Any) -> bool:
    return isinstance(items, list | tuple) and all(isinstance(item, Mapping) and "name" in item for item in items)
