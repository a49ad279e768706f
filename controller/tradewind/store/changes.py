"""Group commit: the rows that one turn of the engine touched, written in one transaction."""

from collections import defaultdict
from functools import cache
from typing import Any

from sqlalchemy import Executable, Table, bindparam, delete

from tradewind.store.database import Database
from tradewind.store.tables import TABLE_OF


class Changes:
    """A record that is saved several times is written once, as it stands at the commit."""

    def __init__(self) -> None:
        self._kept: dict[object, bool] = {}

    def __len__(self) -> int:
        return len(self._kept)

    def save(self, record: object) -> None:
        self._kept[record] = True

    def delete(self, record: object) -> None:
        self._kept[record] = False

    async def commit(self, database: Database) -> None:
        deletions: dict[Table, list[dict[str, Any]]] = defaultdict(list)
        upserts: dict[Table, list[dict[str, Any]]] = defaultdict(list)
        for record, kept in self._kept.items():
            table = TABLE_OF[type(record)]
            names = _column_names(table) if kept else table.primary_key.columns.keys()
            (upserts if kept else deletions)[table].append({name: getattr(record, name) for name in names})
        self._kept = {}
        async with database.transaction() as connection:
            for table, rows in deletions.items():
                await connection.execute(_delete_by_key(table), rows)
            for table, rows in upserts.items():
                await connection.execute(database.upsert(table), rows)


@cache
def _column_names(table: Table) -> list[str]:
    return table.columns.keys()


@cache
def _delete_by_key(table: Table) -> Executable:
    return delete(table).where(*(column == bindparam(column.name) for column in table.primary_key))
