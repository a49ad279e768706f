"""Group commit: the rows that one turn of the engine touched, written in one transaction."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from operator import attrgetter, itemgetter
from typing import Any

from sqlalchemy import Table
from sqlalchemy.ext.asyncio import AsyncConnection

from tradewind.store.database import Database, is_outage
from tradewind.store.tables import TABLE_OF

_Rows = dict[Table, list[dict[str, Any]]]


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
        """If it fails, the changes stay pending."""
        try:
            await database.write(*_rows(self._kept))
        except Exception as error:
            if is_outage(error):
                raise
            # Again one at a time, so that the error comes from the record at fault. Either way it is rolled back.
            async with database.transaction() as connection:
                for record, kept in sorted(self._kept.items(), key=itemgetter(1)):
                    await _write_alone(database, connection, record, kept)
                raise
        self._kept = {}


async def _write_alone(database: Database, connection: AsyncConnection, record: object, kept: bool) -> None:
    await database.write_in(connection, *_rows({record: kept}))


def _rows(records: Mapping[object, bool]) -> tuple[_Rows, _Rows]:
    """Those to write, and the keys of those to delete."""
    deletions: dict[Table, dict[object, dict[str, Any]]] = defaultdict(dict)
    upserts: dict[Table, dict[object, dict[str, Any]]] = defaultdict(dict)
    for record, kept in records.items():
        table, key_of, key_names, names = _LAYOUTS[type(record)]
        row = {name: getattr(record, name) for name in (names if kept else key_names)}
        (upserts if kept else deletions)[table][key_of(record)] = row
    return _listed(upserts), _listed(deletions)


def _layout(table: Table) -> tuple[Table, Callable[[object], object], list[str], list[str]]:
    key_names = [str(column.name) for column in table.primary_key]  # SQLAlchemy's names are not plain strings
    return table, attrgetter(*key_names), key_names, [str(column.name) for column in table.c]


_LAYOUTS = {kind: _layout(table) for kind, table in TABLE_OF.items()}


def _listed(rows_by_key: dict[Table, dict[object, dict[str, Any]]]) -> _Rows:
    return {table: list(rows.values()) for table, rows in rows_by_key.items()}
