"""The answer to a scrape. Every replica gives its counters, and only the leader the gauges, so sums are right."""

import asyncio
import logging
from collections.abc import Collection, Iterable
from importlib.metadata import version
from itertools import chain

import prometheus_client as prometheus
from prometheus_client.core import Metric

from tradewind.engine.engine import Engine
from tradewind.engine.resource import Key
from tradewind.monitoring.activity import Activity
from tradewind.monitoring.census import Census
from tradewind.monitoring.disk import Disk

CONTENT_TYPE = prometheus.CONTENT_TYPE_PLAIN_0_0_4
_STEPS_AT_A_TIME = 200  # a fraction of a millisecond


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
            census = Census(engine, invalid) if engine else None
            for step, _ in enumerate(census.count() if census else ()):
                if step % _STEPS_AT_A_TIME == 0:
                    await asyncio.sleep(0)
            disk = await self._disk.families(engine.world.database) if engine else []
            return await asyncio.to_thread(prometheus.generate_latest, _All(self._registry, census, disk))


class _All:
    def __init__(self, registry: prometheus.CollectorRegistry, census: Census | None, disk: Iterable[Metric]) -> None:
        self._registry, self._census, self._disk = registry, census, disk

    def collect(self) -> Iterable[Metric]:
        return chain(self._registry.collect(), self._census.families() if self._census else (), self._disk)


class _LogCounter(logging.Handler):
    def __init__(self, registry: prometheus.CollectorRegistry) -> None:
        super().__init__(logging.WARNING)
        lines = prometheus.Counter(
            "tradewind_log_messages", "Warnings and errors logged.", ["level"], registry=registry
        )
        self._warnings, self._errors = lines.labels("warning"), lines.labels("error")

    def emit(self, record: logging.LogRecord) -> None:
        (self._errors if record.levelno >= logging.ERROR else self._warnings).inc()
