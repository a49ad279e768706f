"""A task's results, by key. Small ones lie in its row, and each large one in a row of its own, read when asked for."""

import json
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from typing import Any

from sqlalchemy import select

from tradewind.sdk.context import OWN_KEYS, RETURN_VALUE
from tradewind.store import tables
from tradewind.store.database import Database
from tradewind.store.reading import records_of, rows
from tradewind.store.records import ResultForm, ResultRecord, StateRecord, TaskRecord
from tradewind.templating.inputs import Large, Unreadable, Value
from tradewind.templating.masking import mask
from tradewind.vault.keyring import KeyRing

LAST_LINE_LIMIT = 4000
_BATCH_SIZE = 4 * 2**20


class Replaced(Unreadable):
    def __init__(self) -> None:
        super().__init__("the result is gone: its task has since been cleared, or has pushed another")


def load(keyring: KeyRing, namespace: str, record: TaskRecord | StateRecord) -> dict[str, Value]:
    """Raises `Unreadable`."""
    if record.result_form is ResultForm.TOO_LARGE:
        raise Unreadable(
            f"the result of {record.task_id} is its last line of output, which is past the limit of "
            f"{LAST_LINE_LIMIT} bytes; have it write something shorter to $TRADEWIND_OUTPUT"
        )
    if record.result is None:
        return {}
    if record.result_form is ResultForm.JSON:
        return {RETURN_VALUE: Value(json.loads(record.result))}
    if record.result_form is ResultForm.KEYED:
        return {key: Value(value) for key, value in json.loads(record.result).items()}
    text = keyring.decrypt(namespace, record.result) if record.result_form is ResultForm.ENCRYPTED else record.result
    run = record.run if isinstance(record, TaskRecord) else 0  # a state is never large
    return {
        key: Value(Large(run, *apart) if apart else value, frozenset(secrets))
        for key, (value, secrets, *apart) in json.loads(text).items()
    }


def dump(keyring: KeyRing, namespace: str, results: Mapping[str, Value]) -> tuple[str, ResultForm]:
    if any(result.secrets for result in results.values()):
        return keyring.encrypt(namespace, _in_full(results)), ResultForm.ENCRYPTED
    if any(isinstance(result.value, Large) for result in results.values()):
        return _in_full(results), ResultForm.APART
    if results.keys() == {RETURN_VALUE}:
        return json.dumps(results[RETURN_VALUE].value), ResultForm.JSON
    return json.dumps({key: result.value for key, result in results.items()}), ResultForm.KEYED


def under_shown_keys(results: Mapping[str, Value]) -> dict[str, Value]:
    """For people: a key may hold a secret too, and the `airflow` runner's own results are left out."""
    return {
        key if key == RETURN_VALUE else mask(key, result.secrets): result
        for key, result in results.items()
        if not key.startswith(OWN_KEYS)
    }


async def rows_of(database: Database, run: int, ids: Collection[str]) -> list[ResultRecord]:
    """Raises `Unreadable`."""
    async with database.connection() as connection:
        found = await records_of(connection, ResultRecord, "id", ids, tables.result.c.run == run)
    if len(found) < len(set(ids)):
        raise Replaced
    return found


async def texts(database: Database, keyring: KeyRing, namespace: str, run: int, ids: Collection[str]) -> dict[str, str]:
    """The JSON of large results, by id. Raises `Unreadable`."""
    found = await rows_of(database, run, ids)
    return {each.id: keyring.decrypt(namespace, each.text) if each.encrypted else each.text for each in found}


async def whole(database: Database, keyring: KeyRing, namespace: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """One task's values by key, with each `Large` among them loaded. Raises `Unreadable`."""
    large = [value for value in values.values() if isinstance(value, Large)]
    found = await texts(database, keyring, namespace, large[0].run, [each.id for each in large]) if large else {}
    return {key: json.loads(found[it.id]) if isinstance(it, Large) else it for key, it in values.items()}


async def first_batch(database: Database, run: int, ids: Sequence[str]) -> list[str]:
    """As many of the ids as can be read at once, and at least one."""
    result = tables.result.c
    sizes = {
        row.id: row.size
        for row in await rows(database, select(result.id, result.size).where(result.run == run, result.id.in_(ids)))
    }
    totals = accumulate(sizes.get(each, 0) for each in ids)
    return [each for each, total in zip(ids, totals, strict=True) if total <= _BATCH_SIZE] or [*ids[:1]]


def _in_full(results: Mapping[str, Value]) -> str:
    def entry(value: Any, secrets: list[str]) -> tuple[Any, ...]:
        return (None, secrets, value.id, value.size) if isinstance(value, Large) else (value, secrets)

    return json.dumps({key: entry(result.value, sorted(result.secrets)) for key, result in results.items()})
