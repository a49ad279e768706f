"""The reads. Each touches only what is still open, or goes by an index, so none slows as history grows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from tradewind.notify.notice import Delivery, Notification
from tradewind.scheduling.states import RunState, RunType
from tradewind.store import tables
from tradewind.store.database import Database
from tradewind.store.reading import first, of_kind, records, rows
from tradewind.store.records import (
    UNMAPPED,
    AttemptRecord,
    BackfillRecord,
    DagRecord,
    DatasetEventRecord,
    DatasetSpecRecord,
    FreshnessMissRecord,
    LedgerRecord,
    RunRecord,
    SlaRecord,
    TaskRecord,
    VersionRecord,
)

_KEYS_AT_A_TIME = 1000

R = TypeVar("R")
Entry = tuple[LedgerRecord, DatasetEventRecord]


@dataclass(slots=True)
class StoredRun:
    record: RunRecord
    tasks: list[TaskRecord] = field(default_factory=list)
    open_attempts: list[AttemptRecord] = field(default_factory=list)
    slas: list[SlaRecord] = field(default_factory=list)
    events: list[Entry] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class OpenWork:
    """All that a new leader needs in memory."""

    dags: list[DagRecord]
    runs: list[StoredRun]
    pending_events: list[Entry]
    latest_events: list[DatasetEventRecord]
    dataset_specs: list[DatasetSpecRecord]
    stale_datasets: list[FreshnessMissRecord]
    notifications: list[Notification]
    backfills: list[BackfillRecord]
    last_run_id: int


async def open_work(database: Database) -> OpenWork:
    stale = tables.freshness_miss
    async with database.connection() as connection:
        return OpenWork(
            dags=await _records(connection, DagRecord),
            # Spelled as in the partial indexes, so that the planner uses them.
            runs=await _runs(connection, text("NOT settled")),
            pending_events=await _with_events(
                connection, await _records(connection, LedgerRecord, text("fate = 'pending'"))
            ),
            latest_events=await _records_of(
                connection, DatasetEventRecord, "id", await connection.scalars(select(tables.dataset.c.last_event))
            ),
            dataset_specs=await _records(connection, DatasetSpecRecord),
            stale_datasets=await _records(connection, FreshnessMissRecord, stale.c.ended_at.is_(None)),
            notifications=await _records(connection, Notification, text("state = 'pending'")),
            backfills=await _records(connection, BackfillRecord, tables.backfill.c.ended_at.is_(None)),
            last_run_id=await connection.scalar(select(func.max(tables.run.c.id))) or 0,
        )


async def reopened_runs(database: Database) -> set[tuple[str, str]]:
    """The namespace and the DAGRun's name of each run that has been cleared or marked, and has settled again."""
    query = select(tables.run.c.namespace, tables.run.c.resource).where(text("reopened AND settled AND NOT purged"))
    return {(namespace, name) for namespace, name in await rows(database, query)}


async def find_run(database: Database, namespace: str, dag_id: str, run_id: str) -> StoredRun | None:
    async with database.connection() as connection:
        found = await _runs(connection, _run_named(namespace, dag_id, run_id))
    return found[0] if found else None


async def runs_by_date(
    database: Database,
    namespace: str,
    dag_id: str,
    start: datetime | None,
    end: datetime | None,
    *,
    after: RunRecord | None = None,
    limit: int | None = None,
) -> list[RunRecord]:
    """Oldest first, with both ends included."""
    run = tables.run.c
    query = of_kind(RunRecord, namespace=namespace, dag_id=dag_id).order_by(run.logical_date, run.id)
    if start := after.logical_date if after else start:
        query = query.where(run.logical_date >= start)
    if after:
        query = query.where((run.logical_date > after.logical_date) | (run.id > after.id))
    if end:
        query = query.where(run.logical_date <= through(end))
    return await records(database, RunRecord, query.limit(limit))


def through(end: datetime) -> datetime:
    """People are shown logical dates to the second, so a whole second stands for all of it."""
    return end if end.microsecond else end.replace(microsecond=999_999)


async def runs_dated(database: Database, namespace: str, dag_id: str, date: datetime) -> list[RunRecord]:
    """A few of the runs that a user may mean by this logical date."""
    found = await runs_by_date(database, namespace, dag_id, date, date, limit=5)
    return [run for run in found if run.logical_date == date] or found


async def run_before(database: Database, later: RunRecord, *, manual_too: bool) -> RunRecord | None:
    """The DAG's latest run with an earlier logical date, apart from those that were passed over."""
    run = tables.run.c
    query = of_kind(RunRecord, namespace=later.namespace, dag_id=later.dag_id)
    query = query.where(run.logical_date < later.logical_date, run.state != RunState.SKIPPED)
    if not manual_too:
        query = query.where(run.run_type != RunType.MANUAL)
    return await first(database, RunRecord, query.order_by(run.logical_date.desc(), run.id.desc()))


async def states_at(
    database: Database, namespace: str, dag_id: str, logical_date: datetime, task_id: str | None
) -> dict[str, str | None]:
    """For each run with this logical date, its state or that of one of its tasks."""
    run, task = tables.run.c, tables.task_instance.c
    its_task = (task.run == run.id) & (task.task_id == task_id) & (task.map_index == UNMAPPED)
    state = select(task.state).where(its_task).scalar_subquery() if task_id else run.state
    query = select(run.run_id, state).filter_by(namespace=namespace, dag_id=dag_id, logical_date=logical_date)
    return {row[0]: row[1] for row in await rows(database, query)}


async def find_backfill(database: Database, backfill_id: str) -> BackfillRecord | None:
    return await first(database, BackfillRecord, of_kind(BackfillRecord, id=backfill_id))


async def dag_versions(database: Database, versions: Collection[str]) -> dict[str, VersionRecord]:
    async with database.connection() as connection:
        return {each.version: each for each in await _records_of(connection, VersionRecord, "version", versions)}


async def undelivered(database: Database) -> list[Notification]:
    async with database.connection() as connection:
        return await _records(connection, Notification, tables.notification.c.state != Delivery.DELIVERED)


async def key_fingerprints(database: Database) -> set[str]:
    async with database.connection() as connection:
        return set(await connection.scalars(select(tables.fernet_key)))


async def remember_key(database: Database, fingerprint: str) -> None:
    async with database.transaction() as connection:
        await connection.execute(database.upsert(tables.fernet_key), {"fingerprint": fingerprint})


def _run_named(namespace: str, dag_id: str, run_id: str) -> ColumnElement[bool]:
    run = tables.run.c
    return (run.namespace == namespace) & (run.dag_id == dag_id) & (run.run_id == run_id)


async def _records(connection: AsyncConnection, kind: type[R], *conditions: Any) -> list[R]:
    table = tables.TABLE_OF[kind]
    found = await connection.execute(select(table).where(*conditions).order_by(*table.primary_key))
    return [kind(**row) for row in found.mappings()]


async def _records_of(
    connection: AsyncConnection, kind: type[R], column: str, keys: Iterable[object], *conditions: Any
) -> list[R]:
    """By a list of keys. Given a subquery instead, Postgres may choose to walk the whole of history."""
    wanted, found = iter(keys), []
    while some := list(islice(wanted, _KEYS_AT_A_TIME)):
        found += await _records(connection, kind, tables.TABLE_OF[kind].c[column].in_(some), *conditions)
    return found


async def _with_events(connection: AsyncConnection, entries: list[LedgerRecord]) -> list[Entry]:
    found = await _records_of(connection, DatasetEventRecord, "id", {entry.event for entry in entries})
    events = {event.id: event for event in found}
    return [(entry, events[entry.event]) for entry in entries]


async def _runs(connection: AsyncConnection, condition: Any) -> list[StoredRun]:
    runs = await _records(connection, RunRecord, condition)
    ids = [run.id for run in runs]
    unclosed = tables.attempt.c.ended_at.is_(None) | tables.attempt.c.log_size.is_(None)
    tasks = _by_run(await _records_of(connection, TaskRecord, "run", ids))
    attempts = _by_run(await _records_of(connection, AttemptRecord, "run", ids, unclosed))
    slas = _by_run(await _records_of(connection, SlaRecord, "run", ids))
    events = defaultdict(list)
    for entry in await _with_events(connection, await _records_of(connection, LedgerRecord, "run", ids)):
        events[entry[0].run].append(entry)
    return [StoredRun(run, tasks[run.id], attempts[run.id], slas[run.id], events[run.id]) for run in runs]


_OfRun = TypeVar("_OfRun", TaskRecord, AttemptRecord, SlaRecord)


def _by_run(found: Sequence[_OfRun]) -> dict[int, list[_OfRun]]:
    grouped = defaultdict(list)
    for record in found:
        grouped[record.run].append(record)
    return grouped
