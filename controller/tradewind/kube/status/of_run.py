"""A DAGRun's status."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

from tradewind.engine import requests, runs
from tradewind.engine.live import LiveRun, Request
from tradewind.engine.world import World
from tradewind.kube.client import Json
from tradewind.kube.status.conditions import brief, condition, stalled
from tradewind.resources.status import MAX_ENTRIES
from tradewind.scheduling.durations import format_duration
from tradewind.scheduling.states import FINISHED, RunState, TaskState


def status(world: World, request: Request) -> Json:
    if (run := request.run) is None:
        assert request.obstacle is not None
        return _without_run(*request.obstacle)
    record = run.record
    reason = runs.why_queued(world, run) if record.state is RunState.QUEUED else record.reason
    counts = Counter(task.record.state for task in run.tasks.values() if task.record.state and not task.is_action)
    attention = list(islice(_attention(run), MAX_ENTRIES))
    if attention and record.state is RunState.RUNNING:
        reason = "{taskId}: {reason}".format(**attention[0])
    misses = ({"taskId": sla.task_id, "deadline": sla.deadline} for sla in run.slas.values() if sla.missed_at)
    took = record.ended_at - record.started_at if record.started_at and record.ended_at else None
    return {
        "runId": record.run_id,
        "runType": record.run_type,
        "state": record.state,
        "reason": brief(reason) or None,
        "logicalDate": record.logical_date,
        "dataIntervalStart": record.interval_start,
        "dataIntervalEnd": record.interval_end,
        "startDate": record.started_at,
        "endDate": record.ended_at,
        "duration": None if took is None else format_duration(timedelta(seconds=round(took.total_seconds()))),
        "progress": f"{sum(counts[state] for state in FINISHED)}/{len(run.definition.tasks)}",
        "tasks": {state.value: count for state, count in counts.items()},
        "attention": attention,
        "slaMisses": list(islice(misses, MAX_ENTRIES)),
        "datasetEvents": [
            {"id": e.id, "uri": e.uri, "sourceDagId": e.dag_id, "sourceRunId": e.run_id, "timestamp": e.at}
            for e in (arrival.event for arrival in run.arrivals[-MAX_ENTRIES:])
        ],
        "conditions": _conditions(record.state, reason),
    }


def _without_run(reason: str, message: str) -> Json:
    if reason in (requests.WAITING, requests.CHECKING):
        return {"reason": brief(message), "conditions": _in_progress(reason, message)}
    # Without a state it would look new, and be run again by the next leader.
    state = RunState.FAILED if reason == requests.HISTORY_GAP else None
    return {"state": state, "reason": brief(message), "conditions": _unsuccessful(reason, message)}


def _conditions(state: RunState, message: str) -> list[Json]:
    if state is RunState.SUCCESS:
        return [condition("Ready", True, "Succeeded"), condition("Succeeded", True, "Succeeded")]
    if state is RunState.SKIPPED:
        return [condition("Ready", True, "Skipped", message), condition("Succeeded", False, "Skipped", message)]
    return _unsuccessful("Failed", message) if state is RunState.FAILED else _in_progress(state.capitalize(), message)


def _in_progress(reason: str, message: str) -> list[Json]:
    kinds = (("Ready", None), ("Succeeded", None), ("Reconciling", True))
    return [condition(kind, holds, reason, message) for kind, holds in kinds]


def _unsuccessful(reason: str, message: str) -> list[Json]:
    outcome = [condition("Succeeded", False, reason, message), condition("Failed", True, reason, message)]
    return stalled(reason, message) + outcome


def _attention(run: LiveRun) -> Iterator[Json]:
    for task in run.tasks.values():
        record = task.record
        reason = (task.attempt.waiting_for if task.attempt else "") or record.reason
        stopped = record.state is TaskState.SKIPPED and reason.startswith("stopped")
        if reason and (stopped or record.state not in (TaskState.SKIPPED, TaskState.UPSTREAM_FAILED)):
            yield {
                "taskId": record.task_id,
                "state": record.state,
                "tryNumber": record.try_number,
                "reason": brief(reason),
            }
