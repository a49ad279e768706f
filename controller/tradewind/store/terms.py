"""The terms of earlier leaders that are not known to be over. `Lease` ends a replica's own."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import delete, insert, select, update

from tradewind.store.database import Database, term
from tradewind.store.reading import rows


class Term(NamedTuple):
    epoch: int
    replica: str
    open_attempts: list[tuple[str, str]]


async def begin(database: Database, epoch: int, replica: str, open_attempts: Sequence[tuple[str, str]]) -> list[Term]:
    """Before this leader creates any Pod. Returns the earlier terms that left attempts open."""
    last = term.c.open_attempts.is_(None)
    async with database.transaction() as connection:
        ending = update(term).values(open_attempts=list(open_attempts)) if open_attempts else delete(term)
        await connection.execute(ending.where(last))
        earlier = await connection.execute(select(term))
        await connection.execute(insert(term).values(epoch=epoch, replica=replica))
    return [Term(*row) for row in earlier]


async def unended(database: Database) -> set[int]:
    return {epoch for (epoch,) in await rows(database, select(term.c.epoch))}


async def end(database: Database, epoch: int) -> None:
    async with database.transaction() as connection:
        await connection.execute(delete(term).where(term.c.epoch == epoch))
