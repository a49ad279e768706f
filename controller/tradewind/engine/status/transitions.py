"""Each change of a run's or a task's state, once, for a live display."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from tradewind.engine.state.live import LiveRun, LiveTask
from tradewind.scheduling.states import FINISHED, TaskState
from tradewind.store.records import UNMAPPED, RunRecord, SlaRecord, TaskRecord


@dataclass(frozen=True, slots=True)
class Transition:
    dag_id: str
    run: int
    task: str | None  # its label; None for the run itself
    state: str
    detail: str = ""
    retry_at: datetime | None = None
    tasks_done: int = 0  # by this transition
    task_count: int = 0


class Transitions:
    def __init__(self, report: Callable[[Transition], None]) -> None:
        self._report = report
        self._states: defaultdict[LiveRun, dict[object, object]] = defaultdict(dict)
        self._finished: set[LiveRun] = set()  # to be forgotten once they are settled

    def note(self, run: LiveRun, record: object) -> None:
        if isinstance(record, SlaRecord):
            self._report(Transition(run.record.dag_id, run.record.id, record.task_id, "missed its SLA"))
        elif isinstance(record, RunRecord | TaskRecord) and self._states[run].get(record) != record.state:
            self._states[run][record] = record.state
            if isinstance(record, RunRecord):
                self._note_run(run)
            elif record.state not in (None, TaskState.SCHEDULED, TaskState.RUNNING):
                self._note_task(run.task(record.task_id, record.map_index))

    def _note_run(self, run: LiveRun) -> None:
        record, detail, count = run.record, run.record.reason, len(run.definition.tasks)
        if run.finished:
            for settled in [each for each in self._finished if each.record.settled]:
                self._finished.remove(settled)
                del self._states[settled]
            self._finished.add(run)
        elif record.started_at:
            interval = f"{record.interval_start:%Y-%m-%d %H:%M:%S} to {record.interval_end:%Y-%m-%d %H:%M:%S} UTC"
            detail = f"{record.run_id}, for {interval}"
        else:
            return
        self._report(Transition(record.dag_id, record.id, None, record.state, detail, task_count=count))

    def _note_task(self, task: LiveTask) -> None:
        record, dag_id = task.record, task.run.record.dag_id
        # A process starts as soon as it is queued, and may print before the engine hears that it runs.
        state, reason = (TaskState.RUNNING, "") if record.state is TaskState.QUEUED else (record.state, record.reason)
        done = record.state in FINISHED and record.map_index == UNMAPPED
        self._report(Transition(dag_id, record.run, task.label, str(state), reason, record.retry_at, done))
