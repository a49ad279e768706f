"""The real engine in this process, on a Postgres of its own with fsync on, with child processes for tasks."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.servers.postgres import Postgres
from tradewind.definition.compile import compile_dag
from tradewind.engine.engine import Engine, wall_clock
from tradewind.engine.live import LiveRun
from tradewind.engine.operations import dags
from tradewind.engine.operations.session import Session
from tradewind.engine.resource import Key, Resource
from tradewind.local.processes import ProcessRunner
from tradewind.settings import Settings
from tradewind.store.database import Database
from tradewind.store.schema import migrate
from tradewind.vault.keyring import KeyRing, generate_key

Figures = dict[str, str]


class Rig:
    def __init__(self, database: Database, folder: Path) -> None:
        runner = ProcessRunner(folder, lambda launch, data: None)
        self.engine = Engine(database, runner, Settings(), KeyRing(generate_key()), on_change=self._committed)
        self.engine.world.on_progress = lambda run, record: self._uncommitted.append((run, record))
        self.session = Session(self.engine.inbox, database, "benchmark", "default")
        self.on_commit: Callable[[LiveRun, object, datetime], None] = lambda run, record, at: None
        self._uncommitted: list[tuple[LiveRun, object]] = []

    async def trigger(self, dag_id: str) -> None:
        await dags.trigger(self.session, dag_id, run_id=None, logical_date=None, conf={})

    async def until(self, holds: Callable[[], object]) -> None:
        async with asyncio.timeout(600):
            while not holds():  # noqa: ASYNC110 (what is waited for has no event)
                await asyncio.sleep(0.05)

    def _committed(self, _: object) -> None:
        records, self._uncommitted, now = self._uncommitted, [], wall_clock()
        for run, record in records:
            self.on_commit(run, record, now)


@asynccontextmanager
async def running(specs: Mapping[str, Any]) -> AsyncIterator[Rig]:
    resources = [
        Resource(key=Key("DAG", "default", name), created_at=wall_clock(), value=compile_dag(name, spec), dag_id=name)
        for name, spec in specs.items()
    ]
    with Postgres(fsync=True) as postgres, TemporaryDirectory() as folder:
        database = Database.at(postgres.create_database())
        await migrate(database)
        rig = Rig(database, Path(folder))
        await rig.engine.start(resources)
        async with asyncio.TaskGroup() as group:
            serving = group.create_task(rig.engine.serve())
            yield rig
            serving.cancel()
        await database.close()


def milliseconds(seconds: Sequence[float]) -> str:
    ranked = sorted(seconds)
    p50, p99, most = (1000 * ranked[min(len(ranked) - 1, int(len(ranked) * part))] for part in (0.5, 0.99, 1))
    return f"p50 {p50:.1f} ms, p99 {p99:.1f} ms, max {most:.1f} ms (n={len(ranked)})"
