"""Column types that behave alike on Postgres and SQLite, and accept whatever a user can send."""

import json
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from pydantic import TypeAdapter
from sqlalchemy import BigInteger, Boolean, Column, DateTime, Dialect, Integer, LargeBinary, Text, TypeDecorator

from tradewind.store.records import BigInt
from tradewind.wording import Quoted


class Instant(TypeDecorator[datetime]):
    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)  # SQLite drops the offset

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Prose(TypeDecorator[str]):
    """Text that may quote a task's output. Postgres refuses NUL and lone surrogates, and with them a whole commit."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


class Choice(TypeDecorator[StrEnum]):
    impl = Text
    cache_ok = True

    def __init__(self, choices: type[StrEnum]) -> None:
        super().__init__()
        self.choices = choices

    def process_bind_param(self, value: StrEnum | None, dialect: Dialect) -> str | None:
        return value and self.choices(value).value

    def process_result_value(self, value: str | None, dialect: Dialect) -> StrEnum | None:
        return None if value is None else self.choices(value)


class Document(TypeDecorator[Any]):
    """A typed value as ASCII JSON text. `jsonb` would reorder a conf's keys and refuse an escaped NUL."""

    impl = Text
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.shape)

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        if value is None:
            return None
        return json.dumps(self._adapter.dump_python(value), default=datetime.isoformat, separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.validate_python(json.loads(value))


_TYPES = {
    str: Text,
    Quoted: Prose,
    int: Integer,
    BigInt: BigInteger,
    bool: Boolean,
    bytes: LargeBinary,
    datetime: Instant,
}


def column_for(name: str, hint: Any, *, is_key: bool) -> Column[Any]:
    """For a record's field. What has no SQL type of its own is a `Document`."""
    nullable = NoneType in get_args(hint) and get_origin(hint) in (Union, UnionType)
    shape = get_args(hint)[0] if nullable else hint
    kind: Any = (
        Choice(shape)
        if isinstance(shape, type) and issubclass(shape, StrEnum)
        else _TYPES.get(shape) or Document(shape)
    )
    return Column(name, kind, primary_key=is_key, nullable=nullable, autoincrement=False)
