"""What is kept for people to look back on."""

from datetime import datetime
from typing import Any

from tradewind.api.schemas.base import Answer
from tradewind.notify.notice import Channel, Delivery, Occasion


class SlaMiss(Answer):
    dag_id: str
    run_id: str
    task_id: str
    logical_date: datetime
    deadline: datetime
    missed_at: datetime


class AuditEntry(Answer):
    at: datetime
    user: str
    action: str
    dag_id: str | None
    detail: dict[str, Any]


class Notification(Answer):
    id: str
    at: datetime
    dag_id: str | None
    occasion: Occasion
    channel: Channel
    state: Delivery
    tries: int
    next_try_at: datetime | None
    error: str | None
