"""Rebuilds the engine's memory from the store."""

import asyncio
import json
import logging
from collections.abc import Collection, Iterable, Mapping

from tradewind.definition.compile import restore_dag
from tradewind.definition.model import Dag
from tradewind.engine import attempts, consumers, dags, runs, slas, slots, tasks, telling
from tradewind.engine.dataset_catalog import Name
from tradewind.engine.live import Arrival, LiveAttempt, LiveDag, LiveRun
from tradewind.engine.world import World
from tradewind.notify.notice import Notification
from tradewind.scheduling.progress import Progress
from tradewind.scheduling.states import FINISHED, RunState, TaskState
from tradewind.store import queries
from tradewind.store.database import Database
from tradewind.templating.inputs import Unreadable

log = logging.getLogger(__name__)


async def restore(world: World, database: Database, compiled: Iterable[Dag]) -> list[Notification]:
    """`compiled` are definitions already at hand. Returns the notifications still to be delivered."""
    work = await queries.open_work(database)
    with_runs = {(run.record.namespace, run.record.dag_id) for run in work.runs}
    needed = {run.record.version: run.record.dag_id for run in work.runs}
    for record in work.dags:
        if record.resource or (record.namespace, record.dag_id) in with_runs:
            needed[record.version] = record.dag_id
    definitions = await _definitions(database, needed, {dag.version: dag for dag in compiled})

    world.last_run_id = work.last_run_id
    world.last_event_id = max((event.id for event in work.latest_events), default=0)
    world.latest_events = {(event.namespace, event.uri): event for event in work.latest_events}
    world.stale_datasets = {(miss.namespace, miss.dataset): miss for miss in work.stale_datasets}
    for record in work.dags:
        ident = (record.namespace, record.dag_id)
        if record.resource or ident in with_runs:
            world.dags[ident] = LiveDag(record, definitions[record.version])
            dags.enlist(world, world.dags[ident])
        else:
            world.deleted_dags[ident] = record
    _restore_pending(world, work.pending_events)
    for stored in work.runs:
        dag = world.dags[stored.record.namespace, stored.record.dag_id]
        _resume(world, _assemble(stored, dag, definitions[stored.record.version]), stored)
    for notification in work.notifications:
        if owner := world.dags.get((notification.namespace, notification.dag_id or "")):
            telling.note_delivery(world, owner, notification)
    return work.notifications


async def find_run(world: World, database: Database, ident: Name, run_id: str) -> LiveRun | None:
    """A settled run comes from the store, to be looked at only."""
    dag = world.dags.get(ident)
    if dag and run_id in dag.runs:
        return dag.runs[run_id]
    record = dag.record if dag else world.deleted_dags.get(ident)
    if record is None or (stored := await queries.find_run(database, *ident, run_id)) is None:
        return None
    version, at_hand = stored.record.version, {dag.definition.version: dag.definition} if dag else {}
    definition = (await _definitions(database, {version: record.dag_id}, at_hand))[version]
    return _assemble(stored, dag or LiveDag(record, definition), definition)


async def _definitions(database: Database, needed: Mapping[str, str], at_hand: dict[str, Dag]) -> dict[str, Dag]:
    sources = await queries.sources(database, needed.keys() - at_hand.keys()) if needed.keys() - at_hand.keys() else {}

    def compile_all() -> dict[str, Dag]:
        return {version: restore_dag(needed[version], source) for version, source in sources.items()}

    return at_hand | await asyncio.to_thread(compile_all) if sources else at_hand


def _restore_pending(world: World, entries: Collection[queries.Entry]) -> None:
    arrivals: dict[Name, list[Arrival]] = {}
    for entry, event in entries:
        arrivals.setdefault((entry.namespace, entry.dag_id), []).append(Arrival(entry, event))
    for ident, pending in arrivals.items():
        consumers.subscribe(world, world.dags[ident], pending)


def _assemble(stored: queries.StoredRun, dag: LiveDag, definition: Dag) -> LiveRun:
    run = LiveRun(stored.record, dag, definition)
    run.arrivals = [Arrival(*entry) for entry in stored.events]
    run.slas = {sla.task_id: sla for sla in stored.slas}
    for record in stored.tasks:
        run.add(record)
    return run


def _resume(world: World, run: LiveRun, stored: queries.StoredRun) -> None:
    runs.track(world, run)
    world.show_request(run.request)
    for sla in stored.slas:
        slas.watch(world, run, sla)
    for task in run.tasks.values():
        run.loose_ends += task.is_action and task.record.state not in FINISHED
        if task.record.state is TaskState.SCHEDULED:
            slots.enqueue(world, task)
        elif task.record.state is TaskState.UP_FOR_RETRY:
            tasks.await_retry(world, task)
    for record in stored.open_attempts:
        _restore_secrets(world, attempts.track(world, run.tasks[record.task_id, record.map_index], record))
    if run.record.state is RunState.RUNNING:
        states = {task.spec.id: task.record.state for task in run.tasks.values() if not task.is_action}
        run.progress = Progress(run.definition.graph, states)
        tasks.follow(world, run, run.progress.start())


def _restore_secrets(world: World, attempt: LiveAttempt) -> None:
    if token := attempt.record.secrets:
        try:
            attempt.secrets = tuple(json.loads(world.keyring.decrypt(attempt.task.run.record.namespace, token)))
        except Unreadable as error:
            attempt.secrets_lost = True
            log.error("the rest of the log of %s is not kept, as it cannot be masked: %s", attempt.record.name, error)
