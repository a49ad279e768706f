"""Pages of a list. A cursor holds the key of the last item, so additions and removals shift nothing."""

import base64
import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query
from pydantic import Field, TypeAdapter
from pydantic_core import to_json

from tradewind.api.schemas.base import MAX_PAGE, Page
from tradewind.engine.refusals import Refused

R = TypeVar("R")
T = TypeVar("T")

# The parts of a key, held to what the store takes, since a cursor comes back from the user.
Name = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Serial = Annotated[int, Field(ge=0, lt=2**63)]


@dataclass(frozen=True, slots=True)
class Pager:
    limit: int
    cursor: str | None

    @property
    def to_fetch(self) -> int:
        """One more than fits, to learn whether there is a next page."""
        return self.limit + 1

    def after(self, *parts: Any) -> Any:
        """The cursor's key, as a tuple of these types, or None on the first page."""
        if not self.cursor:
            return None
        try:
            return _adapter(parts).validate_json(base64.urlsafe_b64decode(self.cursor))
        except ValueError:
            raise Refused("cursor: is not one of this list's; pass `next_cursor` as it came") from None

    def page(self, fetched: Sequence[R], key: Callable[[R], tuple[Any, ...]], shape: Callable[[R], T]) -> Page[T]:
        rows = fetched[: self.limit]
        cursor = base64.urlsafe_b64encode(to_json(key(rows[-1]))).decode() if len(fetched) > len(rows) else None
        return Page(items=[shape(row) for row in rows], next_cursor=cursor)

    def pick(self, rows: Iterable[R], key: Callable[[R], tuple[Any, ...]], *parts: Any) -> list[R]:
        """Do for rows in memory what a query does."""
        after = self.after(*parts)
        return heapq.nsmallest(self.to_fetch, (row for row in rows if after is None or key(row) > after), key=key)

    def by_name(self, rows: Iterable[R], name: Callable[[R], str], shape: Callable[[R], T]) -> Page[T]:
        def key(row: R) -> tuple[str]:
            return (name(row),)

        return self.page(self.pick(rows, key, Name), key, shape)

    def by_group(self, groups: Mapping[str, R], members: Callable[[R], Iterable[T]]) -> Page[T]:
        """The members of each group in turn, worked out only as far as the page goes."""
        last_group, last_place = self.after(Name, Serial) or ("", -1)

        def placed() -> Iterator[tuple[str, int, T]]:
            for group in sorted(name for name in groups if name >= last_group):
                for place, member in enumerate(members(groups[group])):
                    if (group, place) > (last_group, last_place):
                        yield group, place, member

        return self.page(list(islice(placed(), self.to_fetch)), lambda row: row[:2], lambda row: row[2])


def whole(items: Iterable[T]) -> Page[T]:
    return Page(items=list(items), next_cursor=None)


@cache
def _adapter(parts: tuple[Any, ...]) -> TypeAdapter[Any]:
    shape: Any = tuple.__class_getitem__(parts)
    return TypeAdapter(shape)


async def _pager(
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
    cursor: Annotated[str | None, Query(max_length=8192)] = None,
) -> Pager:
    return Pager(limit, cursor)


Paging = Annotated[Pager, Depends(_pager)]
