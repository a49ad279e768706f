"""Gauges of the database's size. They take a query, and a scrape must be answered even when Postgres is not."""

import asyncio
from contextlib import suppress

from prometheus_client.core import GaugeMetricFamily

from tradewind.store import log_space
from tradewind.store.database import Database, StoreError

_WAIT_SECONDS = 1


class Disk:
    def __init__(self, capacity: int | None) -> None:
        self._capacity = capacity
        self._database_size: int | None = None
        self._logs_size: int | None = None
        self._query: asyncio.Task[None] | None = None

    async def families(self, database: Database) -> list[GaugeMetricFamily]:
        """With the sizes last read, if the query is slow or fails."""
        if self._query is None or self._query.done():
            self._query = asyncio.create_task(self._read(database))
        await asyncio.wait([self._query], timeout=_WAIT_SECONDS)
        gauges = (
            ("database_size_bytes", "What the database takes on disk, without its WAL.", self._database_size),
            ("database_capacity_bytes", "The size of the database's volume.", self._capacity),
            ("database_logs_bytes", "What tasks' logs count for against their limit.", self._logs_size),
        )
        return [
            GaugeMetricFamily(f"tradewind_{name}", text, value) for name, text, value in gauges if value is not None
        ]

    async def _read(self, database: Database) -> None:
        with suppress(StoreError):
            self._database_size, self._logs_size = await log_space.sizes(database)
