"""Beside the loop, deletes the blobs that nothing refers to, and moves finished logs to the bucket."""

import asyncio
import logging
import time
from collections.abc import Callable
from datetime import datetime, timedelta

from tradewind.engine.inbox import Inbox
from tradewind.engine.state.world import World
from tradewind.store import collector, log_archive
from tradewind.store.places import StorageDown

log = logging.getLogger(__name__)

LOGS_MOVE_AFTER = timedelta(minutes=1)  # by then they are merged, and many share a blob
_UNCLAIMED_FOR = timedelta(hours=1)  # a blob of no attempt is kept so long, for its maker to refer to it


class StorageKeeper:
    def __init__(self, world: World, inbox: Inbox, now: Callable[[], datetime], retention_days: float | None) -> None:
        self._world, self._inbox, self._now = world, inbox, now
        self._retention = timedelta(days=retention_days) if retention_days else None
        self._lock, self._begun_at = asyncio.Lock(), 0.0
        self._log_stored = asyncio.Event()
        self._log_stored.set()  # an earlier leader may have left some

    def note_log(self) -> None:
        self._log_stored.set()

    async def serve(self) -> None:
        while self._world.blobs.has_bucket:
            await self._log_stored.wait()
            self._log_stored.clear()
            await asyncio.sleep(LOGS_MOVE_AFTER.total_seconds())
            await self.move_logs()

    async def move_logs(self) -> None:
        try:
            if await log_archive.move(self._world.blobs, self._is_open, self._now(), self._now() - LOGS_MOVE_AFTER / 2):
                self._log_stored.set()
        except StorageDown as error:
            log.warning("logs stay in the database for now: %s", error)
            self._log_stored.set()

    async def collect(self) -> None:
        """Return after a whole collection that began no earlier than this call."""
        asked_at = time.monotonic()
        async with self._lock:
            if self._begun_at < asked_at:
                self._begun_at, now = time.monotonic(), self._now()
                await collector.collect(
                    self._world.blobs,
                    self._is_open,
                    self._inbox.committed,
                    now=now,
                    made_before=now - _UNCLAIMED_FOR,
                    ended_before=now - self._retention if self._retention else None,
                )

    def _is_open(self, attempt: str) -> bool:
        return attempt in self._world.attempts or attempt in self._world.stalled_attempts
