"""The graph of a DAG's tasks: as it is now, with the states of its latest run, or as one run has it."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from starlette.responses import Response

from tradewind.api.routes import runs, tasks
from tradewind.definition.model import Dag
from tradewind.scheduling.states import TaskState
from tradewind.store.history import overviews
from tradewind.store.history.runs import RunFilter, list_runs
from tradewind.web.context import DAG, RUN, PageContext, Pages
from tradewind.web.graphs.layout import draw
from tradewind.web.graphs.of_tasks import Scene, picture_of
from tradewind.web.links import segment
from tradewind.web.rendering import aside
from tradewind.web.subjects import shown_dag, shown_run
from tradewind.web.views.outline import Folding, matching
from tradewind.web.views.source import task_spec

pages = Pages()


@pages.get(f"{DAG}/graph")
async def of_dag(ctx: PageContext, dag_id: str) -> Response:
    dag = await shown_dag(ctx, dag_id)
    database = (await ctx.admitted(runs.list_runs, tasks.list_task_instances)).database
    latest = next(iter(await list_runs(database, ctx.namespace, RunFilter(dag_id=dag.id), None, 1)), None)
    states = await overviews.states_in(database, latest.id) if latest else {}
    fan_outs = await overviews.fan_outs(database, latest.id) if latest else {}
    ctx.follow(dag.id)
    address = ctx.to.dag(dag.id, "/graph?task=")
    shown = await _graph(ctx, dag.definition, states, fan_outs, lambda task_id: address + segment(task_id))
    spec = await aside(task_spec, dag.definition.source, shown["focus"]) if shown["focus"] else {}
    return await ctx.render("dag_graph", dag=dag, latest=latest, spec=spec, **shown)


@pages.get(f"{RUN}/graph")
async def of_run(ctx: PageContext, dag_id: str, run_id: str) -> Response:
    run = await shown_run(ctx, dag_id, run_id)
    record = run.record
    fan_outs = await overviews.fan_outs(run.caller.database, record.id)
    ctx.follow(record.dag_id)
    address = ctx.to.run(record.dag_id, record.run_id, "/tasks/")
    shown = await _graph(ctx, run.definition, run.states, fan_outs, lambda task_id: address + segment(task_id))
    return await ctx.render("run_graph", run=run, **shown)


async def _graph(
    ctx: PageContext,
    dag: Dag,
    states: Mapping[str, TaskState],
    fan_outs: Mapping[str, Counter[TaskState | None]],
    task_address: Callable[[str], str],
) -> dict[str, Any]:
    wanted = ctx.query.get("task", "").strip()
    found = [wanted] if wanted in dag.tasks else await aside(matching, dag, wanted) if wanted else []
    focus, folding = next(iter(found), None), Folding.of(dag, ctx.query.getlist("flip"))
    scene = Scene(dag, folding, states, fan_outs, focus, task_address, lambda flip: ctx.varied(flip=flip, task=None))
    return {"drawing": await draw(ctx, await aside(picture_of, scene)), "focus": focus}
