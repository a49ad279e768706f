"""The rows that hold ciphertext: stored values, and results that contain a secret."""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, exists, select, text, tuple_, update

from tradewind.store import tables
from tradewind.store.database import Database
from tradewind.store.reading import newest_first, of_kind, records, rows
from tradewind.store.records import ResultForm, ValueRecord

_LARGE_AT_A_TIME = 8


class EncryptedResult(NamedTuple):
    run: int
    task_id: str
    map_index: int
    token: str
    namespace: str
    dag_id: str
    run_id: str


async def stored_values(database: Database) -> list[ValueRecord]:
    return await records(database, ValueRecord, of_kind(ValueRecord))


async def encrypted_results(database: Database, after: EncryptedResult | None, limit: int) -> list[EncryptedResult]:
    """Of every namespace, so that a page costs the same however few of them are wanted."""
    task, run = tables.task_instance.c, tables.run.c
    key = (task.run, task.task_id, task.map_index)
    query = select(*key, task.result, run.namespace, run.dag_id, run.run_id)
    query = query.join_from(tables.task_instance, tables.run, task.run == run.id)
    query = query.where(text("result_form = 'encrypted'")).order_by(*key).limit(limit)
    if after:
        query = query.where(tuple_(*key) > after[:3])
    return [EncryptedResult(*row) for row in await rows(database, query)]


async def replace_results(database: Database, results: Sequence[EncryptedResult]) -> None:
    task = tables.task_instance.c
    one = (task.run == bindparam("of"), task.task_id == bindparam("task"), task.map_index == bindparam("index"))
    new = [{"of": each.run, "task": each.task_id, "index": each.map_index, "result": each.token} for each in results]
    async with database.transaction() as connection:
        await connection.execute(update(tables.task_instance).where(*one), new)


async def renew_unchanging(database: Database, namespace: str, renew: Callable[[str], str | None]) -> int:
    """Of large results, blobs and states. `renew` gives a token's replacement, if it needs one."""
    result, blob, state, count = tables.result.c, tables.blob.c, tables.task_state.c, 0
    of_namespace = exists().where(tables.run.c.id == result.run, tables.run.c.namespace == namespace)
    for column, *conditions in (
        (result.text, text("encrypted"), of_namespace),
        (blob.manifest, blob.sealed, blob.namespace == namespace),
        (state.result, state.result_form == ResultForm.ENCRYPTED, state.namespace == namespace),
    ):
        key = list(column.table.primary_key)
        query, last = select(column, *key).where(*conditions), None
        while page := await rows(database, newest_first(query, key, last, _LARGE_AT_A_TIME)):
            for old, *last in page:
                if token := await asyncio.to_thread(renew, old):
                    # Only if it is still the same, since a turn may have written the row again.
                    same = (part == value for part, value in zip((column, *key), (old, *last), strict=True))
                    async with database.transaction() as connection:
                        await connection.execute(update(column.table).where(*same).values({column: token}))
                    count += 1
    return count
