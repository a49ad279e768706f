"""What the leader keeps in memory: each stored record, with its definition and its links to the others."""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import count

from tradewind.definition.model import Dag, Task
from tradewind.definition.problems import Problem
from tradewind.engine.resource import Key, Resource
from tradewind.scheduling.dataset_trigger import PendingEvents
from tradewind.scheduling.progress import Progress
from tradewind.scheduling.states import RunState, TaskState
from tradewind.scheduling.timetables import Interval
from tradewind.store.records import (
    UNMAPPED,
    AttemptRecord,
    DagRecord,
    DatasetEventRecord,
    LedgerRecord,
    RunRecord,
    SlaRecord,
    TaskRecord,
)
from tradewind.templating.inputs import RunFacts


@dataclass(frozen=True, slots=True)
class Arrival:
    """A dataset event, as one consumer has it."""

    entry: LedgerRecord
    event: DatasetEventRecord
    # Not the event's own id: it arrives twice at a consumer that asks by both a dataset's name and its URI.
    event_id: int = field(default_factory=count().__next__)

    @property
    def key(self) -> str:
        return self.entry.key

    @property
    def at(self) -> datetime:
        return self.event.at

    @property
    def logical_date(self) -> datetime:
        return self.event.logical_date


@dataclass(slots=True, eq=False)
class LiveDag:
    record: DagRecord
    definition: Dag  # the last valid one
    runs: dict[str, "LiveRun"] = field(default_factory=dict)  # those not settled, by run id
    queued: dict["LiveRun", None] = field(default_factory=dict)  # oldest first
    active: dict["LiveRun", None] = field(default_factory=dict)  # counted against `maxActiveRuns`
    to_review: dict["LiveRun", None] = field(default_factory=dict)  # may have finished or settled
    ready: list[tuple[datetime, int, int, "LiveTask"]] = field(default_factory=list)  # a heap, waiting for slots
    ready_without_slot: list["LiveTask"] = field(default_factory=list)
    busy_slots: int = 0
    upcoming: Interval | None = None
    upcoming_known: bool = False
    pending: PendingEvents[Arrival] | None = None
    last_dataset_run_at: datetime | None = None
    undelivered: dict[str, str] = field(default_factory=dict)  # notifications being retried -> their last error

    @property
    def ident(self) -> tuple[str, str]:
        return self.record.namespace, self.record.dag_id

    @property
    def starts_runs(self) -> bool:
        """By its schedule or its datasets."""
        return self.record.resource is not None and not self.record.paused

    @property
    def ticks_wait_for_datasets(self) -> bool:
        trigger = self.definition.datasets
        return trigger is not None and trigger.with_schedule == "and" and self.definition.schedule.scheduled


@dataclass(slots=True, eq=False)
class LiveRun:
    record: RunRecord
    dag: LiveDag
    definition: Dag
    progress: Progress | None = None  # while it is running
    tasks: dict[tuple[str, int], "LiveTask"] = field(default_factory=dict)  # only those that ever had a state
    slas: dict[str, SlaRecord] = field(default_factory=dict)
    arrivals: list[Arrival] = field(default_factory=list)
    request: "Request | None" = None
    facts: RunFacts | None = None  # worked out when first needed
    busy_slots: int = 0
    loose_ends: int = 0  # open attempts, unfinished actions and pending SLAs

    @property
    def finished(self) -> bool:
        return self.record.state not in (RunState.QUEUED, RunState.RUNNING)

    @property
    def failed_tasks(self) -> list["LiveTask"]:
        return [task for task in self.tasks.values() if task.record.state is TaskState.FAILED and not task.is_action]

    def find(self, task_id: str) -> "LiveTask | None":
        return self.tasks.get((task_id, UNMAPPED))

    def add(self, record: TaskRecord) -> "LiveTask":
        specs = self.definition.tasks if record.cause is None else self.definition.action_tasks
        task = self.tasks[record.task_id, record.map_index] = LiveTask(record, self, specs[record.task_id])
        return task


@dataclass(slots=True, eq=False)
class LiveTask:
    record: TaskRecord
    run: LiveRun
    spec: Task
    attempt: "LiveAttempt | None" = None  # the one that has not ended

    @property
    def is_action(self) -> bool:
        return self.record.cause is not None


@dataclass(slots=True, eq=False)
class LiveAttempt:
    """Lives until it has ended and its log is stored."""

    record: AttemptRecord
    task: LiveTask
    secrets: tuple[str, ...] = ()
    secrets_lost: bool = False  # the key that they were stored under is gone, so nothing can be masked
    with_runner: bool = False
    waiting_for: str = ""
    waiting_is_blameless: bool = False


@dataclass(frozen=True, slots=True)
class ConfCheck:
    """How a request's conf fits the `paramsSchema` of one version."""

    version: str
    problems: tuple[Problem, ...]


@dataclass(slots=True, eq=False)
class Request:
    """A DAGRun: a user's, with the run that it asked for or why there is none, or the mirror of another run."""

    key: Key
    resource: Resource | None  # None for a mirror that this engine has to create
    run: LiveRun | None = None
    mirror_created: bool = False
    check: ConfCheck | None = None
    obstacle: tuple[str, str] | None = None  # a condition's reason and message
