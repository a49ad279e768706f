"""Airflow's pools file."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tradewind.formats.documents import Document, Malformed, check_kind, read_json

_EXAMPLE = '{"slots": 4, "description": "what it guards"}'


def read_pools(file: Document, warn: Callable[[str], None]) -> list[dict[str, Any]]:
    content = read_json(file, f'{{"name": {_EXAMPLE}}}')
    check_kind(file, content, "Pool")
    pools = []
    for name, pool in content.items():
        if not isinstance(pool, dict) or not str(pool.get("slots")).removeprefix("-").isdecimal():
            raise Malformed(f"{file}: the pool {name} has no whole number of slots; write it like {_EXAMPLE}")
        if pool.get("include_deferred"):
            warn(f"warning: {file}: the pool {name} has include_deferred, but deferred tasks hold no slot here")
        pools.append({"name": name, "slots": int(pool["slots"]), "description": pool.get("description") or None})
    return pools


def format_pools(pools: Iterable[Mapping[str, Any]]) -> str:
    content = {
        pool["name"]: {"slots": pool["slots"], "description": pool["description"], "include_deferred": False}
        for pool in pools
    }
    return json.dumps(content, sort_keys=True, indent=4) + "\n"
