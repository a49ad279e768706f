"""A run's attempts and SLA deadlines along a time axis."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from tradewind.definition.model import Dag
from tradewind.scheduling.states import FINISHED, TaskState
from tradewind.store.records import AttemptRecord, RunRecord, SlaRecord, TaskRecord
from tradewind.web.words import ticks

_ROOM_FOR_DEADLINES = 3  # times the run's length; a deadline further off would squash the bars, so is only named


@dataclass(frozen=True, slots=True)
class Bar:
    state: TaskState | None  # None while it waited for its Pod
    start: datetime
    end: datetime


@dataclass(slots=True)
class Lane:
    task_id: str
    task: TaskRecord | None
    bars: list[Bar] = field(default_factory=list)
    deadline: datetime | None = None
    missed: bool = False


@dataclass(frozen=True, slots=True)
class Gantt:
    lanes: list[Lane]
    start: datetime
    end: datetime

    def place(self, moment: datetime) -> float:
        """In per cent of the width."""
        return round(100 * ((moment - self.start) / (self.end - self.start)), 2)

    @property
    def ticks(self) -> list[tuple[float, float]]:
        """Each one's place, and its seconds from the start."""
        length = (self.end - self.start).total_seconds()
        return [(round(100 * seconds / length, 2), seconds) for seconds in ticks(length)]


def gantt(
    dag: Dag,
    run: RunRecord,
    task_ids: Sequence[str],
    tasks: Mapping[str, TaskRecord],
    attempts: Sequence[AttemptRecord],
    slas: Mapping[str, SlaRecord],
    now: datetime,
) -> Gantt:
    by_task = defaultdict(list)
    for attempt in attempts:
        by_task[attempt.task_id].append(attempt)
    lanes = [Lane(task_id, tasks.get(task_id)) for task_id in task_ids]
    for lane in lanes:
        spec, task = dag.tasks[lane.task_id], lane.task
        if task:
            lane.bars = _bars(task, by_task[lane.task_id], now)
        if sla := slas.get(lane.task_id):
            lane.deadline, lane.missed = sla.deadline, sla.missed_at is not None
        elif spec.sla and task and task.state in FINISHED and task.ended_at:  # one that was met has no row
            origin = run.sla_origin(spec.sla_from, task.first_started_at or task.started_at)
            lane.deadline = origin + spec.sla if origin and origin + spec.sla >= task.ended_at else None

    moments = [moment for lane in lanes for bar in lane.bars for moment in (bar.start, bar.end)]
    start = min(moments, default=run.created_at)
    length = max(max(moments, default=start) - start, timedelta(seconds=0.1))
    deadlines = [lane.deadline for lane in lanes if lane.deadline]
    near = [each for each in deadlines if start <= each <= start + _ROOM_FOR_DEADLINES * length]
    return Gantt(lanes, start, max([start + length, *near]) + length / 25)


def _bars(task: TaskRecord, attempts: Sequence[AttemptRecord], now: datetime) -> list[Bar]:
    """Since it was last cleared. A fan-out is one bar, from its first instance to its last."""
    bars = []
    for each in attempts:
        if each.try_number > task.cleared_tries:
            bars.append(Bar(None, each.queued_at, max(each.queued_at, each.started_at or each.ended_at or now)))
            if each.started_at:
                bars.append(Bar(each.state, each.started_at, each.ended_at or now))
    return bars or ([Bar(task.state, task.started_at, task.ended_at or now)] if task.started_at else [])
