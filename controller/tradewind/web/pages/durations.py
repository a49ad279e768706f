"""Durations over time: of a DAG's runs, and of its tasks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from statistics import median

from starlette.responses import Response

from tradewind.api.routes import runs, tasks
from tradewind.scheduling.states import RunState
from tradewind.store.history import overviews
from tradewind.store.history.overviews import Span
from tradewind.store.history.runs import RunFilter, list_runs
from tradewind.store.records import RunRecord
from tradewind.web.context import DAG, PageContext, Pages
from tradewind.web.rendering import aside
from tradewind.web.subjects import shown_dag
from tradewind.web.views.outline import matching
from tradewind.web.words import ticks

_RUNS, _RUNS_OF_EACH_TASK, _TASKS = 60, 20, 20

pages = Pages()


@pages.get(f"{DAG}/durations")
async def show(ctx: PageContext, dag_id: str) -> Response:
    dag, part = await shown_dag(ctx, dag_id), ctx.part(_TASKS)
    database = (await ctx.admitted(runs.list_runs, tasks.list_task_instances)).database
    found = (await list_runs(database, ctx.namespace, RunFilter(dag_id=dag.id), None, _RUNS))[::-1]
    ids = [run.id for run in found]

    model = [run.id for run in found if run.state is RunState.SUCCESS][-1:] or ids[-1:]
    wanted = await aside(matching, dag.definition, ctx.query.get("q", ""))
    order = await aside(slowest_first, wanted, await overviews.spans(database, model))
    spans = await overviews.spans(database, ids[-_RUNS_OF_EACH_TASK:], order[part])
    series = of_runs(found)
    if task_id := ctx.query.get("task"):
        series = of_tasks(found, await overviews.spans(database, ids, [task_id]), [task_id])[task_id]
    ctx.follow(dag.id)
    return await ctx.render(
        "durations",
        dag=dag,
        series=series,
        tasks=await aside(of_tasks, found, spans, order[part]),
        runs_of_each=_RUNS_OF_EACH_TASK,
        part=part,
        total=len(order),
    )


@dataclass(frozen=True, slots=True)
class Point:
    run: RunRecord
    state: str | None
    seconds: float


@dataclass(frozen=True)
class Series:
    points: Sequence[Point]  # oldest first

    @cached_property
    def longest(self) -> float:
        return max((point.seconds for point in self.points), default=0)

    @cached_property
    def top(self) -> float:
        return max(self.longest * 1.08, 0.01)

    @property
    def median(self) -> float:
        return median(point.seconds for point in self.points)

    @property
    def ticks(self) -> list[float]:
        return ticks(self.top, most=5)

    def share(self, seconds: float) -> float:
        """In per cent of the height."""
        return round(100 * seconds / self.top, 2)


def of_runs(runs: Iterable[RunRecord]) -> Series:
    return Series([Point(run, run.state, took) for run in runs if (took := _seconds(run.started_at, run.ended_at))])


def of_tasks(runs: Sequence[RunRecord], spans: Iterable[Span], task_ids: Iterable[str]) -> dict[str, Series]:
    place = {run.id: index for index, run in enumerate(runs)}
    points = defaultdict(list)
    for span in sorted(spans, key=lambda span: place[span.run]):
        if span.ended_at:
            points[span.task_id].append(
                Point(runs[place[span.run]], span.state, _seconds(span.started_at, span.ended_at))
            )
    return {task_id: Series(points[task_id]) for task_id in task_ids}


def slowest_first(task_ids: Iterable[str], spans: Iterable[Span]) -> list[str]:
    seconds = {span.task_id: _seconds(span.started_at, span.ended_at) for span in spans}
    return sorted(task_ids, key=lambda task_id: -seconds.get(task_id, 0))


def _seconds(start: datetime | None, end: datetime | None) -> float:
    return max(0, (end - start).total_seconds()) if start and end else 0
