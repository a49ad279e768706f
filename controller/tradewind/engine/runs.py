"""A run's life: queued, running, finished, and settled once nothing of it is open."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from typing import Any

from tradewind.engine import attempts, slas, tasks, telling
from tradewind.engine.live import Arrival, LiveDag, LiveRun, LiveTask, Request
from tradewind.engine.names import mirror_name
from tradewind.engine.resource import Key
from tradewind.engine.world import World
from tradewind.notify.notice import Occasion
from tradewind.scheduling.durations import format_duration
from tradewind.scheduling.progress import Progress
from tradewind.scheduling.states import FINISHED, RunState, RunType, TaskState
from tradewind.scheduling.timetables import Interval
from tradewind.scheduling.verdicts import Verdict
from tradewind.store.records import Fate, RunRecord, RunSummary

# Due runs that a DAG has no room for wait as queued runs, so that they are seen and their SLAs tick. Past this many,
# they wait as intervals or as pending events.
MAX_QUEUED = 100


def create(
    world: World,
    dag: LiveDag,
    run_type: RunType,
    run_id: str,
    logical_date: datetime,
    interval: Interval,
    due_at: datetime | None,
    conf: Mapping[str, Any] | None = None,
    request: Request | None = None,
) -> LiveRun:
    world.last_run_id += 1
    record = RunRecord(
        id=world.last_run_id,
        namespace=dag.record.namespace,
        dag_id=dag.record.dag_id,
        run_id=run_id,
        run_type=run_type,
        version=dag.definition.version,
        resource=request.key.name if request else mirror_name(dag.record.dag_id, run_id, logical_date),
        mirrored=request is None,
        logical_date=logical_date,
        interval_start=interval.start,
        interval_end=interval.end,
        conf=dict(conf or {}),
        created_at=world.now,
        due_at=due_at,
    )
    run = LiveRun(record, dag, dag.definition)
    track(world, run)
    if request:
        request.run, run.request = run, request
    _save(world, run)
    slas.arm_run(world, run)
    return run


def track(world: World, run: LiveRun) -> None:
    """Enter a new or recovered run in the indexes, and set its timers."""
    record, dag = run.record, run.dag
    dag.runs[record.run_id] = run
    if record.mirrored:
        key = Key("DAGRun", record.namespace, record.resource)
        run.request = world.requests[key] = Request(key, None, run)
    if record.state is RunState.QUEUED:
        dag.queued[run] = None
        if record.due_at and record.due_at > world.now:
            world.wake_at(dag, run, record.due_at)
        if record.run_type is RunType.SCHEDULED and (allowed := run.definition.schedule.starting_deadline):
            reason = f"could not start within the startingDeadline of {format_duration(allowed)}"
            world.timers.set(run, record.interval_end + allowed, partial(pass_over, world, run, reason))
    else:
        dag.active[run] = None
        if not run.finished:
            world.timers.set(run, record.deadline, partial(_time_out, world, run))
    world.review(run)


def consume(world: World, run: LiveRun, arrivals: Iterable[Arrival]) -> None:
    for arrival in arrivals:
        arrival.entry.fate, arrival.entry.run = Fate.CONSUMED, run.record.id
        world.save_in(run, arrival.entry)
        run.arrivals.append(arrival)
    run.facts = None
    world.show_dag(run.dag)


def admit(world: World, dag: LiveDag) -> None:
    for run in list(dag.queued) if len(dag.active) < dag.definition.max_active_runs else ():
        if len(dag.active) >= dag.definition.max_active_runs:
            break
        if not _hold(world, run) and _take_inputs(world, run):
            _start(world, run)


def why_queued(world: World, run: LiveRun) -> str:
    dag = run.dag
    if hold := _hold(world, run):
        return hold
    if len(dag.active) < dag.definition.max_active_runs and dag.pending is not None:
        return "waiting for datasets: " + ", ".join(dag.pending.missing() or ["events for its logical date"])
    return f"waiting for another run to end: the DAG is at its maxActiveRuns of {dag.definition.max_active_runs}"


def review(world: World, run: LiveRun) -> None:
    if run.progress and (outcome := run.progress.outcome):
        _finish(world, run, outcome, _failures(run) if outcome is RunState.FAILED else "")
        telling.about_run(world, run, Occasion.RUN_FAILED if outcome is RunState.FAILED else Occasion.RUN_SUCCEEDED)
    # A run that was cut short keeps its place until its Pods have stopped, or `maxActiveRuns: 1` would be no lock.
    if run.finished and not run.busy_slots:
        run.dag.active.pop(run, None)
        if not run.loose_ends and not run.record.settled:
            run.record.settled = True
            world.changes.save(run.record)
            world.effects.settled.append(run)


def forget(world: World, run: LiveRun) -> None:
    """Only after the commit, so that a run is always found either in memory or in the store."""
    del run.dag.runs[run.record.run_id]
    if run.request and world.requests.get(run.request.key) is run.request:
        del world.requests[run.request.key]


def pass_over(world: World, run: LiveRun, reason: str) -> None:
    record = run.record
    slas.withdraw_all(world, run)
    if record.run_type is RunType.SCHEDULED:
        run.dag.record.summary.last_passed_over = (record.logical_date, record.logical_date, reason)
    _finish(world, run, RunState.SKIPPED, reason)


def stop(world: World, run: LiveRun, reason: str, outcome: RunState = RunState.FAILED) -> None:
    """For a cause outside the run, so nobody is told."""
    if not run.finished:
        slas.withdraw_all(world, run)
        _cut_short(world, run, Verdict(TaskState.FAILED, f"stopped: {reason}"))
        _finish(world, run, outcome, f"stopped: {reason}")


def _hold(world: World, run: LiveRun) -> str | None:
    if run.record.due_at and run.record.due_at > world.now:
        return "waiting for its logical date, which is in the future"
    if run.dag.record.paused and run.record.run_type is not RunType.MANUAL:
        return "waiting for the DAG to be unpaused"
    return None


def _take_inputs(world: World, run: LiveRun) -> bool:
    dag = run.dag
    if run.record.run_type is not RunType.SCHEDULED or not dag.ticks_wait_for_datasets:
        return True
    assert dag.pending is not None
    assert dag.definition.datasets is not None
    arrivals = dag.pending.take(run.record.logical_date if dag.definition.datasets.match == "interval" else None)
    if arrivals:
        consume(world, run, arrivals)
    return bool(arrivals)


def _start(world: World, run: LiveRun) -> None:
    record, dag = run.record, run.dag
    # It keeps the version that it starts with, unless an SLA action has already run from the one it was created with.
    if run.definition is not dag.definition and not run.tasks:
        slas.withdraw_all(world, run)
        run.definition, record.version = dag.definition, dag.definition.version
    timeout = run.definition.dagrun_timeout
    record.state, record.started_at = RunState.RUNNING, world.now
    record.deadline = world.now + timeout if timeout else None
    del dag.queued[run]
    dag.active[run] = None
    world.timers.set(run, record.deadline, partial(_time_out, world, run))
    run.facts, run.progress = None, Progress(run.definition.graph, {})
    _save(world, run)
    slas.arm_run(world, run)
    tasks.follow(world, run, run.progress.start())


def _time_out(world: World, run: LiveRun) -> None:
    review(world, run)  # its last task may have ended in this same turn
    if run.finished or run.definition.dagrun_timeout is None:
        return
    limit = f"its dagrunTimeout of {format_duration(run.definition.dagrun_timeout)}"
    unfinished = _cut_short(world, run, Verdict(TaskState.SKIPPED, f"stopped: the run went past {limit}"))
    stopped = [task for task in unfinished if task.record.attempts]
    names = f"; stopped {', '.join(task.spec.id for task in stopped[:5])}" if stopped else ""
    _finish(world, run, RunState.FAILED, f"ran past {limit}{names}")
    to_mail = [task.spec for task in stopped or unfinished if task.spec.email and task.spec.email_on_failure]
    telling.about_run(world, run, Occasion.RUN_TIMED_OUT, to_mail)


def _cut_short(world: World, run: LiveRun, verdict: Verdict) -> list[LiveTask]:
    unfinished = [task for task in run.tasks.values() if task.record.state not in FINISHED and not task.is_action]
    for task in unfinished:
        tasks.cut_short(world, task, verdict)
        if task.attempt:
            attempts.stop(world, task.attempt, verdict)
    return unfinished


def _finish(world: World, run: LiveRun, state: RunState, reason: str) -> None:
    record, dag = run.record, run.dag
    record.state, record.reason, record.ended_at = state, reason, world.now
    run.progress = None
    dag.queued.pop(run, None)
    world.timers.cancel(run)
    world.timers.cancel((dag, run))
    if record.started_at:
        interval, dates = (record.interval_start, record.interval_end), (record.started_at, world.now)
        dag.record.summary.last_run = RunSummary(record.run_id, state, interval, dates)
        if state is RunState.SUCCESS:
            dag.record.summary.last_success = dag.record.summary.last_run
    world.changes.save(dag.record)
    _save(world, run)
    world.review(run)


def _save(world: World, run: LiveRun) -> None:
    world.save_in(run, run.record)
    world.show_dag(run.dag)
    world.effects.prompt = True


def _failures(run: LiveRun) -> str:
    failed = [task.record for task in run.failed_tasks]
    if not failed:
        stuck = next(task.record for task in run.tasks.values() if task.record.state is TaskState.UPSTREAM_FAILED)
        return f"{stuck.task_id} could not run: {stuck.reason}"
    others = f" ({len(failed) - 1} more failed)" if len(failed) > 1 else ""
    return f"{failed[0].task_id} failed: {failed[0].reason}{others}"
