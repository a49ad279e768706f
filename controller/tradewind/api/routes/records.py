"""SLA misses, the audit log and notifications, newest first."""

from typing import Annotated

from tradewind.api.caller import Caller, guarded_router, may
from tradewind.api.paging import Name, Paging, Serial
from tradewind.api.schemas.base import Date, Page
from tradewind.api.schemas.records import AuditEntry, Notification, SlaMiss
from tradewind.notify import notice
from tradewind.store.history import journals

router = guarded_router("Records")


@router.get("/sla-misses")
async def list_sla_misses(
    caller: Annotated[Caller, may("list dagruns")], paging: Paging, dag_id: str | None = None
) -> Page[SlaMiss]:
    dag_id, after = None if dag_id is None else await caller.dag_id(dag_id), paging.after(Date, Serial, Name)
    found = await journals.list_misses(caller.database, caller.namespace, dag_id, after, paging.to_fetch)
    return paging.page(found, lambda miss: (miss.missed_at, miss.run, miss.task_id), SlaMiss.model_validate)


@router.get("/audit")
async def list_audit(
    caller: Annotated[Caller, may("list audit")], paging: Paging, dag_id: str | None = None
) -> Page[AuditEntry]:
    after = paging.after(Date, Name)
    found = await journals.list_audit(caller.database, caller.namespace, dag_id, after, paging.to_fetch)
    return paging.page(found, lambda entry: (entry.at, entry.id), AuditEntry.model_validate)


@router.get("/notifications")
async def list_notifications(
    caller: Annotated[Caller, may("list notifications")], paging: Paging, state: notice.Delivery | None = None
) -> Page[Notification]:
    after = paging.after(Date, Name)
    found = await journals.list_notifications(caller.database, caller.namespace, state, after, paging.to_fetch)
    return paging.page(found, lambda each: (each.next_try_at, each.id), _notification)


def _notification(record: notice.Notification) -> Notification:
    return Notification(
        id=record.id,
        at=record.notice.at,
        dag_id=record.dag_id,
        occasion=record.notice.occasion,
        channel=record.destination.channel,
        state=record.state,
        tries=record.tries,
        next_try_at=record.next_try_at if record.state is notice.Delivery.PENDING else None,
        error=record.error,
    )
