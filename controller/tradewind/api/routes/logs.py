"""A task's log, in pages that lead on from one attempt to the next."""

from typing import Annotated

from fastapi import Query

from tradewind.api.caller import Caller, find_run, find_task, guarded_router, may
from tradewind.api.schemas.base import MAX_INT, MapIndex
from tradewind.api.schemas.runs import LogPage
from tradewind.engine.refusals import NotFound
from tradewind.scheduling.states import FINISHED, TaskState
from tradewind.store.history import logs
from tradewind.store.records import TaskRecord

router = guarded_router("Tasks")

Ordinal = Annotated[int | None, Query(ge=1, le=MAX_INT)]


@router.get("/dags/{dag_id}/runs/{run}/tasks/{task_id}/log")
async def read_log(
    caller: Annotated[Caller, may("get dagruns/log")],
    dag_id: str,
    run: str,
    task_id: str,
    map_index: MapIndex | None = None,
    try_number: Ordinal = None,
    attempt: Ordinal = None,
    position: Annotated[int, Query(ge=0, lt=2**63)] = 0,
) -> LogPage:
    """Begins at `try_number` and stays within it, or begins at the latest try and goes on to later ones."""
    # Read from the outside in, so that whatever is seen to have ended has nothing unseen within it.
    record = await find_run(caller, dag_id, run)
    task = await find_task(caller, record, task_id, map_index)
    over = task.state in (*FINISHED, TaskState.REMOVED) or (record.finished and task.cause is None)
    number = attempt or await _first_attempt(caller, task, try_number)
    found = await logs.attempts_from(caller.database, task, number, 2)
    attempts = [each for each in found if try_number in (None, each.try_number)]
    current = attempts[0] if attempts else None
    excerpt = await logs.read_from(caller.session.blobs, current, position) if current else logs.Excerpt("", 0, False)
    read_out = current is None or (bool(current.ended_at) and current.log_size is not None and not excerpt.more)
    moves_on = read_out and len(attempts) > 1
    try_is_over = try_number is not None and (len(attempts) < len(found) or task.state is TaskState.UP_FOR_RETRY)
    return LogPage(
        text=excerpt.text,
        attempt=current.number if current else None,
        try_number=current.try_number if current else None,
        pod=current.name if current else None,
        state=current.state if current else None,
        reason=(current or task).reason or None,
        task_state=task.state,
        next_attempt=attempts[1].number if moves_on else number,
        next_position=0 if moves_on else excerpt.end,
        more=excerpt.more or moves_on,
        finished=read_out and not moves_on and (over or try_is_over),
    )


async def _first_attempt(caller: Caller, task: TaskRecord, try_number: int | None) -> int:
    if found := await logs.first_attempt(caller.database, task, try_number or task.try_number):
        return found.number
    if try_number is None:
        return max(task.attempts, 1)
    had = f"its latest is {task.try_number}" if task.try_number else "it has not been tried yet"
    raise NotFound(f"{task.task_id} has no try {try_number}; {had}")
