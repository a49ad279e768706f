"""Dataset events, SLA misses, the audit log, notifications and backfills, newest first."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from tradewind.notify.notice import Delivery, Notification
from tradewind.store import tables
from tradewind.store.database import Database
from tradewind.store.reading import first, newest_first, of_kind, records, rows
from tradewind.store.records import AuditRecord, BackfillRecord, DatasetEventRecord, LedgerRecord

After = tuple[datetime, str] | None


class Miss(NamedTuple):
    missed_at: datetime
    run: int
    task_id: str
    deadline: datetime
    dag_id: str
    run_id: str
    logical_date: datetime


async def list_misses(
    database: Database, namespace: str, dag_id: str | None, after: tuple[datetime, int, str] | None, limit: int
) -> list[Miss]:
    sla, run = tables.sla.c, tables.run.c
    key = [sla.missed_at, sla.run, sla.task_id]
    query = (
        select(*key, sla.deadline, run.dag_id, run.run_id, run.logical_date)
        .join_from(tables.sla, tables.run, run.id == sla.run)
        .where(sla.missed_at.is_not(None), run.namespace == namespace)
    )
    if dag_id is not None:
        query = query.where(run.dag_id == dag_id)
    return [Miss(*row) for row in await rows(database, newest_first(query, key, after, limit))]


async def list_audit(
    database: Database, namespace: str, dag_id: str | None, after: After, limit: int
) -> list[AuditRecord]:
    query, key = of_kind(AuditRecord, namespace=namespace, dag_id=dag_id), [tables.audit.c.at, tables.audit.c.id]
    return await records(database, AuditRecord, newest_first(query, key, after, limit))


async def list_notifications(
    database: Database, namespace: str, state: Delivery | None, after: After, limit: int
) -> list[Notification]:
    column = tables.notification.c
    query, key = of_kind(Notification, namespace=namespace, state=state), [column.next_try_at, column.id]
    return await records(database, Notification, newest_first(query, key, after, limit))


async def list_backfills(
    database: Database, namespace: str, dag_id: str | None, after: After, limit: int
) -> list[BackfillRecord]:
    column = tables.backfill.c
    query, key = of_kind(BackfillRecord, namespace=namespace, dag_id=dag_id), [column.created_at, column.id]
    return await records(database, BackfillRecord, newest_first(query, key, after, limit))


async def backfill_named(database: Database, namespace: str, backfill_id: str) -> BackfillRecord | None:
    return await first(database, BackfillRecord, of_kind(BackfillRecord, namespace=namespace, id=backfill_id))


_event, _ledger = tables.dataset_event.c, tables.dataset_ledger.c


async def list_events(
    database: Database, namespace: str, uri: str | None, after: tuple[int] | None, limit: int
) -> list[DatasetEventRecord]:
    query = of_kind(DatasetEventRecord, namespace=namespace, uri=uri)
    return await records(database, DatasetEventRecord, newest_first(query, [_event.id], after, limit))


async def ledger_of(database: Database, events: Collection[int]) -> list[tuple[LedgerRecord, str | None]]:
    """Each entry, in every namespace, with the id of the run that consumed it."""
    query = (
        select(tables.dataset_ledger, tables.run.c.run_id)
        .outerjoin(tables.run, tables.run.c.id == _ledger.run)
        .where(_ledger.event.in_(events))
        .order_by(*tables.dataset_ledger.primary_key)
    )
    entries = []
    for row in await rows(database, query):
        fields = row._asdict()
        run_id = fields.pop("run_id")
        entries.append((LedgerRecord(**fields), run_id))
    return entries
