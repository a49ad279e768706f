"""The tasks of a run."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Annotated, Any

from pydantic_core import from_json

from tradewind.api.caller import Caller, find_run, find_task, guarded_router, may, task_ids
from tradewind.api.paging import Name, Paging, whole
from tradewind.api.schemas.base import MapIndex, Page
from tradewind.api.schemas.runs import Approval, Clear, ClearedTask, Mark, TaskInstance
from tradewind.engine.operations import tasks
from tradewind.engine.queries import rendered, why
from tradewind.scheduling.states import TaskState
from tradewind.sdk.context import RETURN_VALUE
from tradewind.store import results as stored_results
from tradewind.store.files import described
from tradewind.store.history import runs
from tradewind.store.records import RunRecord, TaskRecord
from tradewind.templating.inputs import Large, Unreadable
from tradewind.templating.masking import MASK
from tradewind.vault.keyring import KeyRing

router = guarded_router("Tasks")


@router.get("/dags/{dag_id}/runs/{run}/tasks")
async def list_task_instances(
    caller: Annotated[Caller, may("get dagruns")], dag_id: str, run: str, paging: Paging
) -> Page[TaskInstance]:
    """Every task of the run's version, in the graph's order, and then its actions and removed tasks."""
    record = await find_run(caller, dag_id, run)
    defined, after = await task_ids(caller, record), paging.after(Name, MapIndex)
    found = await runs.list_tasks(caller.database, record.id, defined, after, paging.to_fetch)
    causes = await _live_causes(caller, found)
    return paging.page(found, _key, lambda task: _instance(record, task, causes, _results(caller, task)))


@router.get("/dags/{dag_id}/runs/{run}/tasks/{task_id}")
async def get_task_instance(
    caller: Annotated[Caller, may("get dagruns")],
    dag_id: str,
    run: str,
    task_id: str,
    map_index: MapIndex | None = None,
) -> TaskInstance:
    """With its large results too, which the list leaves out."""
    record = await find_run(caller, dag_id, run)
    return await whole_instance(caller, record, await find_task(caller, record, task_id, map_index))


@router.get("/dags/{dag_id}/runs/{run}/tasks/{task_id}/rendered")
async def render(
    caller: Annotated[Caller, may("get dagruns/rendered")],
    dag_id: str,
    run: str,
    task_id: str,
    map_index: MapIndex | None = None,
) -> dict[str, Any]:
    """The task's fields, with secrets masked. A logical date needs no run."""
    return await rendered.render(caller.session, dag_id, task_id, run, map_index=map_index)


@router.post("/dags/{dag_id}/runs/{run}/tasks/{task_id}/mark", status_code=HTTPStatus.NO_CONTENT)
async def mark(
    caller: Annotated[Caller, may("update dagruns/tasks")], dag_id: str, run: str, task_id: str, body: Mark
) -> None:
    await tasks.mark(caller.session, dag_id, run, task_id, TaskState(body.state), map_index=body.map_index)


@router.post("/dags/{dag_id}/runs/{run}/tasks/{task_id}/approval", status_code=HTTPStatus.NO_CONTENT)
async def approve(
    caller: Annotated[Caller, may("create dagruns/approval")], dag_id: str, run: str, task_id: str, body: Approval
) -> None:
    await tasks.approve(caller.session, dag_id, run, task_id, **dict(body))


@router.post("/dags/{dag_id}/clear")
async def clear(caller: Annotated[Caller, may("update dagruns/tasks")], dag_id: str, body: Clear) -> Page[ClearedTask]:
    choices = body.model_dump(exclude={"start_date", "end_date", "dry_run"})
    clearing = tasks.Clearing(start=body.start_date, end=body.end_date, **choices)
    cleared = await tasks.clear(caller.session, dag_id, clearing, dry_run=body.dry_run)
    return whole(map(ClearedTask.model_validate, cleared))


def _key(task: TaskRecord) -> tuple[str, int]:
    return task.task_id, task.map_index


async def _live_causes(caller: Caller, found: Sequence[TaskRecord]) -> dict[tuple[str, int], str]:
    waiting = [task for task in found if task.state in (TaskState.QUEUED, TaskState.DEFERRED)]
    if not waiting or caller.backend.engine is None:
        return {}
    names = await runs.open_attempts(caller.database, waiting)

    causes = await why.causes(caller.session, names.values())
    return {key: causes[name] for key, name in names.items() if name in causes}


async def whole_instance(caller: Caller, run: RunRecord, task: TaskRecord) -> TaskInstance:
    results = _results(caller, task)
    with suppress(Unreadable):  # it has been cleared meanwhile
        results = described(await stored_results.whole(caller.database, _keyring(caller), caller.namespace, results))
    return _instance(run, task, await _live_causes(caller, [task]), results)


def _instance(
    run: RunRecord, task: TaskRecord, causes: Mapping[tuple[str, int], str], by_key: dict[str, Any]
) -> TaskInstance:
    results = {key: _servable(json.dumps(value)) for key, value in by_key.items() if not isinstance(value, Large)}
    return TaskInstance(
        dag_id=run.dag_id,
        run_id=run.run_id,
        logical_date=run.logical_date,
        task_id=task.task_id,
        map_index=task.map_index,
        is_action=task.cause is not None,
        state=task.state,
        reason=causes.get(_key(task)) or task.reason or None,
        try_number=task.try_number,
        start_date=task.started_at,
        end_date=task.ended_at,
        duration=(task.ended_at - task.started_at).total_seconds() if task.started_at and task.ended_at else None,
        result=results.pop(RETURN_VALUE, None),
        results=results,
        cached_from=task.cache and task.cache.hit,
        large_results={key: value.size for key, value in by_key.items() if isinstance(value, Large)},
    )


def _results(caller: Caller, task: TaskRecord) -> dict[str, Any]:
    try:
        results = stored_results.load(_keyring(caller), caller.namespace, task) if task.result else {}
    except Unreadable:
        return {RETURN_VALUE: MASK}
    return {key: MASK if it.secrets else it.value for key, it in stored_results.under_shown_keys(results).items()}


def _keyring(caller: Caller) -> KeyRing:
    return caller.session.keyring if caller.backend.engine else KeyRing(None)


def _servable(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError:  # too deep, or not Unicode: as a value, it would fail the whole page
        return text
