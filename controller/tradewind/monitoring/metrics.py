"""The answer to a scrape. Every replica gives its counters, and only the leader the gauges, so sums are right."""

import asyncio
import logging
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily, Metric

from tradewind.engine.engine import Engine
from tradewind.engine.queries import census
from tradewind.engine.resource import Key
from tradewind.monitoring.activity import Activity
from tradewind.store import log_space
from tradewind.store.database import Database, StoreError

CONTENT_TYPE = prometheus.CONTENT_TYPE_PLAIN_0_0_4


class Metrics:
    def __init__(self, database_capacity: int | None = None) -> None:
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        prometheus.Info("tradewind_build", "The version.", registry=registry).info({"version": version("tradewind")})
        self.activity = Activity(registry)
        self.took_the_lease = prometheus.Gauge(
            "tradewind_leader_since_timestamp_seconds", "When it last took the lease.", registry=registry
        )
        self.log_counter = _LogCounter(registry)
        self._leader = prometheus.Gauge("tradewind_leader", "1 if this replica schedules, else 0.", registry=registry)
        self._disk = Disk(database_capacity)
        self._one_at_a_time = asyncio.Lock()

    async def scrape(self, engine: Engine | None, namespaces: Collection[str], invalid: Iterable[Key]) -> bytes:
        """`engine` is None on a standby. `namespaces` are those in use; the series of others are dropped."""
        async with self._one_at_a_time:
            for namespace in self.activity.namespaces.difference(namespaces):
                self.activity.forget(namespace)
            for namespace in namespaces:
                self.activity.expect(namespace)
                await asyncio.sleep(0)
            self._leader.set(engine is not None)
            gauges = await census.count(engine.session(), engine.outbox.pending.values(), invalid) if engine else []
            disk = await self._disk.families(engine.database) if engine else []
            return await asyncio.to_thread(prometheus.generate_latest, _All(self._registry, gauges, disk))


@dataclass(frozen=True, slots=True)
class _All:
    registry: prometheus.CollectorRegistry
    gauges: Iterable[census.Gauge]
    disk: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        yield from self.registry.collect()
        for gauge in self.gauges:
            family = GaugeMetricFamily(f"tradewind_{gauge.name}", gauge.text, labels=gauge.labels)
            for labels, value in gauge.values.items():
                family.add_metric(labels, value)
            yield family
        yield from self.disk


class _LogCounter(logging.Handler):
    def __init__(self, registry: prometheus.CollectorRegistry) -> None:
        super().__init__(logging.WARNING)
        lines = prometheus.Counter(
            "tradewind_log_messages", "Warnings and errors logged.", ["level"], registry=registry
        )
        self._warnings, self._errors = lines.labels("warning"), lines.labels("error")

    def emit(self, record: logging.LogRecord) -> None:
        (self._errors if record.levelno >= logging.ERROR else self._warnings).inc()


_WAIT_SECONDS = 1


class Disk:
    """Gauges of the database's size. They take a query, and a scrape must be answered even when Postgres is not."""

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
