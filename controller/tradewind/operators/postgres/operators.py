"""The operators that run SQL on Postgres. They join SQL with a task's values so that no value can become SQL."""

import json
import math
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Annotated, Any, NamedTuple, cast

import psycopg
from psycopg.types.json import Jsonb

from tradewind.operators.errors import CheckFailed, RequestFailed
from tradewind.operators.postgres.hook import PostgresHook
from tradewind.sdk import BaseOperator, ConnectionId, Context, FailTask, NotTemplate, ParameterError
from tradewind.sdk.values import RESULT_LIMIT

_PLACEHOLDER = re.compile(r"%%|%\((?P<name>\w+)\)(?P<kind>[sI])")
_QUOTED_PLACEHOLDER = re.compile(r"""(['"])%\(\w+\)[sI]\1""")
# Narrower than Postgres, so that a name is harmless even where its placeholder is inside a string or a comment.
_IDENTIFIER = re.compile(r"\w+(?:[ -]\w+)*")
_MAX_IDENTIFIER_BYTES = 63  # Postgres cuts a longer one short, and it may then name another table
_SOURCES = {"s": "parameters", "I": "identifiers"}

Cursor = psycopg.Cursor[tuple[Any, ...]]

_NOT_TEMPLATE = NotTemplate("write %(name)s there and put the template in `parameters`, or %(name)I and `identifiers`")


class Statement(NamedTuple):
    sql: bytes
    values: dict[str, Any] | None  # the server binds them; with None, psycopg leaves each % alone


def statements(texts: Sequence[str], parameters: Mapping[str, Any], identifiers: Mapping[str, str]) -> list[Statement]:
    """`%(name)s` is a value from `parameters`, and `%(name)I` a table's or column's name from `identifiers`."""
    if not texts or not all(text.strip() for text in texts):
        raise ParameterError("sql is empty")
    for kind, given in (("s", parameters), ("I", identifiers)):
        used = {name for text in texts for name in _names(text, kind)}
        if missing := used - given.keys():
            raise ParameterError(f"sql has %({min(missing)}){kind}, but {_SOURCES[kind]} has no {min(missing)}")
        if unused := given.keys() - used:
            raise ParameterError(f"{_SOURCES[kind]}.{min(unused)} is not used; write %({min(unused)}){kind} in sql")
    quoted = {name: _quoted(name, identifier) for name, identifier in identifiers.items()}
    return [_statement(text, parameters, quoted) for text in texts]


def _names(text: str, kind: str) -> list[str]:
    return [match["name"] for match in _PLACEHOLDER.finditer(text) if match["kind"] == kind]


def _statement(text: str, parameters: Mapping[str, Any], quoted: Mapping[str, str]) -> Statement:
    if match := _QUOTED_PLACEHOLDER.search(text):
        raise ParameterError(f"sql has {match[0]}; a placeholder takes no quotes")
    sql = _PLACEHOLDER.sub(lambda match: quoted[match["name"]] if match["kind"] == "I" else match[0], text)
    return Statement(sql.encode(), {name: _bound(parameters[name]) for name in _names(text, "s")} or None)


def _bound(value: Any) -> Any:
    nested = isinstance(value, list) and any(isinstance(item, dict) for item in value)
    return Jsonb(value) if isinstance(value, dict) or nested else value


def _quoted(name: str, identifier: str) -> str:
    parts = identifier.split(".")
    if not all(_IDENTIFIER.fullmatch(part) and len(part.encode()) <= _MAX_IDENTIFIER_BYTES for part in parts):
        raise ParameterError(
            f"identifiers.{name} must be a name such as sales or public.sales: "
            f"letters, digits, _, - and spaces, with at most {_MAX_IDENTIFIER_BYTES} bytes in each part"
        )
    return ".".join(f'"{part}"' for part in parts)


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
    """The value as JSON. A number that JSON cannot hold exactly becomes text."""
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
