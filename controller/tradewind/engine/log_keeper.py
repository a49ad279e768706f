"""Takes the output of running attempts, and stores it masked, capped and compressed, many logs to a transaction."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from tradewind.store import log_space, logs
from tradewind.store.blobs import Blobs
from tradewind.store.database import Deposed, StoreError
from tradewind.store.places import StorageDown
from tradewind.templating.masking import StreamMasker
from tradewind.waiting import wait_for

log = logging.getLogger(__name__)

MOST_UNSTORED = 32 * 2**20  # over all logs; past this, their readers wait
_BATCH_SIZE = 8 * 2**20  # a transaction takes logs until it has this much
_LOGS_MERGED_AT_A_TIME = 500
_FLUSH_SECONDS = 1.0
_TAIL_SIZE = 16 * 1024
_TAIL_WAIT_SECONDS = 10

# Of the limit on disk. Deleted chunks keep their space until a vacuum, and writing goes on while one runs.
_VACUUM_SHARE = 0.05
_LIVE_SHARE = 1 - 2 * _VACUUM_SHARE
# What is freed beyond the need spares the next writes from doing it again, and works off a limit that was lowered.
_SPARE_SHARE, _MOST_SPARE = 0.01, 4 * 2**20

Piece = tuple[str, int, bytes, str | None]  # the attempt, the position, the text and the cursor


class Writer:
    def __init__(
        self, keeper: "LogKeeper", name: str, secrets: Sequence[str] | None, position: int, cursor: str | None
    ) -> None:
        self._keeper, self.name = keeper, name
        self._masker = None if secrets is None else StreamMasker(secrets)
        self.fetched_secrets: Sequence[str] = ()
        self._cursor = cursor
        self._head = bytearray()  # unstored bytes that fall within the log's kept start
        self._rest = bytearray()  # the last of those that follow
        self.size = position
        self._head_position = position
        self.in_pieces = position > 0  # it may have been stored at more than one time
        self.closing = False
        self.listener: Callable[[str], None] = lambda cursor: None
        self.stored = asyncio.Event()

    @property
    def unstored(self) -> int:
        return len(self._head) + len(self._rest)

    async def room(self) -> None:
        await self._keeper.room()

    def write(self, data: bytes, cursor: str | None = None) -> None:
        if self._masker is not None:
            self._append(self._masker.feed(data))
            if cursor and not self._masker.holding:
                self._cursor = cursor
        elif cursor:
            self.listener(cursor)

    def on_stored(self, listener: Callable[[str], None]) -> None:
        self.listener = listener

    def hurry(self) -> None:
        self._keeper.hurry()

    def hide(self, secrets: Sequence[str]) -> None:
        self.fetched_secrets = (*self.fetched_secrets, *secrets)
        if self._masker is not None:
            self._masker.add(secrets)

    def mark_gap(self, cause: str) -> None:
        self._drain_masker()
        self._append(f"\n[tradewind: part of this log was lost: {cause}]\n".encode())

    async def close(self) -> None:
        self._drain_masker()
        self.closing = True
        self._keeper.closed(self)
        await self.stored.wait()

    def take(self) -> list[Piece]:
        """Hand over what is unstored. The cursor is that of the last piece, so all must be stored together."""
        pieces: list[Piece] = [
            (self.name, start + offset, bytes(buffer[offset : offset + logs.CHUNK_SIZE]), self._cursor)
            for start, buffer in ((self._head_position, self._head), (self.size - len(self._rest), self._rest))
            for offset in range(0, len(buffer), logs.CHUNK_SIZE)
        ]
        self.in_pieces |= bool(pieces and self._head_position)
        self._head, self._rest, self._head_position = bytearray(), bytearray(), self.size
        return pieces

    def _drain_masker(self) -> None:
        if self._masker is not None:
            self._append(self._masker.flush())

    def _append(self, data: bytes) -> None:
        if data:
            before, in_head = self.unstored, max(0, logs.HEAD_SIZE - self.size)
            self._head += data[:in_head]
            self._rest += data[in_head:]
            self.size += len(data)
            if len(self._rest) > logs.TAIL_SIZE:
                del self._rest[: -logs.TAIL_SIZE]
            self._keeper.written(self, self.unstored - before)


@dataclass(slots=True)
class _Batch:
    pieces: list[Piece] = field(default_factory=list)
    size: int = 0
    closed: list[Writer] = field(default_factory=list)
    tried: bool = False


class LogKeeper:
    def __init__(self, blobs: Blobs, limit: int, now: Callable[[], datetime]) -> None:
        """`limit` is the disk space for all logs."""
        self._blobs, self._database, self._limit, self._now = blobs, blobs.database, limit, now
        self.on_stored: Callable[[str, int], None] = lambda name, size: None
        self.writers: dict[str, Writer] = {}
        self._unstored: dict[Writer, None] = {}
        self._unstored_size = 0
        self._batch: _Batch | None = None  # taken from the writers, and kept until it is stored
        self._unmerged: dict[str, None] = {}
        self._since_vacuum = 0  # the space that has been written
        self._work, self._hurry, self._taken = asyncio.Event(), asyncio.Event(), asyncio.Event()

    def open(self, name: str, secrets: Sequence[str] | None, position: int = 0, cursor: str | None = None) -> None:
        """With `secrets` unknown, output is dropped rather than stored unmasked."""
        writer = self.writers[name] = Writer(self, name, secrets, position, cursor)
        if secrets is None:
            writer.mark_gap("the key that is needed to mask it is gone")

    async def room(self) -> None:
        """Readers wake in the order in which they began to wait, so none is starved."""
        while self._unstored_size >= MOST_UNSTORED:
            self._taken.clear()
            await self._taken.wait()

    def written(self, writer: Writer, growth: int = 0) -> None:
        self._unstored[writer] = None
        self._unstored_size += growth
        self._work.set()
        if writer.closing or self._unstored_size >= MOST_UNSTORED // 2:
            self._hurry.set()

    def hurry(self) -> None:
        self._hurry.set()

    def closed(self, writer: Writer) -> None:
        if writer.size:
            self.written(writer)
        else:
            self._complete(writer)

    async def tail(self, name: str) -> str:
        """A log's end. Right after an attempt, the last of it may still be on its way."""
        if writer := self.writers.get(name):
            await wait_for(writer.stored, _TAIL_WAIT_SECONDS)
        try:
            return (await logs.tail(self._blobs, name, _TAIL_SIZE)).decode(errors="replace")
        except StorageDown:  # which must not hold back a failure's mail
            return ""

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as group:
            vacuum = None
            while True:
                await self._work.wait()
                await wait_for(self._hurry, _FLUSH_SECONDS)
                await self._flush_until_stored()
                if self._since_vacuum > self._limit * _VACUUM_SHARE:
                    if vacuum:
                        await vacuum
                    vacuum, self._since_vacuum = group.create_task(self._vacuum()), 0

    async def flush(self) -> None:
        """Store what has been written so far. If it fails or is cancelled, the next call goes on from there."""
        self._work.clear()
        self._hurry.clear()
        waiting = list(self._unstored)
        while self._batch or waiting:
            self._batch = self._batch or self._take(waiting)
            await self._store(self._batch)
        if self._unmerged:
            await self._merge()

    async def _flush_until_stored(self) -> None:
        complaint = ""
        while True:
            try:
                return await self.flush()
            except Deposed:
                raise
            except StoreError as error:
                if str(error) != complaint:
                    log.warning("cannot store tasks' logs, and will keep trying: %s", error)
                complaint = str(error)
            await asyncio.sleep(_FLUSH_SECONDS)

    def _take(self, waiting: list[Writer]) -> _Batch:
        batch = _Batch()
        while waiting and batch.size < _BATCH_SIZE:
            writer = waiting.pop(0)
            del self._unstored[writer]
            batch.size += writer.unstored
            batch.pieces += writer.take()
            if writer.closing:
                batch.closed.append(writer)
        self._unstored_size -= batch.size
        self._taken.set()
        return batch

    async def _store(self, batch: _Batch) -> None:
        now, used = self._now(), 0
        compressed = (logs.compress(*piece, now) for piece in batch.pieces)
        chunks = await asyncio.to_thread(list, compressed) if batch.size > logs.CHUNK_SIZE else list(compressed)
        if chunks:
            again, batch.tried = batch.tried, True
            used = await logs.append(self._database, chunks, again=again)
        self._batch, written = None, logs.space_of(chunks)
        self._since_vacuum += written
        for name, cursor in {piece[0]: piece[3] for piece in batch.pieces}.items():
            if cursor and name in self.writers:
                self.writers[name].listener(cursor)
        for writer in batch.closed:
            self._complete(writer)
        if (excess := used - self._limit * _LIVE_SHARE) > 0:
            spare = min(self._limit * _SPARE_SHARE, _MOST_SPARE)
            await log_space.drop_oldest(self._database, int(min(excess, written) + spare))

    async def _merge(self) -> None:
        """One batch, so that a log of very many chunks holds up no other."""
        done, written = await logs.merge(self._database, list(islice(self._unmerged, _LOGS_MERGED_AT_A_TIME)))
        self._since_vacuum += written
        for name in done:
            del self._unmerged[name]
        if self._unmerged:
            self._work.set()
            self._hurry.set()

    async def _vacuum(self) -> None:
        try:
            await log_space.vacuum(self._database)
        except StoreError as error:
            log.warning("cannot vacuum the table of logs: %s", error)

    def _complete(self, writer: Writer) -> None:
        if self.writers.pop(writer.name, None):
            self.on_stored(writer.name, writer.size)
        if writer.in_pieces:
            self._unmerged[writer.name] = None
        writer.stored.set()
