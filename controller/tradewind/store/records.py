"""One class for each kind of row. Field names are column names."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from tradewind.scheduling.states import RunState, RunType, TaskState
from tradewind.scheduling.verdicts import Verdict

UNMAPPED = -1


@dataclass(frozen=True, slots=True)
class RunSummary:
    run_id: str
    state: RunState
    interval: tuple[datetime, datetime]
    dates: tuple[datetime, datetime]


@dataclass(slots=True)
class DagSummary:
    """The little of a DAG's history that status and templates show, kept here so that they need no query."""

    last_run: RunSummary | None = None
    last_success: RunSummary | None = None
    last_passed_over: tuple[datetime, datetime, str] | None = None
    last_sla_miss: tuple[str, str, datetime] | None = None
    sla_misses: int = 0
    history_gap: str | None = None
    undelivered: str | None = None


@dataclass(slots=True, kw_only=True, eq=False)
class DagRecord:
    namespace: str
    dag_id: str
    resource: str | None  # the DAG resource that defines it; None once that is deleted
    generation: int
    version: str
    applied_at: datetime  # when its present schedule came into force
    live_since: datetime  # when it was last applied or unpaused; SLAs of earlier intervals count from the run's start
    paused: bool = False
    # The latest interval that was run or passed over.
    cursor_start: datetime | None = None
    cursor_end: datetime | None = None
    summary: DagSummary = field(default_factory=DagSummary)


@dataclass(slots=True, kw_only=True, eq=False)
class VersionRecord:
    version: str
    source: bytes


@dataclass(slots=True, kw_only=True, eq=False)
class PassedOverRecord:
    namespace: str
    dag_id: str
    first_logical_date: datetime
    last_logical_date: datetime
    reason: str
    recorded_at: datetime


@dataclass(slots=True, kw_only=True, eq=False)
class RunRecord:
    id: int
    namespace: str
    dag_id: str
    run_id: str
    run_type: RunType
    version: str
    resource: str  # the DAGRun that shows it
    mirrored: bool  # that DAGRun is the controller's, not a user's
    logical_date: datetime
    interval_start: datetime
    interval_end: datetime
    conf: dict[str, Any]
    created_at: datetime
    due_at: datetime | None  # None for an interval that was past before anyone asked for it
    state: RunState = RunState.QUEUED
    reason: str = ""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    deadline: datetime | None = None
    settled: bool = False  # finished, with no attempt, action or SLA still open: a restart need not load it


class ResultForm(StrEnum):
    JSON = "json"
    ENCRYPTED = "encrypted"
    TOO_LARGE = "too_large"


@dataclass(slots=True, kw_only=True, eq=False)
class TaskRecord:
    run: int
    task_id: str
    map_index: int = UNMAPPED  # for an action, which of its firings this is
    state: TaskState | None = None
    reason: str = ""
    try_number: int = 0
    attempts: int = 0  # more than the tries, when some were disrupted
    disruptions: int = 0
    started_at: datetime | None = None
    ended_at: datetime | None = None
    retry_at: datetime | None = None
    result: str | None = None
    result_form: ResultForm | None = None
    cause: dict[str, Any] | None = None  # of an action: what its templates are told


@dataclass(slots=True, kw_only=True, eq=False)
class AttemptRecord:
    name: str
    run: int
    task_id: str
    map_index: int
    number: int
    try_number: int
    queued_at: datetime
    deadline: datetime | None  # to start by; once started, to end by
    state: TaskState = TaskState.QUEUED
    reason: str = ""
    created: bool = False  # its Pod was seen
    started_at: datetime | None = None
    ended_at: datetime | None = None
    exit_code: int | None = None
    stopped_at: datetime | None = None
    stop_verdict: Verdict | None = None
    secrets: str | None = None  # encrypted; kept while its log and result may still need masking
    log_size: int | None = None  # None until the whole log is stored


@dataclass(slots=True, kw_only=True, eq=False)
class SlaRecord:
    """A deadline. The row goes when it is met, and stays when it is missed."""

    run: int
    task_id: str
    deadline: datetime
    missed_at: datetime | None = None


@dataclass(slots=True, kw_only=True, eq=False)
class DatasetEventRecord:
    id: int
    namespace: str
    uri: str
    at: datetime
    dag_id: str
    run_id: str
    task_id: str
    logical_date: datetime
    interval_start: datetime
    interval_end: datetime


@dataclass(slots=True, kw_only=True, eq=False)
class DatasetRecord:
    namespace: str
    uri: str
    last_event: int


class Fate(StrEnum):
    PENDING = "pending"
    CONSUMED = "consumed"
    DROPPED = "dropped"


@dataclass(slots=True, kw_only=True, eq=False)
class LedgerRecord:
    """What became of one dataset event for one consumer."""

    event: int
    namespace: str
    dag_id: str
    key: str
    fate: Fate = Fate.PENDING
    run: int | None = None
    reason: str = ""


@dataclass(slots=True, kw_only=True, eq=False)
class FreshnessMissRecord:
    namespace: str
    dataset: str
    deadline: datetime
    missed_at: datetime
    ended_at: datetime | None = None
