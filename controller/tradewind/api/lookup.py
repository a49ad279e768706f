"""Finds the run or the task that an address names."""

import asyncio
from functools import lru_cache

from tradewind.api.caller import Caller
from tradewind.definition.compile import restore_dag
from tradewind.engine.operations.session import run_dated
from tradewind.engine.refusals import NotFound
from tradewind.scheduling.errors import did_you_mean, shown
from tradewind.store import queries
from tradewind.store.history import runs
from tradewind.store.records import UNMAPPED, RunRecord, TaskRecord


async def find_run(caller: Caller, dag: str, run: str) -> RunRecord:
    """By its id, or else by its logical date."""
    dag_id = await caller.dag_id(dag)
    named = await runs.run_named(caller.database, caller.namespace, dag_id, run)
    return named or await run_dated(caller.database, caller.namespace, dag_id, run)


async def task_ids(caller: Caller, run: RunRecord) -> tuple[str, ...]:
    """Those of the version that the run has, each after the ones that it depends on."""
    if run.purged:
        raise NotFound(f"the tasks and logs of {run.run_id} are past the retention period, and have been deleted")
    stored = (await queries.dag_versions(caller.database, [run.version]))[run.version]
    return await asyncio.to_thread(_task_ids, run.dag_id, stored.source, stored.format)


async def find_task(caller: Caller, run: RunRecord, task_id: str, map_index: int | None) -> TaskRecord:
    """A blank record for a task that has had no state yet."""
    index = UNMAPPED if map_index is None else map_index
    found = await runs.task_of(caller.database, run.id, task_id, index)
    if found and found.width:
        raise NotFound(f"{task_id} has fanned out; give a map index from 0 to {found.width - 1}")
    if found:
        return found
    last_index = await runs.last_indexes(caller.database, run.id)
    if task_id not in (defined := await task_ids(caller, run)):
        if task_id not in last_index:
            hint = did_you_mean(task_id, defined) or f"`tradewind tasks list {run.dag_id}` lists them"
            raise NotFound(f"the run {run.run_id} has no task {shown(task_id)}; {hint}")
        if map_index is None and (firing := await runs.task_of(caller.database, run.id, task_id, last_index[task_id])):
            return firing
    own = await runs.task_of(caller.database, run.id, task_id, UNMAPPED)
    if index != UNMAPPED and not (own and index < (own.width or 0)):
        raise NotFound(f"{task_id} has no map index {index} in the run {run.run_id}")
    return TaskRecord(run=run.id, task_id=task_id, map_index=index)


@lru_cache(maxsize=16)
def _task_ids(dag_id: str, source: bytes, stored_format: int) -> tuple[str, ...]:
    return restore_dag(dag_id, source, stored_format).graph.order
