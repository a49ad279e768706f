"""The real engine in this process, on a Postgres of its own with fsync on, with child processes for tasks."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.servers.postgres import Postgres
from tradewind.definition.compile import compile_dag
from tradewind.definition.worker_pools import compile_worker_pool
from tradewind.engine.engine import Engine, wall_clock
from tradewind.engine.operations import dags
from tradewind.engine.resource import Key, Resource
from tradewind.engine.runner import Runner
from tradewind.engine.state.live import LiveRun
from tradewind.engine.tuning import tune_for_latency
from tradewind.local.processes import ProcessRunner
from tradewind.scheduling.states import RunState, TaskState
from tradewind.settings import Settings
from tradewind.store.database import Database
from tradewind.store.records import RunRecord, TaskRecord
from tradewind.store.schema import migrate
from tradewind.vault.keyring import KeyRing, generate_key


class Rig:
    def __init__(
        self, database: Database, folder: Path, runner: Runner | None = None, *, in_folder: bool = False
    ) -> None:
        self.runner = runner or ProcessRunner(folder, lambda: self.engine)
        self.engine: Engine = Engine(
            database,
            self.runner,
            Settings(),
            KeyRing(generate_key()),
            on_change=self._committed,
            blob_folder=folder / "blobs" if in_folder else None,
        )
        self.engine.world.on_progress = lambda run, record: self._uncommitted.append((run, record))
        self.session = self.engine.session("benchmark", "default")
        self.on_commit: Callable[[LiveRun, object, datetime], None] = lambda run, record, at: None
        self._uncommitted: list[tuple[LiveRun, object]] = []

    async def trigger(self, dag_id: str) -> None:
        await dags.trigger(self.session, dag_id, run_id=None, logical_date=None, conf={})

    async def time_runs(self, dag_id: str, count: int) -> float:
        """From the trigger until so many runs have succeeded."""
        ends: dict[LiveRun, datetime] = {}

        def note(run: LiveRun, record: object, at: datetime) -> None:
            if isinstance(record, RunRecord) and run.finished:
                ends.setdefault(run, at)

        self.on_commit, began = note, wall_clock()
        await self.trigger(dag_id)
        await until(lambda: len(ends) == count)
        if failed := [run.record.reason for run in ends if run.record.state is not RunState.SUCCESS]:
            raise RuntimeError(f"a run failed: {failed[0]}")
        return (max(ends.values()) - began).total_seconds()

    async def gaps(self, dag_id: str, runs: int) -> list[float]:
        """Trigger it, and give the times from each task's end to the next one's start."""
        spans: dict[TaskRecord, tuple[datetime, datetime]] = {}
        finished: set[LiveRun] = set()

        def note(run: LiveRun, record: object, _: datetime) -> None:
            if isinstance(record, TaskRecord) and record.state is TaskState.SUCCESS and record.started_at:
                spans[record] = (record.started_at, record.ended_at or record.started_at)
            if run.finished:
                finished.add(run)

        self.on_commit = note
        await self.trigger(dag_id)
        await until(lambda: len(finished) == runs)
        return [(after[0] - before[1]).total_seconds() for before, after in pairwise(sorted(spans.values()))]

    def _committed(self, _: object) -> None:
        records, self._uncommitted, now = self._uncommitted, [], wall_clock()
        for run, record in records:
            self.on_commit(run, record, now)


@contextmanager
def fresh_database() -> Iterator[str]:
    with Postgres(fsync=True) as postgres:
        yield postgres.create_database()


@asynccontextmanager
async def running(
    specs: Mapping[str, Any],
    url: str | None = None,
    runner: Runner | None = None,
    *,
    in_folder: bool = False,
    pools: Mapping[str, Any] = {},
) -> AsyncIterator[Rig]:
    """`in_folder` keeps blobs as a laptop does, and not in Postgres."""
    resources = [
        Resource(key=Key("DAG", "default", name), created_at=wall_clock(), value=compile_dag(name, spec), dag_id=name)
        for name, spec in specs.items()
    ]
    resources += [
        Resource(key=Key("WorkerPool", "default", name), created_at=wall_clock(), value=compile_worker_pool(name, spec))
        for name, spec in pools.items()
    ]
    with nullcontext(url) if url else fresh_database() as address, TemporaryDirectory() as folder:
        database = Database.at(address)
        await migrate(database)
        tune_for_latency()
        rig = Rig(database, Path(folder), runner, in_folder=in_folder)
        await rig.engine.start(resources)
        async with asyncio.TaskGroup() as group:
            serving = group.create_task(rig.engine.serve())
            await rig.engine.inbox.committed()
            yield rig
            serving.cancel()
        await database.close()


async def until(holds: Callable[[], object], every: float = 0.05) -> None:
    async with asyncio.timeout(1800):
        while not holds():  # noqa: ASYNC110 (what is waited for has no event)
            await asyncio.sleep(every)


def chain(length: int, **body: Any) -> dict[str, Any]:
    return {"tasks": [{"id": f"t{n}", "dependsOn": [f"t{n - 1}"] if n else [], **body} for n in range(length)]}


def one_of_many(number: int) -> dict[str, Any]:
    """One task, as the DAGs that Airflow loads have, but with a template and a schedule of its own."""
    return chain(1, bash=f"load table_{number} {{{{ ds }}}}") | {"schedule": f"{number % 60} {number % 24} 1 7 *"}


def milliseconds(seconds: Sequence[float]) -> str:
    ranked = sorted(seconds)
    p50, p99, most = (1000 * ranked[min(len(ranked) - 1, int(len(ranked) * part))] for part in (0.5, 0.99, 1))
    return f"p50 {p50:.1f} ms, p99 {p99:.1f} ms, max {most:.1f} ms (n={len(ranked)})"
