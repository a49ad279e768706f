"""The time that a DAG's schedule and its backfills have accounted for."""

from datetime import datetime

from sqlalchemy import func, select

from tradewind.scheduling.states import RunType
from tradewind.scheduling.timetables import Interval
from tradewind.store import tables
from tradewind.store.database import Database
from tradewind.store.reading import Query, first, of_kind, records, rows
from tradewind.store.records import RunRecord

_run, _passed = tables.run.c, tables.passed_over.c


async def runs_during(
    database: Database, namespace: str, dag_id: str, span: Interval, *, reaching_in: bool
) -> list[RunRecord]:
    """Oldest first: those dated within the span, both ends included, and on request one that reaches into it."""
    query = _runs_of(namespace, dag_id)
    within = query.where(_run.logical_date.between(span.start, span.end)).order_by(_run.logical_date)
    earlier = query.where(_run.logical_date < span.start, _run.interval_start < _run.interval_end)
    found = await records(database, RunRecord, within)
    before = await first(database, RunRecord, earlier.order_by(_run.logical_date.desc())) if reaching_in else None
    return [before, *found] if before and before.interval_end > span.start else found


async def earliest_date(database: Database, namespace: str, dag_id: str) -> datetime | None:
    """The earliest logical date that has been run or passed over."""
    run = await first(database, RunRecord, _runs_of(namespace, dag_id).order_by(_run.logical_date))
    query = select(func.min(_passed.first_logical_date)).filter_by(namespace=namespace, dag_id=dag_id)
    [(passed,)] = await rows(database, query)
    return min(filter(None, (run.logical_date if run else None, passed)), default=None)


def _runs_of(namespace: str, dag_id: str) -> Query:
    query = of_kind(RunRecord, namespace=namespace, dag_id=dag_id)
    return query.where(_run.run_type.in_((RunType.SCHEDULED, RunType.BACKFILL)))
