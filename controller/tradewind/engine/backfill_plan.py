"""What a backfill covers, and what it does with each interval. The dry run and the real one share this."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from itertools import islice

from tradewind.definition.model import Dag
from tradewind.definition.runs import task_matcher
from tradewind.engine.dataset_catalog import Name
from tradewind.engine.refusals import Refused
from tradewind.resources.backfill import BackfillSpec
from tradewind.scheduling.selection import select_tasks
from tradewind.scheduling.states import RunState, RunType
from tradewind.scheduling.timetables import Interval
from tradewind.store import queries
from tradewind.store.database import Database
from tradewind.store.records import RunRecord

MOST_INTERVALS = 100_000


class Step(StrEnum):
    RUN = "run"
    RESET = "run again"
    RERUN_FAILED = "run its failed tasks again"
    COMPLETE = "run the tasks that an earlier backfill left out"
    LEAVE_SUCCEEDED = "leave alone: it succeeded"
    LEAVE_UNFINISHED = "leave alone: it is in progress"
    LEAVE_FAILED = "leave alone: it failed"


def intervals(dag: Dag, spec: BackfillSpec, now: datetime, after: datetime | None = None) -> Iterator[Interval]:
    """An interval that has not ended is left to the schedule, which would otherwise never run it with all its data."""
    found = dag.schedule.between(spec.start_date, min(spec.end_date, now), backwards=spec.run_backwards, after=after)
    return (interval for interval in found if interval.end <= now)


def count(dag: Dag, spec: BackfillSpec, now: datetime) -> int:
    """Takes a while, so not for the loop. Raises `Refused` if the backfill cannot be done."""
    if not dag.schedule.scheduled:
        raise Refused(f"{dag.dag_id} has no schedule, and so no intervals; use `dags trigger -e DATE`")
    chosen = chosen_tasks(dag, spec)
    if chosen == []:
        raise Refused(f"no task of {dag.dag_id} matches {spec.task_regex!r}")
    if spec.run_backwards and any(dag.tasks[task_id].depends_on_past for task_id in chosen or dag.tasks):
        raise Refused("a DAG with dependsOnPast cannot be backfilled backwards")
    total = sum(1 for _ in islice(intervals(dag, spec, now), MOST_INTERVALS + 1))
    if total > MOST_INTERVALS:
        raise Refused(f"the range is over the limit of {MOST_INTERVALS:,} intervals; split it")
    if total == 0:
        nearest = " and ".join(date.isoformat() for date in dag.schedule.nearest(spec.start_date))
        span = f"from {spec.start_date.isoformat()} to {spec.end_date.isoformat()}"
        raise Refused(
            f"no interval that has ended begins {span}" + (f"; the nearest begin at {nearest}" if nearest else "")
        )
    return total


def chosen_tasks(dag: Dag, spec: BackfillSpec) -> list[str] | None:
    """None for all."""
    if spec.task_regex is None:
        return None
    matches = task_matcher(spec.task_regex)
    chosen = select_tasks(dag.graph, matches, upstream=not spec.ignore_dependencies, downstream=False)
    return None if len(chosen) == len(dag.tasks) else sorted(chosen)


async def existing_runs(database: Database, ident: Name, page: Sequence[Interval]) -> dict[datetime, RunRecord]:
    """The one scheduled or backfilled run that each interval may have."""
    dates = [interval.start for interval in page]
    found = await queries.runs_by_date(database, *ident, min(dates), max(dates)) if page else []
    return {run.logical_date: run for run in found if run.run_type in (RunType.SCHEDULED, RunType.BACKFILL)}


def step_for(run: RunRecord | None, spec: BackfillSpec, chosen: Sequence[str] | None) -> Step:
    if run is None or run.state is RunState.SKIPPED:
        return Step.RUN
    if run.state in (RunState.QUEUED, RunState.RUNNING):
        return Step.LEAVE_UNFINISHED
    if spec.reset_dagruns:
        return Step.RESET
    if run.state is RunState.FAILED:
        return Step.RERUN_FAILED if spec.rerun_failed_tasks or spec.mark_success else Step.LEAVE_FAILED
    covered = run.only_tasks is None or (chosen is not None and set(chosen) <= set(run.only_tasks))
    return Step.LEAVE_SUCCEEDED if covered else Step.COMPLETE


async def plan(
    database: Database, namespace: str, dag: Dag, spec: BackfillSpec, now: datetime, most: int
) -> list[tuple[Interval, Step]]:
    chosen, remaining = chosen_tasks(dag, spec), islice(intervals(dag, spec, now), most)
    steps = []
    while page := list(islice(remaining, 200)):
        existing = await existing_runs(database, (namespace, dag.dag_id), page)
        steps += [(interval, step_for(existing.get(interval.start), spec, chosen)) for interval in page]
    return steps
