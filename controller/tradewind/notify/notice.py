"""What the engine writes to the outbox: a notice, and where to send it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from tradewind.templating.inputs import Facts, Large
from tradewind.wording import Quoted


class Occasion(StrEnum):
    TASK_STARTED = "task_started"
    TASK_SUCCEEDED = "task_succeeded"
    TASK_RETRYING = "task_retrying"
    TASK_FAILED = "task_failed"
    RUN_SUCCEEDED = "run_succeeded"
    RUN_FAILED = "run_failed"
    RUN_TIMED_OUT = "run_timed_out"
    SLA_MISSED = "sla_missed"
    DATASET_STALE = "dataset_stale"
    MESSAGE = "message"  # from a `sendEmail` task


@dataclass(frozen=True, slots=True)
class Miss:
    run_id: str
    task_id: str
    deadline: datetime
    state: str | None  # the task's, at the deadline


@dataclass(frozen=True, slots=True, kw_only=True)
class Notice:
    """Holds no secret."""

    occasion: Occasion
    at: datetime
    namespace: str
    reason: str  # for a MESSAGE, its body
    facts: Facts  # names the DAG, run and task, and feeds the destination's templates
    about: tuple[str, str]  # the kind and name of the resource that shows more
    subject: str | None = None  # of a MESSAGE
    attempt: str | None = None  # the attempt whose log explains the notice
    timed_out: bool = False
    next_try_at: datetime | None = None
    misses: tuple[Miss, ...] = ()
    # For a destination that calls `xcom_pull`: by a task's id, or `id[index]` for an instance, and then by key.
    results: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    large_results: Mapping[str, Mapping[str, Large]] = field(default_factory=dict)
    task_ids: tuple[str, ...] | None = None  # the tasks that `xcom_pull` may name, if known


class Channel(StrEnum):
    EMAIL = "email"
    WEBHOOK = "webhook"
    EVENT = "event"  # a Kubernetes Event


@dataclass(frozen=True, slots=True)
class Destination:
    """Its texts are templates, rendered at each try so that they follow Variables."""

    channel: Channel
    to: tuple[str, ...] = ()
    url: str = ""
    format: str = "json"
    headers: Mapping[str, str] = field(default_factory=dict)


class Delivery(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"  # for good, for at least one recipient


@dataclass(slots=True, kw_only=True, eq=False)
class Notification:
    """A row of the outbox. `id` is the Message-ID or idempotency key of every try."""

    id: str
    namespace: str
    dag_id: str | None
    notice: Notice
    destination: Destination
    next_try_at: datetime
    state: Delivery = Delivery.PENDING
    tries: int = 0
    error: Quoted | None = None
    settled_recipients: dict[str, str | None] = field(default_factory=dict)  # digest of an address -> its refusal
