"""Reads of the cache."""

from datetime import datetime

from sqlalchemy import select

from tradewind.store import tables
from tradewind.store.database import Database
from tradewind.store.reading import first, of_kind, records
from tradewind.store.records import CacheRecord, RunRecord, TaskRecord

_CANDIDATES, _RUNS_SEARCHED = 20, 50
_entry, _run, _task = tables.cache_entry.c, tables.run.c, tables.task_instance.c


async def entries(database: Database, key: str, made_since: datetime, now: datetime) -> list[CacheRecord]:
    """The newest first. They differ in what their tasks read as they ran."""
    query = of_kind(CacheRecord, key=key).where(_entry.made_at >= made_since, _entry.expires_at > now)
    return await records(database, CacheRecord, query.order_by(_entry.made_at.desc()).limit(_CANDIDATES))


async def last_use(database: Database, run: RunRecord, task: TaskRecord) -> TaskRecord | None:
    """The task's last success with a cache, in one of the runs that were made before this one."""
    before = select(_run.id).filter_by(namespace=run.namespace, dag_id=run.dag_id).where(_run.id < run.id)
    recent = before.order_by(_run.logical_date.desc(), _run.id.desc()).limit(_RUNS_SEARCHED)
    query = of_kind(TaskRecord, task_id=task.task_id, map_index=task.map_index, state="success")
    query = query.where(_task.run.in_(recent), _task.cache.is_not(None))
    return await first(database, TaskRecord, query.order_by(_task.run.desc()))
