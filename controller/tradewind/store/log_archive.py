"""Finished logs in a bucket. Many chunks share a blob, and the row of each says where it lies."""

import hashlib
import zlib
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import accumulate
from typing import Any

from sqlalchemy import Row, bindparam, select, tuple_, update

from tradewind.store import log_space, tables
from tradewind.store.blobs import DIRECT_PIECE, Blobs
from tradewind.store.reading import rows

_AT_A_TIME = 2000
_chunk = tables.log_chunk.c
_POINT = update(tables.log_chunk).where(_chunk.attempt == bindparam("of"), _chunk.position == bindparam("at"))

# What `texts` needs of a chunk.
CONTENT = (_chunk.data, _chunk.blob, _chunk.blob_offset, _chunk.blob_size)


async def move(blobs: Blobs, is_open: Callable[[str], bool], now: datetime, written_before: datetime) -> bool:
    """Says whether any are left for later. Raises `StorageDown`."""
    order = (_chunk.written_at, _chunk.attempt, _chunk.position)
    unmoved = select(*order, _chunk.stored_size).where(_chunk.blob.is_(None)).order_by(*order).limit(_AT_A_TIME)
    rest, are_left = unmoved, False
    while page := await rows(blobs.database, rest):
        totals = accumulate(chunk.stored_size for chunk in page)
        page = [chunk for chunk, total in zip(page, totals, strict=True) if total <= DIRECT_PIECE]
        finished = [it for it in page if not is_open(it.attempt)]
        if ready := [(it.attempt, it.position) for it in finished if it.written_at <= written_before]:
            await _move(blobs, ready, now)
        are_left |= len(ready) < len(finished)
        last = page[-1]
        rest = unmoved.where(_chunk.written_at >= last.written_at, tuple_(*order) > tuple(last[:3]))
    return are_left


async def texts(blobs: Blobs, chunks: Sequence[Row[*tuple[Any, ...]]]) -> list[bytes]:
    """Raises `StorageDown`."""
    names = {chunk.blob for chunk in chunks if chunk.blob}
    query = select(tables.blob.c.id, tables.blob.c.place).where(tables.blob.c.id.in_(names))
    places = {row.id: row.place for row in await rows(blobs.database, query)} if names else {}

    async def text(chunk: Row[*tuple[Any, ...]]) -> bytes:
        if not chunk.blob:
            return zlib.decompress(chunk.data)
        part = range(chunk.blob_offset, chunk.blob_offset + chunk.blob_size)
        try:
            return zlib.decompress(await blobs.place(places[chunk.blob]).get(chunk.blob, 0, part) or b"")
        except (zlib.error, KeyError):
            return b"\n[tradewind: part of this log is missing from the bucket, or is damaged there]\n"

    return [await text(chunk) for chunk in chunks]


async def _move(blobs: Blobs, keys: list[tuple[str, int]], now: datetime) -> None:
    chosen = tuple_(_chunk.attempt, _chunk.position).in_(keys) & _chunk.attempt.in_({attempt for attempt, _ in keys})
    chunks = await rows(blobs.database, select(_chunk.attempt, _chunk.position, _chunk.data).where(chosen))
    if not (data := b"".join(chunk.data for chunk in chunks)) or len(data) > DIRECT_PIECE:  # merged meanwhile
        return
    blob = await blobs.begin("_logs", "", "", now, sealed=False)
    await blobs.put(blob, 0, data)
    await blobs.end(blob, len(data), [hashlib.sha256(data).hexdigest()])
    async with blobs.database.transaction() as connection:
        await log_space.lock(connection)
        sizes = {
            (it.attempt, it.position): it.stored_size for it in await connection.execute(log_space.PLACES.where(chosen))
        }
        offsets = accumulate((len(chunk.data) for chunk in chunks), initial=0)
        moved = [
            {"of": chunk.attempt, "at": chunk.position, "blob_offset": offset, "blob_size": len(chunk.data)}
            for chunk, offset in zip(chunks, offsets, strict=False)
            if sizes.get((chunk.attempt, chunk.position)) == len(chunk.data)
        ]
        if moved:
            await connection.execute(_POINT.values(data=b"", stored_size=0, blob=blob.record.id), moved)
            await log_space.add(
                connection, sum(log_space.footprint(0) - log_space.footprint(it["blob_size"]) for it in moved)
            )
