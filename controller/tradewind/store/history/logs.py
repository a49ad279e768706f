"""A task's attempts, and their logs from a position on."""

import codecs
from dataclasses import dataclass

from sqlalchemy import func, select

from tradewind.store import log_archive, tables
from tradewind.store.blobs import Blobs
from tradewind.store.database import Database
from tradewind.store.reading import first, of_kind, records, rows
from tradewind.store.records import AttemptRecord, TaskRecord

PAGE_BYTES = 512 * 1024  # a page ends with the chunk that reaches this
_PAGE_CHUNKS = 1000

_attempt, _chunk = tables.attempt.c, tables.log_chunk.c


@dataclass(frozen=True, slots=True)
class Excerpt:
    text: str
    end: int
    more: bool


async def attempts_from(database: Database, task: TaskRecord, number: int, limit: int) -> list[AttemptRecord]:
    query = of_kind(AttemptRecord, run=task.run, task_id=task.task_id, map_index=task.map_index)
    later = query.where(_attempt.number >= number).order_by(_attempt.number)
    return await records(database, AttemptRecord, later.limit(limit))


async def first_attempt(database: Database, task: TaskRecord, try_number: int) -> AttemptRecord | None:
    query = of_kind(AttemptRecord, run=task.run, task_id=task.task_id, map_index=task.map_index, try_number=try_number)
    return await first(database, AttemptRecord, query.order_by(_attempt.number))


async def read_from(blobs: Blobs, attempt: AttemptRecord, position: int) -> Excerpt:
    """With its gaps marked. A character that is cut in two is left for the next page."""
    database, own = blobs.database, _chunk.attempt == attempt.name
    holding = select(func.max(_chunk.position)).where(own, _chunk.position <= position).scalar_subquery()
    ahead = own & (_chunk.position >= func.coalesce(holding, 0)) & (_chunk.position + _chunk.size > position)
    # Sizes first, so that no more data is fetched than the page takes.
    sizes = select(_chunk.position, _chunk.size).where(ahead).order_by(_chunk.position).limit(_PAGE_CHUNKS + 1)
    places = await rows(database, sizes)
    taken = total = 0
    while taken < min(len(places), _PAGE_CHUNKS) and total < PAGE_BYTES:
        # Only what is new counts, so a page never consists of half a character.
        total += places[taken].position + places[taken].size - max(position, places[taken].position)
        taken += 1
    parts = []
    if taken:
        # By position and not by count, since the chunks may have been merged by now.
        data = select(_chunk.position, _chunk.size, *log_archive.CONTENT).where(
            _chunk.position <= places[taken - 1].position
        )
        chunks = await rows(database, data.where(ahead).order_by(_chunk.position))
        for (start, size, *_), content in zip(chunks, await log_archive.texts(blobs, chunks), strict=True):
            parts += [_gap(start - position), content[max(0, position - start) :]]
            position = start + size
    more = taken < len(places)
    at_end = not more and attempt.log_size is not None
    if at_end and attempt.log_size:
        parts.append(_gap(attempt.log_size - position))
        position = max(position, attempt.log_size)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(b"".join(parts), final=at_end)
    return Excerpt(text, position - len(decoder.getstate()[0]), more)


def _gap(size: int) -> bytes:
    return f"\n[tradewind: {size} bytes of this log were not kept]\n".encode() if size > 0 else b""
