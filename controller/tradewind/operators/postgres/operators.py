"""The operators that run SQL on Postgres."""

import json
import math
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Annotated, Any, cast

import psycopg

from tradewind.operators.errors import CheckFailed, RequestFailed
from tradewind.operators.postgres.hook import PostgresHook
from tradewind.operators.postgres.statements import Statement, statements
from tradewind.sdk import BaseOperator, ConnectionId, Context, FailTask, NotTemplate
from tradewind.sdk.client import RESULT_LIMIT

Cursor = psycopg.Cursor[tuple[Any, ...]]

_NOT_TEMPLATE = NotTemplate("write %(name)s there and put the template in `parameters`, or %(name)I and `identifiers`")


class _SqlOperator(BaseOperator):
    ui_color = "#dae8fc"

    conn_id: Annotated[ConnectionId, "A `postgres` connection."] = ConnectionId("postgres_default")
    parameters: Annotated[dict[str, Any], "The value of each `%(name)s`, which the server binds."] = {}
    identifiers: Annotated[dict[str, str], "The table or column for each `%(name)I`, which is quoted."] = {}


class SqlExecute(_SqlOperator):
    """Runs SQL statements on Postgres, in one transaction. Its result is the number of rows of the last."""

    sql: Annotated[str | list[str], "A statement, or a list of them. Not a template.", _NOT_TEMPLATE]
    autocommit: Annotated[bool, "Commit each statement by itself, as `VACUUM` needs."] = False
    fetch: Annotated[bool, "Make the last statement's rows the result, as a list of maps."] = False

    def execute(self, context: Context) -> list[dict[str, Any]] | int | None:
        batch = statements([self.sql] if isinstance(self.sql, str) else self.sql, self.parameters, self.identifiers)
        client = PostgresHook(self.conn_id).client
        client.add_notice_handler(lambda notice: print(f"{notice.severity}: {notice.message_primary}"))
        with _explained("the commit"), nullcontext() if self.autocommit else client.transaction():
            cursor = client.cursor()
            for number, statement in enumerate(batch, 1):
                with _explained(f"statement {number} of {len(batch)}"):
                    if self.fetch and number == len(batch):
                        return _fetched(cursor, statement)
                    for _ in cursor.execute(*statement).results():  # a text with no parameters may hold several
                        print(cursor.statusmessage)
                        count = cursor.rowcount
        return count if count >= 0 else None


class SqlCheck(_SqlOperator):
    """Fails unless a query on Postgres gives rows, and no value in them is false, zero, null or empty."""

    sql: Annotated[str, "One query, which can only read. Not a template.", _NOT_TEMPLATE]

    def execute(self, context: Context) -> None:
        (statement,) = statements([self.sql], self.parameters, self.identifiers)
        client = PostgresHook(self.conn_id).client
        count = 0
        with _explained("the query"), client.transaction(force_rollback=True):
            cursor = client.execute("SET TRANSACTION READ ONLY")
            with _streamed(cursor, statement) as rows:
                for count, row in enumerate(rows, 1):
                    if not all(row):
                        cells = [f"{name} is {_json(row[index])[:80]}" for index, name in enumerate(_columns(cursor))]
                        wrong = [cell for cell, value in zip(cells, row, strict=True) if not value]
                        print(f"Row {count}: {', '.join(cells)}")
                        raise CheckFailed(f"the check failed in row {count}: {', '.join(wrong)}")
        if not count:
            raise CheckFailed("the check failed: the query gave no row")
        print(f"The check passed. Rows: {count:,}")


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        several = "multiple commands" in str(error)
        hint = "; give `sql-execute` a list of statements, and `sql-check` one" if several else ""
        raise RequestFailed(f"{what} failed: {error}{hint}") from None


def _fetched(cursor: Cursor, statement: Statement) -> list[dict[str, Any]]:
    """Row by row, so that too many are refused before they fill memory, and before anything is committed."""
    found: list[dict[str, Any]] = []
    size, columns = 1, list[str]()
    with _streamed(cursor, statement) as rows:
        for row in rows:
            columns = columns or _columns(cursor)
            if len(set(columns)) < len(columns):
                raise FailTask(f"two columns have the same name among {', '.join(columns)}; name them with AS")
            found.append(dict(zip(columns, map(_plain, row), strict=True)))
            size += len(_json(found[-1]).encode()) + 1
            if size > RESULT_LIMIT:
                raise FailTask(
                    "the rows are over the 1 MiB that a result may be; select fewer, or write them to a table"
                )
    print(f"Rows fetched: {len(found):,}")
    return found


def _streamed(cursor: Cursor, statement: Statement) -> "closing[Generator[tuple[Any, ...], None, None]]":
    """A stream that is left open holds the connection's lock."""
    return closing(cast("Generator[tuple[Any, ...], None, None]", cursor.stream(*statement)))


def _columns(cursor: Cursor) -> list[str]:
    return [column.name for column in cursor.description or ()]


def _json(value: Any) -> str:
    return json.dumps(_plain(value), ensure_ascii=False, separators=(",", ":"))


def _plain(value: Any) -> Any:
    """As JSON. A number that it cannot hold exactly becomes text."""
    match value:
        case None | bool() | int() | str() | dict():
            return value
        case float() if math.isfinite(value):
            return value
        case Decimal() if value.is_finite() and value == int(value) and abs(value) < 2**63:
            return int(value)
        case Decimal() if value.is_finite() and Decimal(repr(float(value))) == value:
            return float(value)
        case list() | tuple():
            return [_plain(item) for item in value]
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes():
            return f"\\x{value.hex()}"
    return str(value)
