"""Turns a DAG's schedule into runs, or into a record of why an interval got none."""

from datetime import datetime
from itertools import islice

from tradewind.engine import runs
from tradewind.engine.live import LiveDag
from tradewind.engine.world import World
from tradewind.scheduling.states import RunType
from tradewind.scheduling.timetables import Interval
from tradewind.store.records import PassedOverRecord


def create_due_runs(world: World, dag: LiveDag) -> None:
    if not (world.follows_schedules and dag.starts_runs):
        return
    # The cached interval spares the timetable a question at each event of a DAG that is not due or has no room.
    while not dag.upcoming_known or _may_create(world, dag):
        _look_ahead(world, dag)
        if not (interval := dag.upcoming) or not _may_create(world, dag):
            return
        if not dag.definition.schedule.catchup:
            for run in [run for run in dag.queued if run.record.run_type is RunType.SCHEDULED]:
                runs.pass_over(world, run, "a newer interval came due while it was queued, and catchup is false")
        due_at = interval.end if interval.end >= dag.record.live_since else None
        run_id = f"scheduled__{interval.start.isoformat()}"
        runs.create(world, dag, RunType.SCHEDULED, run_id, interval.start, interval, due_at)
        _move_cursor(world, dag, interval)


def record_passed_over(world: World, dag: LiveDag, first: datetime, last: Interval, reason: str) -> None:
    namespace, dag_id = dag.ident
    record = PassedOverRecord(
        namespace=namespace,
        dag_id=dag_id,
        first_logical_date=first,
        last_logical_date=last.start,
        reason=reason,
        recorded_at=world.now,
    )
    world.changes.save(record)
    dag.record.summary.last_passed_over = (first, last.start, reason)
    _move_cursor(world, dag, last)


def _look_ahead(world: World, dag: LiveDag) -> None:
    record = dag.record
    last = Interval(record.cursor_start, record.cursor_end) if record.cursor_start and record.cursor_end else None
    answer = dag.definition.schedule.next_run(last=last, applied_at=record.applied_at, now=world.now)
    if passed := answer.passed_over:
        record_passed_over(world, dag, passed.first, passed.resume_after, passed.reason)
    dag.upcoming, dag.upcoming_known = answer.interval, True
    world.wake_at(dag, "tick", dag.upcoming.end if dag.upcoming and dag.upcoming.end > world.now else None)
    world.show_dag(dag)


def _may_create(world: World, dag: LiveDag) -> bool:
    if dag.upcoming is None or dag.upcoming.end > world.now:
        return False
    if not dag.definition.schedule.catchup:
        return True
    room = dag.definition.max_active_runs - len(dag.active)
    if dag.upcoming.end >= dag.record.live_since:
        room = max(room, runs.MAX_QUEUED)
    # A run that was triggered for a date in the future takes no room until then.
    due = (run for run in dag.queued if not run.record.due_at or run.record.due_at <= world.now)
    return len(list(islice(due, max(room, 0)))) < room


def _move_cursor(world: World, dag: LiveDag, interval: Interval) -> None:
    dag.record.cursor_start, dag.record.cursor_end = interval.start, interval.end
    dag.upcoming_known = False
    world.save_dag(dag)
