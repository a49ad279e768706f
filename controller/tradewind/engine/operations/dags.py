"""Operations on DAGs and their runs."""

from datetime import datetime
from typing import Any

from tradewind.engine.decide.datasets import events
from tradewind.engine.decide.resources import dags
from tradewind.engine.decide.runs import requests, runs, slas
from tradewind.engine.refusals import Conflict, Refused
from tradewind.engine.resource import Key
from tradewind.engine.session import Session
from tradewind.engine.state import history
from tradewind.engine.state.live import LiveDag
from tradewind.engine.state.world import World
from tradewind.scheduling.partition_keys import Partition
from tradewind.scheduling.states import RunState, RunType
from tradewind.scheduling.timetables import Interval
from tradewind.store import retention, states
from tradewind.store.records import DagSummary, DatasetEventRecord, RunRecord

_RUNS_AT_A_TIME = 50


async def trigger(
    session: Session,
    dag_id: str,
    *,
    run_id: str | None,
    logical_date: datetime | None,
    conf: dict[str, Any],
    partition_key: str | None = None,
) -> RunRecord:
    detail: dict[str, Any] = {}

    async def handler(world: World) -> RunRecord:
        dag = session.present_dag(world, dag_id)
        date = logical_date or dag.unique_time(world.now)
        detail["run_id"] = chosen = run_id or RunType.MANUAL.run_id(date)
        if await history.find_run(world, dag.ident, chosen):
            raise Conflict(f"{dag_id} already has the run {chosen}; give another run id, or clear that run")
        due_at = None if logical_date else world.now
        return requests.trigger(world, dag, chosen, date, conf, due_at=due_at, partition_key=partition_key).record

    async with session.reading() as world:
        definition = session.present_dag(world, dag_id).definition
    await requests.check_off_the_loop(session.namespace, definition, conf)
    return await session.change("trigger", dag_id, detail, handler)


async def set_paused(session: Session, dag_id: str, paused: bool) -> None:
    def handler(world: World) -> None:
        dag = session.present_dag(world, dag_id)
        if dag.definition.paused and not paused:
            raise Conflict(f"{dag_id} is paused by `spec.paused` in its resource, which owns that; change it there")
        dags.pause(world, dag, paused)

    await session.change("pause" if paused else "unpause", dag_id, {}, handler)


async def stop(session: Session, dag_id: str, run_id: str | None) -> list[str]:
    async def handler(world: World) -> list[str]:
        if (dag := world.dags.get((session.namespace, dag_id))) and dag.ident in world.stalled:
            return _give_up(world, dag, run_id, f"by {session.user}")
        chosen = [await session.run(world, dag_id, run_id)] if run_id else session.dag(world, dag_id).runs.values()
        unfinished = [run for run in chosen if not run.finished]
        if run_id and not unfinished:
            raise Conflict(f"the run {run_id} has already finished")
        for run in unfinished:
            runs.stop(world, run, f"by {session.user}")
        return [run.record.run_id for run in unfinished]

    return await session.change("stop", dag_id, {"run_id": run_id}, handler)


def _give_up(world: World, dag: LiveDag, run_id: str | None, reason: str) -> list[str]:
    """A stalled DAG's runs end with no teardowns. The engine that takes it up again stops their attempts."""
    unfinished = [run for run in world.stalled_runs.get(dag.ident, ()) if not run.finished]
    if not (chosen := [run for run in unfinished if run_id in (None, run.record.run_id)]) and run_id:
        raise Conflict(f"the DAG is stalled, and has no unfinished run with the id {run_id}")
    for run in chosen:
        world.attempts |= {task.attempt.record.name: task.attempt for task in run.tasks.values() if task.attempt}
        runs.stop(world, run, reason, RunState.FAILED)
    world.to_retry.add(Key("DAG", *dag.ident))
    return [run.record.run_id for run in chosen]


async def delete_history(session: Session, dag_id: str) -> int:
    """A DAG that still has its resource keeps its place in its schedule, so nothing runs again by itself."""

    def begin(world: World) -> tuple[str, str]:
        if (ident := (session.namespace, dag_id)) in world.deleted_dags:
            return ident
        dag = session.dag(world, dag_id)
        if any(not run.finished or run.stopping for run in dag.runs.values()):
            raise Conflict(f"{dag_id} has runs in progress; wait, or end them with `tradewind dags stop {dag_id}`")
        for run in dag.runs.values():
            slas.withdraw_all(world, run)
            runs.review(world, run)
        dag.record.summary = DagSummary(consumed=dag.record.summary.consumed)
        world.save_dag(dag)
        return dag.ident

    async def delete_some(world: World) -> int:
        await world.flush()
        count = await retention.delete_runs(world.database, session.namespace, ident[1], _RUNS_AT_A_TIME)
        if not count and (record := world.deleted_dags.pop(ident, None)):
            world.changes.delete(record)
            await states.erase(world.database, *ident, None)
        world.effects.collects |= not count
        return count

    ident, deleted = await session.change("delete", dag_id, {}, begin), 0
    while count := await session.apply(delete_some):
        deleted += count
    return deleted


async def emit(
    session: Session, key: str, *, logical_date: datetime | None, partition_key: str | None = None
) -> DatasetEventRecord:
    def handler(world: World) -> DatasetEventRecord:
        namespace, uri = world.datasets.origin(session.namespace, key)
        if namespace != session.namespace:
            raise Refused(f"{key} belongs to the namespace {namespace}, which only shares it; emit it there")
        at, partition = logical_date or world.now, Partition(partition_key) if partition_key else None
        return events.publish(world, namespace, uri, ("", "", ""), at, Interval(at, at), partition=partition)

    return await session.change("emit", None, {"key": key}, handler)
