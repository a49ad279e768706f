"""Logs, as compressed chunks that know their position, so that whatever is left out shows as a gap."""

import asyncio
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Row, bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tradewind.store import log_archive, log_space
from tradewind.store.blobs import Blobs
from tradewind.store.database import Database
from tradewind.store.reading import rows
from tradewind.store.tables import log_chunk

HEAD_SIZE = TAIL_SIZE = 5 * 2**20  # what is kept of a long log's start and of its end
CHUNK_SIZE = 256 * 1024  # the most text in one chunk

# Smaller chunks are merged. A log has too few larger ones to fill a batch with the small ones between them.
_SMALL_SIZE = 16 * 1024
_MERGED_AT_A_TIME = 1000

_chunk = log_chunk.c
_Row = Row[*tuple[Any, ...]]
_MIDDLE = log_space.PLACES.where(
    _chunk.attempt == bindparam("of"),
    _chunk.position.between(HEAD_SIZE, bindparam("tail")),
    _chunk.position + _chunk.size <= bindparam("tail"),
)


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


def space_of(chunks: Sequence[Chunk]) -> int:
    return sum(log_space.footprint(chunk.stored_size) for chunk in chunks)


async def append(database: Database, chunks: Sequence[Chunk], *, again: bool = False) -> int:
    """Store chunks, drop the middle of logs that are past the cap, and return the space that all logs take.

    `again` says that an earlier try with these chunks failed, which it may have done after its commit.
    """
    async with database.transaction() as connection:
        if again:
            used, last = await log_space.add(connection, 0), chunks[-1]
            if await connection.scalar(select(_chunk.size).filter_by(attempt=last.attempt, position=last.position)):
                return used
        used = await _insert(database, connection, chunks)
        middles: list[_Row] = []
        for attempt, end in {chunk.attempt: chunk.position + chunk.size for chunk in chunks}.items():
            if end > HEAD_SIZE + TAIL_SIZE:
                middles += await connection.execute(_MIDDLE, {"of": attempt, "tail": end - TAIL_SIZE})
        return used - await log_space.remove(connection, middles)


async def merge(database: Database, attempts: Collection[str]) -> tuple[Collection[str], int]:
    """Join a batch of these logs' small chunks. Return the logs that are done, and the space that was written."""
    small = select(log_chunk).where(_chunk.attempt.in_(attempts), _chunk.size < _SMALL_SIZE, _chunk.blob.is_(None))
    async with database.transaction() as connection:
        await log_space.lock(connection)
        rows = (await connection.execute(small.order_by(*log_chunk.primary_key).limit(_MERGED_AT_A_TIME))).all()
        groups = [group for group in _adjacent(rows) if len(group) > 1]
        merged = await asyncio.to_thread(list, map(_joined, groups))
        if merged:
            await log_space.remove(connection, [row for group in groups for row in group])
            await _insert(database, connection, merged)
    if len(rows) == _MERGED_AT_A_TIME and (merged or rows[0].attempt != rows[-1].attempt):
        attempts = {row.attempt for row in rows} - {rows[-1].attempt}
    return attempts, space_of(merged)


async def resume_point(database: Database, attempt: str) -> tuple[int, str | None]:
    """Where the stored log ends, and the runner's cursor for that place."""
    last = select(_chunk.position + _chunk.size, _chunk.cursor).where(_chunk.attempt == attempt)
    async with database.connection() as connection:
        row = (await connection.execute(last.order_by(_chunk.position.desc()).limit(1))).first()
    return (row[0], row[1]) if row else (0, None)


async def tail(blobs: Blobs, attempt: str, size: int) -> bytes:
    """Raises `StorageDown`."""
    end, _ = await resume_point(blobs.database, attempt)
    query = select(*log_archive.CONTENT).where(_chunk.attempt == attempt, _chunk.position + _chunk.size > end - size)
    chunks = await rows(blobs.database, query.order_by(_chunk.position))
    return b"".join(await log_archive.texts(blobs, chunks))[-size:]


async def _insert(database: Database, connection: AsyncConnection, chunks: Sequence[Chunk]) -> int:
    used = await log_space.add(connection, space_of(chunks))
    await connection.execute(database.upsert(log_chunk), [asdict(chunk) for chunk in chunks])
    return used


def _adjacent(rows: Sequence[_Row]) -> Iterator[list[_Row]]:
    """Groups of chunks that follow each other with no gap, and fit in one."""
    group: list[_Row] = []
    for row in rows:
        follows = group and (row.attempt, row.position) == (group[-1].attempt, group[-1].position + group[-1].size)
        if not follows or row.position + row.size - group[0].position > CHUNK_SIZE:
            yield group
            group = []
        group.append(row)
    yield group


def _joined(group: Sequence[_Row]) -> Chunk:
    first, last = group[0], group[-1]
    text = b"".join(zlib.decompress(row.data) for row in group)
    return compress(first.attempt, first.position, text, last.cursor, last.written_at)
