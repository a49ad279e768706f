"""Turns a DAG's schedule into runs, or into a record of why an interval got none."""

from datetime import datetime
from functools import partial
from itertools import islice

from tradewind.engine.decide import reopening, runs
from tradewind.engine.state import history
from tradewind.engine.state.live import LiveDag
from tradewind.engine.state.measures import Measure
from tradewind.engine.state.world import World
from tradewind.scheduling.schedule import covered_by
from tradewind.scheduling.states import RunType
from tradewind.scheduling.ticks import INSTANT
from tradewind.scheduling.timetables import Interval
from tradewind.store.history import intervals
from tradewind.store.records import PassedOverRecord, RunRecord


def create_due_runs(world: World, dag: LiveDag) -> None:
    if not (world.follows_schedules and dag.starts_runs):
        return
    # The cached interval spares the timetable a question at each event of a DAG that is not due or has no room.
    while not dag.upcoming_known or _may_create(world, dag):
        _look_ahead(world, dag)
        if not (interval := dag.upcoming) or not _may_create(world, dag):
            return
        if dag.record.backfilled_until and interval.start <= dag.record.backfilled_until:
            world.gather((dag, "tick"), partial(_create_unless_backfilled, world, dag, interval))
            return
        _create(world, dag, interval)


def record_passed_over(world: World, dag: LiveDag, first: datetime, last: Interval, reason: str) -> None:
    _record(world, dag, first, last.start, reason)
    _move_cursor(world, dag, last)


def mind_start_date(world: World, dag: LiveDag) -> None:
    """The schedule never goes back, so what a new startDate adds before the DAG's first interval is passed over."""

    async def look() -> None:
        schedule, earliest = dag.definition.schedule, await intervals.earliest_date(world.database, *dag.ident)
        if schedule.start_date and earliest:
            added = partial(schedule.between, schedule.start_date, earliest - INSTANT, last=dag.cursor)
            if (first := next(added(), None)) and (last := next(added(backwards=True), None)):
                _record(world, dag, first.start, last.start, "startDate was moved before the DAG's first interval")

    if dag.cursor:
        world.gather((dag, "startDate"), look)


def _record(world: World, dag: LiveDag, first: datetime, last: datetime, reason: str) -> None:
    namespace, dag_id = dag.ident
    record = PassedOverRecord(
        namespace=namespace,
        dag_id=dag_id,
        first_logical_date=first,
        last_logical_date=last,
        reason=reason,
        recorded_at=world.now,
    )
    world.changes.save(record)
    dag.record.summary.last_passed_over = (first, last, reason)
    world.save_dag(dag)


def _create(world: World, dag: LiveDag, interval: Interval) -> None:
    if not dag.definition.schedule.catchup:
        for run in [run for run in dag.queued if run.started_by(RunType.SCHEDULED)]:
            runs.pass_over(world, run, "a newer interval came due while it was queued, and catchup is false")
    due_at = interval.end if interval.end >= dag.record.live_since else None
    if due_at:
        world.measure(Measure.LAG_SECONDS, dag.record.namespace, amount=(world.now - due_at).total_seconds())
    run_id, covered = RunType.SCHEDULED.run_id(interval.start), covered_by(interval, dag.cursor)
    runs.create(world, dag, RunType.SCHEDULED, run_id, interval.start, covered, due_at)
    _move_cursor(world, dag, interval)


async def _create_unless_backfilled(world: World, dag: LiveDag, interval: Interval) -> None:
    world.wake(dag)
    if not (dag.starts_runs and dag.upcoming_known and dag.upcoming == interval):
        return
    await world.flush()
    found = await intervals.runs_during(world.database, *dag.ident, interval, reaching_in=interval.start < interval.end)
    # After an edit, a backfill's runs may lie anywhere in the interval. One of an instant covers no time.
    record = next((run for run in found if run.logical_date == interval.start or _overlaps(run, interval)), None)
    if record is None:
        _create(world, dag, interval)
    elif record.logical_date > interval.start:
        _create(world, dag, Interval(interval.start, record.logical_date))
    else:
        if record.only_tasks is not None and (run := await history.find_run(world, dag.ident, record.run_id)):
            run.record.only_tasks = None  # the schedule owes it the tasks that the backfill left out
            reopening.clear(world, run, [])
        _move_cursor(world, dag, Interval(interval.start, record.interval_end))


def _overlaps(run: RunRecord, interval: Interval) -> bool:
    return max(run.interval_start, interval.start) < min(run.interval_end, interval.end)


def _look_ahead(world: World, dag: LiveDag) -> None:
    answer = dag.definition.schedule.next_run(last=dag.cursor, applied_at=dag.record.applied_at, now=world.now)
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
    else:
        room -= len(dag.requeued)  # a backlog gives way to what a user has cleared
    # A run that was triggered for a date in the future takes no room until then.
    due = (run for run in dag.queued if not run.record.due_at or run.record.due_at <= world.now)
    return len(list(islice(due, max(room, 0)))) < room


def _move_cursor(world: World, dag: LiveDag, interval: Interval) -> None:
    dag.record.cursor_start, dag.record.cursor_end = interval.start, interval.end
    dag.upcoming_known = False
    world.save_dag(dag)
