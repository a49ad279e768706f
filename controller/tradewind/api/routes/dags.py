"""DAGs as the engine has them."""

import asyncio
from itertools import islice
from typing import Annotated

import orjson
from fastapi import Query

from tradewind.api.caller import Caller, guarded_router, may
from tradewind.api.paging import Name, Paging, whole
from tradewind.api.schemas.base import MAX_PAGE, Page
from tradewind.api.schemas.dags import Dag, DagDetails, DeletedHistory, LoadError, NextRun, Pause, Paused, Task
from tradewind.definition import model
from tradewind.engine.decide.dags import id_is_taken
from tradewind.engine.operations import dags as operations
from tradewind.engine.resource import Key, Resource
from tradewind.engine.state.live import LiveDag
from tradewind.engine.state.world import World

router = guarded_router("DAGs")


@router.get("/dags")
async def list_dags(caller: Annotated[Caller, may("list dags")], paging: Paging) -> Page[Dag]:
    def key(dag: LiveDag) -> tuple[str]:
        return (dag.record.dag_id,)

    def gather(world: World) -> list[tuple[LiveDag, bool]]:
        here = (dag for (namespace, _), dag in world.dags.items() if namespace == caller.namespace)
        return [(dag, _is_invalid(world, dag)) for dag in paging.pick(here, key, Name)]

    return paging.page(await caller.session.look(gather), lambda row: key(row[0]), lambda row: dag_of(*row))


@router.get("/dags/{dag_id}")
async def get_dag(caller: Annotated[Caller, may("get dags")], dag_id: str) -> DagDetails:
    session = caller.session
    dag, invalid = await session.look(lambda world: (found := session.dag(world, dag_id), _is_invalid(world, found)))
    definition = dag.definition
    return DagDetails(
        **dict(dag_of(dag, invalid)),
        version=definition.version,
        start_date=definition.schedule.start_date,
        end_date=definition.schedule.end_date,
        catchup=definition.schedule.catchup,
        max_active_runs=definition.max_active_runs,
        max_active_tasks=definition.max_active_tasks,
        dag_run_timeout=definition.dagrun_timeout.total_seconds() if definition.dagrun_timeout else None,
        params=dict(definition.params),
        doc_md=orjson.loads(definition.source).get("docMd"),
        task_count=len(definition.tasks),
    )


@router.get("/dags/{dag_id}/tasks")
async def list_tasks(caller: Annotated[Caller, may("get dags")], dag_id: str, paging: Paging) -> Page[Task]:
    """Each task comes after those that it depends on."""
    definition = (await caller.dag(dag_id)).definition
    graph, after = definition.graph, paging.after(Name)
    start = graph.position.get(after[0], -1) + 1 if after else 0
    fetched = graph.order[start : start + paging.to_fetch]
    return paging.page(fetched, lambda task_id: (task_id,), lambda task_id: task_of(definition, task_id))


@router.get("/dags/{dag_id}/next-runs")
async def list_next_runs(
    caller: Annotated[Caller, may("get dags")], dag_id: str, count: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 5
) -> Page[NextRun]:
    """The scheduled runs that come next, due or not, and whether or not the DAG is paused."""
    session = caller.session
    dag, now = await session.look(lambda world: (session.dag(world, dag_id), world.now))
    coming = dag.definition.schedule.coming(last=dag.cursor, applied_at=dag.record.applied_at, now=now)
    return whole(
        NextRun(logical_date=each.start, data_interval_start=each.start, data_interval_end=each.end, run_after=each.end)
        for each in islice(coming, count)
    )


@router.put("/dags/{dag_id}/paused")
async def set_paused(caller: Annotated[Caller, may("update dags/paused")], dag_id: str, body: Pause) -> Paused:
    await operations.set_paused(caller.session, dag_id, body.paused)
    record = (await caller.dag(dag_id)).record
    return Paused(dag_id=record.dag_id, is_paused=record.paused)


@router.delete("/dags/{dag_id}")
async def delete_history(caller: Annotated[Caller, may("delete dags/history")], dag_id: str) -> DeletedHistory:
    """Delete the DAG's runs. Its resource stays."""
    return DeletedHistory(deleted_runs=await operations.delete_history(caller.session, dag_id))


@router.get("/import-errors")
async def list_import_errors(caller: Annotated[Caller, may("list dags")], paging: Paging) -> Page[LoadError]:
    world, resources = await caller.session.look(lambda world: (world, list(world.resources.values())))

    def search() -> list[tuple[Resource, str]]:
        """Beside the loop, as there may be thousands."""
        here = (resource for resource in resources if resource.key.namespace == caller.namespace)
        return [(each, error) for each in here if (error := _error(world, each))]

    errors: dict[str, list[LoadError]] = {}
    for resource, error in await asyncio.to_thread(search):
        source = f"{resource.key.kind}/{resource.key.name}"
        errors[source] = [LoadError(source=source, dag_id=resource.dag_id or None, error=error)]
    for source, error in caller.backend.file_errors(caller.namespace):
        errors.setdefault(source, []).append(LoadError(source=source, dag_id=None, error=error))
    return paging.by_group(errors, iter)


def _error(world: World, resource: Resource) -> str | None:
    if resource.problems:
        return "\n".join(map(str, resource.problems))
    if resource.key.kind != "DAG":
        return None
    ident = resource.key.namespace, resource.dag_id
    if (dag := world.dags.get(ident)) and dag.record.resource not in (None, resource.key.name):
        return id_is_taken(resource, dag.record.resource)
    return world.stalled.get(ident)


def _is_invalid(world: World, dag: LiveDag) -> bool:
    resource = world.resources.get(Key("DAG", dag.record.namespace, dag.record.resource or ""))
    return dag.ident in world.stalled or bool(resource and resource.problems)


def dag_of(dag: LiveDag, invalid: bool) -> Dag:
    record, definition, last = dag.record, dag.definition, dag.record.summary.last_run
    upcoming = dag.upcoming if dag.starts_runs else None
    return Dag(
        dag_id=record.dag_id,
        resource=record.resource,
        description=definition.description,
        owners=[definition.owner] if definition.owner else [],
        tags=list(definition.tags),
        is_paused=record.paused,
        is_active=record.resource is not None,
        has_import_errors=invalid,
        schedule_interval=definition.schedule_text,
        dataset_expression=str(definition.datasets.condition) if definition.datasets else None,
        timezone=definition.timezone,
        next_dagrun=upcoming.start if upcoming else None,
        next_dagrun_create_after=upcoming.end if upcoming else None,
        last_run_id=last.run_id if last else None,
        last_run_state=last.state if last else None,
        active_runs=sum(not run.finished for run in dag.active),
        queued_runs=dag.queued_count,
    )


def task_of(dag: model.Dag, task_id: str) -> Task:
    task = dag.tasks[task_id]
    return Task(
        task_id=task_id,
        operator_name=task.call.operator.name if task.call else model.body_name(task.body),
        operator_kind=task.call.operator.kind if task.call else None,
        color=task.call.operator.spec.color if task.call else None,
        upstream_task_ids=list(dag.graph.upstream[task_id]),
        downstream_task_ids=list(dag.graph.downstream[task_id]),
        trigger_rule=dag.graph.rule[task_id],
        group=task.group,
        owner=task.owner,
        is_mapped=task.expand is not None,
        depends_on_past=task.depends_on_past,
        retries=task.retry.retries,
        pool=task.pool,
        pool_slots=task.pool_slots,
        priority_weight=task.priority,
        inlets=list(task.inlets),
        outlets=list(task.outlets),
    )
