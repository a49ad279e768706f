"""Logs, as compressed chunks that know their position, so that whatever is left out shows as a gap."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import bindparam, delete, func, select

from tradewind.store.database import Database
from tradewind.store.tables import log_chunk

HEAD_SIZE = TAIL_SIZE = 5 * 2**20  # what is kept of a long log's start and of its end

_chunk = log_chunk.c


@dataclass(frozen=True, slots=True)
class Chunk:
    attempt: str
    position: int
    size: int
    stored_size: int
    written_at: datetime
    cursor: str | None
    data: bytes


def compress(attempt: str, position: int, text: bytes, cursor: str | None, now: datetime) -> Chunk:
    data = zlib.compress(text, 1)
    return Chunk(attempt, position, len(text), len(data), now, cursor, data)


async def append(database: Database, chunks: Sequence[Chunk], ends: Mapping[str, int]) -> int:
    """Store chunks, drop the middle of logs whose `ends` are past the cap, and return how much the store grew."""
    growth = sum(chunk.stored_size for chunk in chunks)
    async with database.transaction() as connection:
        await connection.execute(database.upsert(log_chunk), [asdict(chunk) for chunk in chunks])
        for attempt, end in ends.items():
            if end > HEAD_SIZE + TAIL_SIZE:
                middle = (_chunk.attempt == attempt) & _chunk.position.between(HEAD_SIZE, end - TAIL_SIZE - 1)
                growth -= sum(await connection.scalars(delete(log_chunk).where(middle).returning(_chunk.stored_size)))
    return growth


async def total_size(database: Database) -> int:
    async with database.connection() as connection:
        return int(await connection.scalar(select(func.sum(_chunk.stored_size))) or 0)


async def drop_oldest(database: Database, wanted: int) -> int:
    """Delete one batch of the oldest chunks, stopping at `wanted` bytes, and return the bytes freed."""
    oldest = select(_chunk.attempt, _chunk.position, _chunk.stored_size).order_by(_chunk.written_at).limit(500)
    freed, doomed = 0, []
    async with database.transaction() as connection:
        for attempt, position, size in await connection.execute(oldest):
            if freed < wanted:
                freed += size
                doomed.append({"of": attempt, "at": position})
        if doomed:
            one = delete(log_chunk).where(_chunk.attempt == bindparam("of"), _chunk.position == bindparam("at"))
            await connection.execute(one, doomed)
    return freed


async def resume_point(database: Database, attempt: str) -> tuple[int, str | None]:
    """Where the stored log ends, and the runner's cursor for that place."""
    last = select(_chunk.position + _chunk.size, _chunk.cursor).where(_chunk.attempt == attempt)
    async with database.connection() as connection:
        row = (await connection.execute(last.order_by(_chunk.position.desc()).limit(1))).first()
    return (row[0], row[1]) if row else (0, None)


async def tail(database: Database, attempt: str, size: int) -> bytes:
    end, _ = await resume_point(database, attempt)
    query = select(_chunk.data).where(_chunk.attempt == attempt, _chunk.position + _chunk.size > end - size)
    async with database.connection() as connection:
        chunks = await connection.scalars(query.order_by(_chunk.position))
    return b"".join(map(zlib.decompress, chunks))[-size:]
