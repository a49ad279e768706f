"""Operations on the tasks of runs."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from typing import TypeVar

from tradewind.definition.runs import task_matcher
from tradewind.engine.decide.runs import reopening, waits
from tradewind.engine.refusals import Conflict, NotFound, Refused
from tradewind.engine.session import Session
from tradewind.engine.state import history
from tradewind.engine.state.live import LiveRun, LiveTask
from tradewind.engine.state.world import World
from tradewind.scheduling.errors import did_you_mean
from tradewind.scheduling.graph import select_tasks
from tradewind.scheduling.states import RunState, TaskState
from tradewind.store import queries
from tradewind.store.records import UNMAPPED, RunRecord

T = TypeVar("T")
_IN_PROGRESS = (TaskState.QUEUED, TaskState.RUNNING, TaskState.DEFERRED)


@dataclass(frozen=True, slots=True)
class Clearing:
    start: datetime | None = None
    end: datetime | None = None
    run_id: str | None = None
    task_regex: str | None = None
    upstream: bool = False
    downstream: bool = False
    only_failed: bool = False
    only_running: bool = False
    keep_version: bool = False


@dataclass(frozen=True, slots=True)
class Cleared:
    run_id: str
    task_id: str
    map_index: int
    state: TaskState | None


async def clear(session: Session, dag_id: str, clearing: Clearing, *, dry_run: bool) -> list[Cleared]:
    """One run to a turn, oldest first, so that clearing years of them delays no scheduling."""
    if clearing.only_failed and clearing.only_running:
        raise Refused("only_failed and only_running exclude each other; choose one")
    if (clearing.upstream or clearing.downstream) and not clearing.task_regex:
        raise Refused("upstream and downstream have no effect without task_regex; name the tasks to start from")
    if clearing.run_id and (clearing.start or clearing.end):
        raise Refused("start_date and end_date have no effect with run_id; keep the dates or the run")
    if clearing.start and clearing.end and clearing.end < clearing.start:
        raise Refused("end_date is before start_date; swap them")
    matches = task_matcher(clearing.task_regex or "")

    async def begin(world: World) -> tuple[tuple[str, str], RunRecord | None]:
        dag = session.present_dag(world, dag_id)
        if not clearing.keep_version and not any(map(matches, dag.definition.tasks)):
            raise NotFound(f"no task of {dag_id} matches {clearing.task_regex!r}")
        return dag.ident, (await session.run(world, dag_id, clearing.run_id)).record if clearing.run_id else None

    async def clear_one(run_id: str, world: World) -> list[Cleared]:
        run = await history.find_run(world, session.present_dag(world, dag_id).ident, run_id)
        if run is None or (run.record.state is RunState.SKIPPED and not clearing.run_id):
            return []  # one that was passed over never ran, so there is nothing to run again
        graph = (run.definition if clearing.keep_version else run.dag.definition).graph
        task_ids = select_tasks(graph, matches, upstream=clearing.upstream, downstream=clearing.downstream)
        chosen = _chosen(run, task_ids, clearing)
        listed = [Cleared(run_id, each.spec.id, each.record.map_index, each.record.state) for each in _listed(chosen)]
        if not clearing.only_failed and not clearing.only_running and run.finished:
            stateless = (task_id for task_id in graph.order if task_id in task_ids and not _has_state(run, task_id))
            left_out = set(graph.order).difference(run.record.only_tasks or graph.order)
            listed += [Cleared(run_id, task_id, UNMAPPED, None) for task_id in stateless if task_id not in left_out]
        if listed and not dry_run:
            if run.record.purged and len(listed) < len(graph.order):  # the others have no state either
                run.record.only_tasks = sorted(each.task_id for each in listed)
            reopening.clear(world, run, chosen, keep_version=clearing.keep_version, is_named=matches)
        return listed

    async def look(read: Callable[[World], Awaitable[T]]) -> T:
        async with session.reading() as world:
            return await read(world)

    detail = {name: value for name, value in asdict(clearing).items() if value}
    step = look if dry_run else session.apply
    ident, only = await (look(begin) if dry_run else session.change("clear", dag_id, detail, begin))
    if only:
        return await step(partial(clear_one, only.run_id))
    cleared, last, (namespace, own_id) = [], None, ident
    while page := await queries.runs_by_date(
        session.database, namespace, own_id, clearing.start, clearing.end, after=last, limit=500
    ):
        for record in page:
            cleared += await step(partial(clear_one, record.run_id))
        last = page[-1]
    return cleared


async def mark(
    session: Session, dag_id: str, run_id: str, task_id: str, state: TaskState, *, map_index: int | None
) -> None:
    """As in Airflow, what had failed downstream gets another chance."""
    if state not in (TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED):
        raise Refused(f"a task can be marked success, failed or skipped, not {state}")

    async def handler(world: World) -> None:
        session.present_dag(world, dag_id)
        run = await session.run(world, dag_id, run_id)
        check_task(run, task_id, map_index)
        if run.record.purged or not run.includes(task_id):
            raise Conflict(f"the run has no record of {task_id} to mark; clear or backfill the run")
        reopening.mark(
            world, run.task(task_id, UNMAPPED if map_index is None else map_index), state, f"marked by {session.user}"
        )
        downstream = run.definition.graph.descendants([task_id]) if state is not TaskState.FAILED else ()
        for task in reopening.failed_tasks(run):
            if task.spec.id in downstream and task.spec.id != task_id:
                reopening.reset(world, task)
        reopening.go_on(world, run)

    await session.change(
        "mark", dag_id, {"run_id": run_id, "task_id": task_id, "map_index": map_index, "state": state}, handler
    )


async def approve(
    session: Session, dag_id: str, run_id: str, task_id: str, *, approved: bool, note: str, map_index: int | None
) -> None:
    async def handler(world: World) -> None:
        run = await session.run(world, dag_id, run_id)
        check_task(run, task_id, map_index)
        task = run.find(task_id, UNMAPPED if map_index is None else map_index)
        attempts = [each.attempt for each in (task.instances() if task else ()) if each.attempt]
        waiting = [each for each in attempts if each.record.wait and each.record.wait.kind == "approval"]
        if not waiting:
            raise Conflict(
                f"{task_id} is not waiting for approval; it is {(task and task.record.state) or 'not started'}"
            )
        decision = f"{'approved' if approved else 'rejected'} by {session.user}" + (f": {note}" if note else "")
        for attempt in waiting:
            waits.answer(world, attempt, decision, approved=approved)

    detail = {"run_id": run_id, "task_id": task_id, "map_index": map_index, "note": note}
    await session.change("approve" if approved else "reject", dag_id, detail, handler)


def check_task(run: LiveRun, task_id: str, map_index: int | None) -> None:
    if task_id not in run.definition.tasks:
        hint = did_you_mean(task_id, run.definition.tasks)
        raise NotFound(f"the run has no task {task_id}" + (f"; {hint}" if hint else ""))
    width = (whole.record.width or 0) if (whole := run.find(task_id)) else 0
    if map_index not in (None, UNMAPPED) and map_index not in range(width):
        raise NotFound(f"{task_id} has {width} instances in this run, so none with the map index {map_index}")


def _has_state(run: LiveRun, task_id: str) -> bool:
    return (task := run.find(task_id)) is not None and task.record.state not in (None, TaskState.REMOVED)


def _chosen(run: LiveRun, task_ids: set[str], clearing: Clearing) -> list[LiveTask]:
    whole = [
        run.task(task_id) for task_id in run.definition.graph.order if task_id in task_ids and _has_state(run, task_id)
    ]
    if clearing.only_failed:
        failed = [task for task in reopening.failed_tasks(run) if task.spec.id in task_ids]
        order = {task.spec.id: place for place, task in enumerate(whole)}
        return sorted(failed, key=lambda task: order.get(task.spec.id, len(order)))
    if clearing.only_running:
        return [each for task in whole for each in task.instances() if each.record.state in _IN_PROGRESS]
    return whole


def _listed(chosen: list[LiveTask]) -> list[LiveTask]:
    return [each for task in chosen for each in task.instances()]
