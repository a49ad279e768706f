"""The status of a DAGRun or a Backfill."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

from tradewind.engine.decide.runs import past, requests, runs, waits
from tradewind.engine.resource import Resource
from tradewind.engine.state.live import LiveRun, LiveTask, Request
from tradewind.engine.state.world import World
from tradewind.engine.status.conditions import (
    Json,
    brief,
    condition,
    in_progress,
    listing,
    stalled,
    succeeded,
    unsuccessful,
)
from tradewind.resources.status import MAX_ENTRIES
from tradewind.scheduling.states import FINISHED, RunState, TaskState
from tradewind.sdk.durations import format_duration
from tradewind.store.records import BackfillState, EndedBy


def of_run(world: World, request: Request) -> Json:
    if (run := request.run) is None:
        assert request.obstacle is not None
        return _without_run(*request.obstacle)
    record = run.record
    reason = runs.why_queued(world, run)[0] if record.state is RunState.QUEUED else record.reason
    counts = Counter(task.record.state for task in run.tasks.values() if _is_counted(task))
    total = len(record.only_tasks or run.definition.tasks)
    total += sum(task.record.width - 1 for task in run.whole_tasks if task.record.width)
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
        "partitionKey": record.partition_key,
        "dataIntervalStart": record.interval_start,
        "dataIntervalEnd": record.interval_end,
        "startDate": record.started_at,
        "endDate": record.ended_at,
        "duration": None if took is None else format_duration(timedelta(seconds=round(took.total_seconds()))),
        "progress": f"{sum(counts[state] for state in FINISHED)}/{total}",
        "tasks": {str(state): count for state, count in counts.items()},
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
        return {"reason": brief(message), "conditions": in_progress(reason, message)}
    # Without a state it would look new, and be run again by the next leader.
    state = RunState.FAILED if reason == requests.HISTORY_GAP else None
    return {"state": state, "reason": brief(message), "conditions": unsuccessful(reason, message)}


def _conditions(state: RunState, message: str) -> list[Json]:
    if state is RunState.SUCCESS:
        return succeeded()
    if state is RunState.SKIPPED:
        return [condition("Ready", True, "Skipped", message), condition("Succeeded", False, "Skipped", message)]
    return unsuccessful("Failed", message) if state is RunState.FAILED else in_progress(state.capitalize(), message)


def _is_counted(task: LiveTask) -> bool:
    return task.record.state not in (None, TaskState.REMOVED) and not (task.is_action or task.record.width)


def _attention(run: LiveRun) -> Iterator[Json]:
    for task in run.tasks.values():
        record = task.record
        reason = (task.attempt.waiting_for if task.attempt else "") or record.reason
        if past.is_held(task):
            reason = f"it depends on the past, and {past.obstacle(task)}"
        elif task.attempt and task.attempt.record.wait:
            reason = f"it waits for {waits.describe(task.attempt)}"
        stopped = record.ended_by is EndedBy.RUN
        if reason and (stopped or record.state not in (TaskState.SKIPPED, TaskState.UPSTREAM_FAILED)):
            yield {
                "taskId": task.label,
                "state": record.state,
                "tryNumber": record.try_number,
                "reason": brief(reason),
            }


def of_backfill(world: World, resource: Resource) -> Json:
    if (backfill := world.backfill_of.get(resource.key)) is None:
        return {"conditions": stalled("Invalid", listing(resource.problems))}
    record = backfill.record
    if record.ended_at is None:
        conditions = in_progress("Running", record.reason)
    elif record.state is BackfillState.SUCCESS:
        conditions = succeeded()
    else:
        conditions = unsuccessful(record.state.capitalize(), record.reason)
    done = record.succeeded + record.failed + record.left_alone
    return {
        "id": record.id,
        "state": record.state,
        "reason": brief(record.reason) or None,
        "total": record.total,
        "succeeded": record.succeeded,
        "failed": record.failed,
        "leftAlone": record.left_alone,
        "active": len(backfill.active),
        "progress": None if record.total is None else f"{done}/{record.total}",
        "endDate": record.ended_at,
        "planned": [{"logicalDate": date, "action": action} for date, action in backfill.planned],
        "conditions": conditions,
    }
