"""Tasks' state. Each run that changes it adds a row, and a run reads the last row before its own place."""

from datetime import datetime

from sqlalchemy import ColumnElement, delete, exists, literal, tuple_

from tradewind.store import tables
from tradewind.store.database import Database
from tradewind.store.reading import first, of_kind, records
from tradewind.store.records import StateRecord

_state = tables.task_state.c


async def before(database: Database, own: StateRecord) -> StateRecord | None:
    query = of_kind(StateRecord, namespace=own.namespace, dag_id=own.dag_id, task_id=own.task_id, item=own.item)
    query = query.where(tuple_(_state.at, _state.run_id) < tuple_(literal(own.at, _state.at.type), literal(own.run_id)))
    return await first(database, StateRecord, query.order_by(_state.at.desc(), _state.run_id.desc()))


async def latest(
    database: Database,
    namespace: str,
    dag_id: str,
    task_id: str | None,
    item: str | None = None,
    limit: int | None = None,
) -> list[StateRecord]:
    query = of_kind(StateRecord, namespace=namespace, dag_id=dag_id, task_id=task_id, item=item).where(~is_replaced())
    return await records(database, StateRecord, query.order_by(_state.task_id, _state.item).limit(limit))


async def erase(database: Database, namespace: str, dag_id: str, task_id: str | None, item: str | None = None) -> int:
    chosen = {"namespace": namespace, "dag_id": dag_id, "task_id": task_id, "item": item}
    statement = delete(tables.task_state).filter_by(**{name: it for name, it in chosen.items() if it is not None})
    async with database.transaction() as connection:
        return (await connection.execute(statement)).rowcount


def is_replaced(by_one_before: datetime | None = None) -> ColumnElement[bool]:
    later = tables.task_state.alias().c
    same = (later[name] == _state[name] for name in ("namespace", "dag_id", "task_id", "item"))
    found = exists().where(*same, tuple_(later.at, later.run_id) > tuple_(_state.at, _state.run_id))
    return found.where(later.at < by_one_before) if by_one_before else found
