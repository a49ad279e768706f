"""The disk space that logs take. Postgres's files do not shrink when rows go, so it is counted and not measured."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, Select, bindparam, delete, insert, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tradewind.store.database import Database
from tradewind.store.tables import log_chunk, log_space

_ROW_BYTES = 400  # a row's other columns, and its entries in two indexes whose pages are partly empty
_HALF_A_PAGE = 2048  # a row can leave this much of its page unused, though no more than its own size
_DROPPED_AT_A_TIME = 500

_chunk = log_chunk.c
_ADD = update(log_space).values(used=log_space.c.used + bindparam("growth")).returning(log_space.c.used)
_DELETE = delete(log_chunk).where(_chunk.attempt == bindparam("of"), _chunk.position == bindparam("at"))
_POSTGRES_SIZE = text("SELECT pg_database_size(current_database())")
_SQLITE_SIZE = text("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")

PLACES = select(_chunk.attempt, _chunk.position, _chunk.stored_size)


def footprint(stored_size: int) -> int:
    """The most that a chunk takes on disk. A change here needs a migration that counts again."""
    return stored_size + stored_size // 16 + min(stored_size, _HALF_A_PAGE) + _ROW_BYTES


async def add(connection: AsyncConnection, growth: int) -> int:
    """Return the space in use. A transaction calls this before it touches a chunk, and so shuts out the others."""
    used: int | None = await connection.scalar(_ADD, {"growth": growth})
    if used is None:
        await connection.execute(insert(log_space).values(id=1, used=growth))
    return growth if used is None else used


async def lock(connection: AsyncConnection) -> None:
    await add(connection, 0)


async def remove(connection: AsyncConnection, chunks: Sequence[Row[*tuple[Any, ...]]]) -> int:
    """Delete chunks that were read under the lock, and return the space that they took."""
    if freed := sum(footprint(chunk.stored_size) for chunk in chunks):
        await connection.execute(_DELETE, [{"of": chunk.attempt, "at": chunk.position} for chunk in chunks])
        await add(connection, -freed)
    return freed


async def drop_some(connection: AsyncConnection, attempts: Select[str], limit: int) -> bool:
    """Delete up to `limit` chunks of these attempts, and say whether that was all."""
    await lock(connection)
    chunks = (await connection.execute(PLACES.where(_chunk.attempt.in_(attempts)).limit(limit))).all()
    await remove(connection, chunks)
    return len(chunks) < limit


async def drop_oldest(database: Database, wanted: int) -> None:
    """Free `wanted` bytes, or all that there are."""
    while wanted > 0:
        async with database.transaction() as connection:
            used, doomed = await add(connection, 0), []
            oldest = (await connection.execute(PLACES.order_by(_chunk.written_at).limit(_DROPPED_AT_A_TIME))).all()
            if are_all := len(oldest) < _DROPPED_AT_A_TIME:  # mend the count, if somebody has emptied the table
                missing = used - sum(footprint(chunk.stored_size) for chunk in oldest)
                await add(connection, -missing)
                wanted -= missing
            for chunk in oldest:
                if wanted > 0:
                    doomed.append(chunk)
                    wanted -= footprint(chunk.stored_size)
            await remove(connection, doomed)
        if are_all:
            return


async def vacuum(database: Database) -> None:
    """Let Postgres use the space of deleted chunks again. Autovacuum would wait until they are a fifth of the table."""
    if database.is_postgres:
        async with database.connection() as connection:
            await connection.execute(text("VACUUM (TRUNCATE false) log_chunk"))  # truncating would lock the table


async def sizes(database: Database) -> tuple[int, int]:
    """Of the whole database, and of the logs in it."""
    whole = _POSTGRES_SIZE if database.is_postgres else _SQLITE_SIZE
    async with database.connection() as connection:
        return await connection.scalar(whole), await connection.scalar(select(log_space.c.used)) or 0
